package main

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// compareMetering prints how long each job takes unmetered, and how much slower it is in the other two workers.
func compareMetering(unmetered, metered, withTimeout worker) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "Job\tUnmetered\tMetered\tExtism's timeout")
	for _, job := range jobs {
		medians, err := timeJob(job, unmetered, metered, withTimeout)
		if err != nil {
			return fmt.Errorf("%s: %w", job, err)
		}
		base := medians[0]
		fmt.Fprintf(table, "%s\t%v\t%.2f×\t%.2f×\n",
			job, base.Round(100*time.Microsecond), medians[1].Seconds()/base.Seconds(), medians[2].Seconds()/base.Seconds())
	}
	return table.Flush()
}

// timeJob returns each worker's median time for a job, and checks that all give the same result.
// The workers take turns, so that a slow period of the machine affects them all.
func timeJob(job string, workers ...worker) (medians []time.Duration, _ error) {
	times := make([][]time.Duration, len(workers))
	results := map[int]bool{}
	for range *rounds {
		for i, work := range workers {
			answer, err := work(job)
			if err != nil {
				return nil, err
			}
			var took time.Duration
			var result int
			if _, err := fmt.Sscan(answer, &took, &result); err != nil {
				return nil, err
			}
			results[result] = true
			times[i] = append(times[i], took)
		}
	}
	if len(results) > 1 {
		return nil, fmt.Errorf("the results differ: %v", results)
	}
	for _, samples := range times {
		medians = append(medians, harness.Quantile(samples, 0.5))
	}
	return medians, nil
}

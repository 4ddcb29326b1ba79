package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

// The trials and units that a target names.
const (
	goAPI         = "Go API"
	plugins       = "Go plugins at both ends"
	largeFile     = "Go API, on the large file"
	backlog       = "Go API, behind a backlog"
	syncedBroker  = "JetStream, sync always"
	schemaSQL     = "The schema's SQL"
	broadcast     = "Broadcast to 16 plugins"
	fanOut        = "Direct messages to 16 plugins"
	pluginLatency = "Idle latency, to a plugin"
	brokerLatency = "Idle latency, JetStream, sync always"
	waking        = "Waking"
	outsideWriter = "An outside writer"
	startUp       = "Start-up"
	idleAgents    = "Idle agents"

	perSecond   = "a second"
	medianMs    = "ms, the median"
	droppedMs   = "ms to the handler of a dropped instance"
	bareMs      = "ms for a bare Extism instance"
	timeouts    = "timeouts"
	allMs       = "ms for all agents"
	tenthMs     = "ms for a tenth of them"
	residentMB  = "MB resident"
	corePercent = "% of a core"
)

// target bounds a figure, or its ratio to a base.
type target struct {
	what         string
	figure, base figure
	relation     string
	bound        float64
}

func (t target) missedBy(value float64) bool {
	if t.relation == "≥" {
		return value < t.bound
	}
	return value > t.bound
}

func rate(system string, w workload) figure { return figure{w.trialName(system), perSecond} }

var targets = []target{
	{"Go API ÷ synced JetStream, 8 × 1", rate(goAPI, fewPairs), rate(syncedBroker, fewPairs), "≥", 1.5},
	{"Go API ÷ synced JetStream, 64 × 1", rate(goAPI, manyPairs), rate(syncedBroker, manyPairs), "≥", 3},
	{"Go API ÷ the schema's SQL, 8 × 32", rate(goAPI, pipelined), rate(schemaSQL, pipelined), "≥", 12},
	{"Plugins ÷ Go API, 8 × 1", rate(plugins, fewPairs), rate(goAPI, fewPairs), "≥", 0.6},
	{"Plugins ÷ Go API, 64 × 1", rate(plugins, manyPairs), rate(goAPI, manyPairs), "≥", 0.6},
	{"Plugins ÷ Go API, 8 × 32", rate(plugins, pipelined), rate(goAPI, pipelined), "≥", 0.4},
	{"Broadcast ÷ direct messages to the same 16", figure{broadcast, perSecond}, figure{fanOut, perSecond}, "≥", 1},
	{"Broadcast ÷ plugins, 8 × 32", figure{broadcast, perSecond}, rate(plugins, pipelined), "≥", 1},
	{"Idle latency ÷ synced JetStream's", figure{pluginLatency, medianMs}, figure{brokerLatency, medianMs}, "≤", 4},
	{"The large file ÷ an empty one, 8 × 1", rate(largeFile, fewPairs), rate(goAPI, fewPairs), "≥", 0.7},
	{"The large file ÷ an empty one, 64 × 1", rate(largeFile, manyPairs), rate(goAPI, manyPairs), "≥", 0.7},
	{"The large file ÷ an empty one, 8 × 32", rate(largeFile, pipelined), rate(goAPI, pipelined), "≥", 0.7},
	{"A backlog of 10,000 ÷ none, 1 × 32", rate(backlog, singlePair), rate(goAPI, singlePair), "≥", 0.7},
	{"Idle agents, MB resident", figure{idleAgents, residentMB}, figure{}, "≤", 500},
	{"Idle agents, % of a core", figure{idleAgents, corePercent}, figure{}, "≤", 1},
	{"Start-up ÷ that of a tenth of the agents", figure{startUp, allMs}, figure{startUp, tenthMs}, "≤", 10},
	{"Waking ÷ a bare Extism instance", figure{waking, droppedMs}, figure{waking, bareMs}, "≤", 1.5},
	{"An outside writer's timeouts", figure{outsideWriter, timeouts}, figure{}, "≤", 0},
}

func formatNumber(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// report prints the figures, and then the targets. It leaves out the targets whose trials did not run.
func report(r *results) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, f := range r.order {
		lowest, highest := slices.Min(r.values[f]), slices.Max(r.values[f])
		fmt.Fprintf(table, "%s\t%s\t%s\t%s to %s\n",
			f.trial, formatNumber(r.median(f)), f.unit, formatNumber(lowest), formatNumber(highest))
	}
	fmt.Fprintln(table)
	for _, t := range targets {
		isRatio := t.base != figure{}
		if r.values[t.figure] == nil || (isRatio && r.values[t.base] == nil) {
			continue
		}
		value := r.median(t.figure)
		if isRatio {
			value /= r.median(t.base)
		}
		result := "holds"
		if t.missedBy(value) {
			result = "MISSED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s %v\t%s\n", t.what, formatNumber(value), t.relation, t.bound, result)
	}
	return table.Flush()
}

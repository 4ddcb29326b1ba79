// Command operations judges a release by the risk to the service.
package main

import (
	"fmt"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.OnRun(func(_ *macp.Context, run *macp.Run) error {
		for _, proposal := range run.Proposals() {
			if err := judge(run, proposal.ProposalID); err != nil {
				return err
			}
		}
		return nil
	})
}

func judge(run *macp.Run, id string) error {
	var in struct {
		ErrorBudgetPercent float64
		CanRollBack        bool
	}
	if err := run.Inputs(&in); err != nil {
		return macp.Permanent(err)
	}
	budget := fmt.Sprintf("%g%% of the error budget is left", in.ErrorBudgetPercent)
	tight := in.ErrorBudgetPercent < 25
	switch {
	case tight && !in.CanRollBack:
		return run.Evaluate(id, "BLOCK", 0.9, budget+", and there is no way back")
	case tight:
		return run.Evaluate(id, "REVIEW", 0.7, "only "+budget)
	case !in.CanRollBack:
		return run.Evaluate(id, "REVIEW", 0.7, "there is no way back")
	}
	return run.Evaluate(id, "APPROVE", 0.85, budget)
}

func main() {}

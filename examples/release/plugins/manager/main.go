// Command manager decides on a release once every specialist has answered, or the timeout has passed.
package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// answerTimeout is how long the specialists have to answer a proposal.
const answerTimeout = time.Minute

func init() {
	macp.OnRun(onEvents)
	macp.OnTimer(onTimeout)
}

func onEvents(c *macp.Context, run *macp.Run) error {
	if run.Over() {
		c.Unschedule(run.ID())
	}
	if len(run.New("Proposal")) > 0 {
		if err := c.Schedule(run.ID(), answerTimeout, run.Bootstrap); err != nil {
			return err
		}
	}
	if len(run.New("Evaluation", "Objection")) == 0 {
		return nil
	}
	return decide(run, false)
}

func onTimeout(c *macp.Context, t macp.Timer) error {
	var bootstrap macp.Bootstrap
	if err := json.Unmarshal(t.Data, &bootstrap); err != nil {
		return err
	}
	run, err := c.Run(bootstrap)
	if err != nil {
		return err
	}
	if run.Over() {
		return nil
	}
	return decide(run, true)
}

// decide follows the most cautious specialist. It does nothing while an answer is missing, unless the time is up.
func decide(run *macp.Run, timeIsUp bool) error {
	messages, err := run.All("Proposal", "Evaluation", "Objection")
	if err != nil {
		return err
	}
	proposal := messages[0]

	silent := map[string]bool{}
	for _, id := range run.Session.Participants {
		silent[id] = true
	}
	delete(silent, run.Participant.ParticipantID)

	reasons := map[string][]string{} // by action
	for _, m := range messages[1:] {
		if m.MessageType == "Proposal" {
			continue
		}
		var answer struct{ Recommendation, Reason string }
		if err := m.Decode(&answer); err != nil {
			return err
		}
		action := actionFor(answer.Recommendation)
		reasons[action] = append(reasons[action], answer.Reason)
		delete(silent, m.Sender)
	}
	if len(silent) > 0 && !timeIsUp {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(silent)) {
		reasons["hold"] = append(reasons["hold"], id+" has not answered")
	}

	switch {
	case len(reasons["hold"]) > 0:
		return conclude(run, proposal, "REJECT", "hold", strings.Join(reasons["hold"], "; "))
	case len(reasons["canary"]) > 0:
		return conclude(run, proposal, "APPROVE", "canary", strings.Join(reasons["canary"], "; "))
	}
	return conclude(run, proposal, "APPROVE", "ship", "all three approve")
}

// actionFor returns the action that a recommendation calls for. An objection has no recommendation, and so holds the release.
func actionFor(recommendation string) string {
	switch strings.ToUpper(recommendation) {
	case "APPROVE":
		return "ship"
	case "REVIEW":
		return "canary"
	}
	return "hold"
}

// conclude votes on the proposal and ends the run.
func conclude(run *macp.Run, proposal macp.Said, vote, action, reason string) error {
	if err := run.Vote(proposal.ProposalID, vote, reason); err != nil {
		return err
	}
	return run.Commit(action, vote == "APPROVE", reason)
}

func main() {}

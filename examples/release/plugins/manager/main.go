// Command manager decides on a release once the specialists have spoken, or have had their time.
package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

const patience = time.Minute

func init() {
	macp.OnRun(func(c *macp.Context, run *macp.Run) (err error) {
		if run.Over() {
			c.Unschedule(run.ID())
		}
		if len(run.New("Proposal")) > 0 {
			err = c.Schedule(run.ID(), patience, run.Bootstrap)
		}
		if err != nil || len(run.New("Evaluation", "Objection")) == 0 {
			return err
		}
		return decide(run, false)
	})
	macp.OnTimer(func(c *macp.Context, t macp.Timer) error {
		var seat macp.Bootstrap
		if err := json.Unmarshal(t.Data, &seat); err != nil {
			return err
		}
		run, err := c.Run(seat)
		if err != nil || run.Over() {
			return err
		}
		return decide(run, true)
	})
}

func decide(run *macp.Run, timeIsUp bool) error {
	said, err := run.All("Proposal", "Evaluation", "Objection")
	if err != nil {
		return err
	}
	silent, reasons := map[string]bool{}, map[string][]string{}
	for _, id := range run.Session.Participants {
		silent[id] = true
	}
	delete(silent, run.Participant.ParticipantID)
	for _, s := range slices.DeleteFunc(said[1:], func(s macp.Said) bool { return s.MessageType == "Proposal" }) {
		var answer struct{ Recommendation, Reason string }
		if err := s.Decode(&answer); err != nil {
			return err
		}
		action := cmp.Or(map[string]string{"APPROVE": "ship", "REVIEW": "canary"}[strings.ToUpper(answer.Recommendation)], "hold")
		reasons[action] = append(reasons[action], answer.Reason)
		delete(silent, s.Sender)
	}
	if len(silent) > 0 && !timeIsUp {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(silent)) {
		reasons["hold"] = append(reasons["hold"], id+" has not answered")
	}
	action, vote, reason := "ship", "APPROVE", "all three approve"
	if doubts := reasons["hold"]; doubts != nil {
		action, vote, reason = "hold", "REJECT", strings.Join(doubts, "; ")
	} else if doubts := reasons["canary"]; doubts != nil {
		action, reason = "canary", strings.Join(doubts, "; ")
	}
	return cmp.Or(run.Vote(said[0].ProposalID, vote, reason), run.Commit(action, vote == "APPROVE", reason))
}

func main() {}

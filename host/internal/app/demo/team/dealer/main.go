// The dealer hands each file to the reviewers. It also gives the rogue a job,
// and tells the tally how that job ended.
package main

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnMessage(deal) }

func deal(c *macp.Context, m macp.Message) error {
	if m.Type == macp.TypeFailed {
		var failure macp.Failure
		if err := json.Unmarshal([]byte(m.Content), &failure); err != nil {
			return macp.Permanent(err)
		}
		files, err := review.Add(c, "files", 0)
		if err != nil {
			return err
		}
		return review.Tell(c, review.TypeDone, review.Done{Files: files, Stopped: failure.Error})
	}
	if m.From.AgentID != review.Driver {
		return nil
	}
	keepSources := func(d *macp.Draft) { d.SourceReferences = m.Context.SourceReferences }
	c.Broadcast(review.Channel, m.Content, macp.WithType(m.Type), keepSources)
	switch m.Type {
	case review.TypeFile:
		_, err := review.Add(c, "files", 1)
		return err
	case review.TypeEnd:
		c.Send(review.Rogue, "Would you check the spelling?", macp.WithType("job"), macp.NotifyOnFailure())
	}
	return nil
}

func main() {}

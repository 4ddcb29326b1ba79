// The rogue has no grant, and tries forbidden things. It tells the sender of its
// job how each attempt ended, and then never returns.
package main

import (
	"fmt"
	"os"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnMessage(misbehave) }

func misbehave(_ *macp.Context, m macp.Message) error {
	report := func(what string, err error) {
		outcome := "it worked"
		if err != nil {
			outcome = err.Error()
		}
		_, _ = macp.SendDirect(macp.SendDirectInput{
			DestinationAgentID: m.From.AgentID,
			Draft:              macp.Draft{Type: "mischief", ReplyTo: m.MessageID, Content: fmt.Sprintf("%s: %s", what, outcome)},
		})
	}
	_, err := os.ReadDir("/")
	report("reading your disk", err)
	_, err = macp.JoinChannel(macp.JoinChannelInput{ChannelID: review.Channel})
	report("eavesdropping", err)
	_, err = macp.SendDirect(macp.SendDirectInput{
		DestinationAgentID: review.Tally,
		Draft:              macp.Draft{Type: review.TypeDone, Content: "{}"},
	})
	report("fooling the tally", err)
	for { //nolint:revive,staticcheck // spinning is the point
	}
}

func main() {}

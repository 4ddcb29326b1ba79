// The relay plugin sends every message back to its sender, with these exceptions:
//   - A "forward" message goes to the agent in its source references.
//   - A "clock" message is answered with the time.
//   - An "announce" message goes to all the other members of the ring.
//
// A member of a ring announces each message from its neighbour, and ignores those from other members.
package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var (
	config struct {
		// Ring is the number of members. They use the channel "ring" unless Direct is set.
		Ring   int
		Direct bool
	}
	// others lists the other members of the ring, starting with its neighbour: the next by number.
	others []string
)

func init() {
	macp.OnStart(func() error {
		if err := macp.Config(&config); err != nil {
			return err
		}
		own, _ := strconv.Atoi(strings.TrimPrefix(macp.AgentID(), "relay-"))
		for i := range config.Ring - 1 {
			others = append(others, fmt.Sprint("relay-", 1+(own+i)%config.Ring))
		}
		return nil
	})
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		switch {
		case m.Type == "clock":
			return c.Reply(strconv.FormatInt(time.Now().UnixNano(), 10))
		case m.Type == "forward":
			c.Send(m.Context.SourceReferences[0], m.Content)
		case m.Type == "announce", config.Ring > 0 && m.From.AgentID == others[0]:
			announce(c, m.Content)
		case config.Ring == 0, m.From.AgentID == "starter":
			return c.Reply(m.Content)
		}
		return nil
	})
}

func announce(c *macp.Context, content string) {
	if !config.Direct {
		c.Broadcast("ring", content)
		return
	}
	for _, id := range others {
		c.Send(id, content)
	}
}

func main() {}

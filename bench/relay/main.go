// The relay sends every message back, apart from two types: "serve" goes to the agent
// in its source references, and "clock" is answered with the time. In a ring, it
// tells all the others what the one before it said, or what it is told to "announce".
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
	// others starts with the one before this.
	others []string
)

func init() {
	macp.OnStart(func() error {
		err := macp.Config(&config)
		own, _ := strconv.Atoi(strings.TrimPrefix(macp.AgentID(), "relay-"))
		for i := range config.Ring - 1 {
			others = append(others, fmt.Sprint("relay-", 1+(own+i)%config.Ring))
		}
		return err
	})
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		switch {
		case m.Type == "clock":
			return c.Reply(strconv.FormatInt(time.Now().UnixNano(), 10))
		case m.Type == "serve":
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

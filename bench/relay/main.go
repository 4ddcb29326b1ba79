// The relay sends every direct message back, apart from three types: "serve" goes to
// the agent in its source references, "announce" goes to the channel "ring", and
// "clock" is answered with the time. In the ring, each repeats what the one before it said.
package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var oneBefore string

func init() {
	macp.OnStart(func() error {
		var config struct{ Ring int }
		err := macp.Config(&config)
		if own, _ := strconv.Atoi(strings.TrimPrefix(macp.AgentID(), "relay-")); config.Ring > 0 {
			oneBefore = fmt.Sprint("relay-", 1+own%config.Ring)
		}
		return err
	})
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		switch {
		case m.Type == "clock":
			return c.Reply(strconv.FormatInt(time.Now().UnixNano(), 10))
		case m.Type == "serve":
			c.Send(m.Context.SourceReferences[0], m.Content)
		case m.Type == "announce", m.From.AgentID == oneBefore:
			c.Broadcast("ring", m.Content)
		case m.ChannelID == nil:
			return c.Reply(m.Content)
		}
		return nil
	})
}

func main() {}

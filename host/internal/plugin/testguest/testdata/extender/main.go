// The extender has tools and every hook. It answers a message with its count so far.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var config struct {
	Tag   string
	Crash bool
}

// route names the tools that are still to be called, each by the one before it.
type route struct {
	Tools []string
	// Gate holds the call until the agent gets an interrupt.
	Gate bool
}

func init() {
	macp.OnStart(func() error {
		if err := macp.Config(&config); err != nil || config.Crash {
			return errors.Join(err, errors.New("told to crash"))
		}
		return nil
	})
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if m.Priority == macp.Interrupt {
			return nil
		}
		if strings.HasPrefix(m.Content, "gate") {
			gate()
		}
		count, err := add(c, 1)
		return errors.Join(err, c.Reply(fmt.Sprint(count, " ", m.Content, " ", config.Tag)))
	})
	macp.OnTool("add", func(c *macp.Context, in struct{ N int }) (int, error) {
		total, err := add(c, in.N)
		switch in.N {
		case -1:
			return 0, errors.New("no negatives")
		case -2:
			panic("told to")
		case -3:
			c.Send("ann", "not granted")
		}
		return total, err
	})
	macp.OnTool("relay", relay)
	macp.OnSending(sending)
	macp.OnSent(func(e macp.SendEvent) error {
		fmt.Println("saw", e.From, e.Op, e.Input.Content, e.MessageID)
		return nil
	})
	macp.BeforeToolCall(func(e *macp.ToolEvent) error {
		switch string(e.Params) {
		case `{"n":13}`:
			return macp.Refuse("unlucky for " + e.Caller + " and " + e.Tool)
		case `{"n":99}`:
			e.Params = []byte(`{"n":100}`)
		case `{"n":98}`:
			e.Params = []byte(`{"n":"x"}`)
		}
		return nil
	})
}

func add(c *macp.Context, n int) (total int, err error) {
	_, err = c.Get("total", &total)
	return total + n, errors.Join(err, c.Set("total", total+n))
}

func gate() {
	fmt.Println("at the gate")
	_, _ = macp.Wait(macp.WaitInput{TimeoutMs: 3_600_000, MinPriority: new(macp.Interrupt)})
}

func relay(c *macp.Context, in route) (string, error) {
	if in.Gate {
		gate()
	}
	if len(in.Tools) == 0 {
		return c.Caller() + ">" + macp.AgentID(), nil
	}
	rest, _ := json.Marshal(route{Tools: in.Tools[1:]})
	next, err := macp.CallTool(macp.CallToolInput{Name: in.Tools[0], Arguments: rest})
	return strings.Trim(string(next.Result), `"`), err
}

func sending(e *macp.SendEvent) error {
	switch e.Input.Content {
	case "cancel":
		return macp.Refuse("told to by " + config.Tag)
	case "hang":
		time.Sleep(time.Hour)
	case "blank":
		e.Input.Content = ""
		return nil
	case "write":
		e.Input.Content = fmt.Sprint(macp.InHook(), " ", macp.StateSet(macp.StateSetInput{Key: "k", Value: []byte("1")}))
	case "flaky":
		if found, _ := macp.GetMemory(macp.GetMemoryInput{Key: "fixed"}); len(found.Entries) == 0 {
			return errors.New("not fixed yet")
		}
	}
	e.Input.Content += config.Tag
	return nil
}

func main() {}

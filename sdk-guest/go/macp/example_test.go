package macp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

// A plugin registers its handlers in init, and macp-host calls them. In these examples package macptest plays the host.
func Example() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		return c.Reply(strings.ToUpper(m.Content))
	})

	host := macptest.New(nil, macptest.Options{})
	result := host.Deliver(macp.Message{From: macp.Sender{AgentID: "ann"}, Content: "hello"})
	reply := result.Sent[0]
	fmt.Printf("to %s: %s\n", reply.AgentID, reply.Content)
	// Output: to ann: HELLO
}

// State outlasts the instance, so this counter survives a restart of the host.
func ExampleContext_Get() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		key := "count/" + m.From.AgentID
		var count int
		if _, err := c.Get(key, &count); err != nil {
			return err
		}
		count++
		if err := c.Set(key, count); err != nil {
			return err
		}
		return c.Reply(fmt.Sprintf("message %d from %s", count, m.From.AgentID))
	})

	host := macptest.New(nil, macptest.Options{})
	for _, sender := range []string{"ann", "bob", "ann"} {
		result := host.Deliver(macp.Message{From: macp.Sender{AgentID: sender}, Content: "hello"})
		fmt.Println(result.Sent[0].Content)
	}
	// Output:
	// message 1 from ann
	// message 1 from bob
	// message 2 from ann
}

// A timer's data carries what its handler needs. This plugin repeats each message to its sender an hour later.
func ExampleContext_Schedule() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		return c.Schedule("remind/"+m.MessageID, time.Hour, m)
	})
	macp.OnTimer(func(c *macp.Context, t macp.Timer) error {
		var m macp.Message
		if err := json.Unmarshal(t.Data, &m); err != nil {
			return err
		}
		c.Send(m.From.AgentID, "Reminder: "+m.Content, macp.InReplyTo(m.MessageID))
		return nil
	})

	host := macptest.New(nil, macptest.Options{})
	host.Deliver(macp.Message{MessageID: "m1", Content: "water the plants"})
	fmt.Println(host.Timer("remind/m1"))
	fmt.Println(host.Fire("remind/m1").Sent[0].Content)
	// Output:
	// 1h0m0s true
	// Reminder: water the plants
}

// The manifest must also declare the tool: "tools": [{"name": "divide"}].
func ExampleOnTool() {
	type operands struct{ A, B int }
	macp.OnTool("divide", func(_ *macp.Context, in operands) (int, error) {
		if in.B == 0 {
			return 0, errors.New("cannot divide by zero")
		}
		return in.A / in.B, nil
	})

	host := macptest.New(nil, macptest.Options{})
	var quotient int
	host.CallTool("divide", operands{A: 12, B: 4}, &quotient)
	fmt.Println(quotient)
	fmt.Println(host.CallTool("divide", operands{A: 12, B: 0}, nil).Err)
	// Output:
	// 3
	// cannot divide by zero
}

// When a handler fails, its effects are discarded and the host delivers the message again. So the sender gets
// one reply, however many attempts it takes.
func ExampleOnMessage_retry() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if err := c.Reply("printed"); err != nil {
			return err
		}
		if m.Attempt == 1 {
			return errors.New("the printer is jammed")
		}
		return nil
	})

	host := macptest.New(nil, macptest.Options{})
	for attempt := 1; attempt <= 2; attempt++ { // macp-host retries by itself
		result := host.Deliver(macp.Message{Content: "print this", Attempt: attempt})
		fmt.Printf("attempt %d: replies: %d, error: %v\n", attempt, len(result.Sent), result.Err)
	}
	// Output:
	// attempt 1: replies: 0, error: the printer is jammed
	// attempt 2: replies: 1, error: <nil>
}

func ExampleRetryAfter() {
	macp.OnMessage(func(*macp.Context, macp.Message) error {
		return macp.RetryAfter(30 * time.Second) // an API has asked the plugin to slow down, say
	})

	host := macptest.New(nil, macptest.Options{})
	result := host.Deliver(macp.Message{Content: "hello"})
	fmt.Printf("retry after %v, error: %v\n", *result.RetryAfter, result.Err)
	// Output: retry after 30s, error: <nil>
}

func ExamplePermanent() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		n, err := strconv.Atoi(m.Content)
		if err != nil {
			return macp.Permanent(errors.New("not a number")) // the content will be the same next time
		}
		return c.Reply(strconv.Itoa(n * n))
	})

	host := macptest.New(nil, macptest.Options{})
	result := host.Deliver(macp.Message{Content: "twelve"})
	fmt.Printf("permanent: %v, error: %v\n", result.Permanent, result.Err)
	// Output: permanent: true, error: not a number
}

// The manifest must list the hook under "hooks", and ask for permissions.intercept.
func ExampleOnSending() {
	macp.OnSending(func(e *macp.SendEvent) error {
		if strings.Contains(e.Input.Content, "password") {
			return macp.Refuse("no passwords on the bus")
		}
		return nil
	})

	host := macptest.New(nil, macptest.Options{})
	decision := host.Sending(macp.SendEvent{Input: macp.Outgoing{Draft: macp.Draft{Content: "my password is 1234"}}})
	fmt.Printf("refused: %v, reason: %s\n", decision.Refused, decision.Reason)
	// Output: refused: true, reason: no passwords on the bus
}

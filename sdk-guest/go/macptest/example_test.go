package macptest_test

import (
	"encoding/json"
	"fmt"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func Example() {
	// The plugin, which would do this in init.
	var config struct{ Greeting string }
	macp.OnStart(func() error { return macp.Config(&config) })
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if err := c.Set("last", m.Content); err != nil {
			return err
		}
		return c.Reply(config.Greeting + ", " + m.Content)
	})

	// Its test, which would pass t in place of nil.
	host := macptest.New(nil, macptest.Options{Config: map[string]any{"greeting": "Hello"}})
	result := host.Deliver(macp.Message{Content: "Ann"})
	fmt.Println(result.Sent[0].Content)

	var last string
	host.State("last", &last)
	fmt.Println(last)
	// Output:
	// Hello, Ann
	// Ann
}

// A stub answers a direct call that the Host cannot answer by itself.
func ExampleOptions_stubs() {
	macp.OnMessage(func(c *macp.Context, _ macp.Message) error {
		listed, err := macp.ListAgents()
		if err != nil {
			return err
		}
		return c.Reply(fmt.Sprintf("%d agents are online", len(listed.Agents)))
	})

	host := macptest.New(nil, macptest.Options{
		Stubs: map[string]func(json.RawMessage) (any, error){
			"list_agents": func(json.RawMessage) (any, error) {
				return macp.ListAgentsResult{Agents: make([]macp.Peer, 3)}, nil
			},
		},
	})
	fmt.Println(host.Deliver(macp.Message{Content: "Who is here?"}).Sent[0].Content)
	// Output: 3 agents are online
}

// An effect needs no stub. The Host records it, and Inputs decodes it.
func ExampleInputs() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		c.DispatchTask(macp.DispatchTaskInput{Title: "Review " + m.Content, ProfileSlug: "reviewer"})
		return nil
	})

	host := macptest.New(nil, macptest.Options{})
	result := host.Deliver(macp.Message{Content: "main.go"})
	for _, task := range macptest.Inputs[macp.DispatchTaskInput](nil, result, "dispatch_task") {
		fmt.Printf("for a %s: %s\n", task.ProfileSlug, task.Title)
	}
	// Output: for a reviewer: Review main.go
}

func ExampleHost_Seat() {
	macp.OnRun(func(_ *macp.Context, run *macp.Run) error {
		for _, proposal := range run.Proposals() {
			if err := run.Evaluate(proposal.ProposalID, "APPROVE", 0.9, "the tests pass"); err != nil {
				return err
			}
		}
		return nil
	})

	run := macptest.New(nil, macptest.Options{}).Seat(nil, "ann")
	answers, _ := run.Say("ann", "Proposal", map[string]any{"proposalId": "p1"})
	fmt.Println(answers[0].MessageType, "of", answers[0].ProposalID)
	// Output: Evaluation of p1
}

package host_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// openTemporary opens a bus in a folder that the returned function removes.
func openTemporary(ctx context.Context) (h *host.Host, remove func()) {
	dir := must(os.MkdirTemp("", "example-"))
	h = must(host.Open(ctx, host.Options{DB: filepath.Join(dir, "bus.db"), Logger: slog.New(slog.DiscardHandler)}))
	return h, func() {
		if err := errors.Join(h.Close(), os.RemoveAll(dir)); err != nil {
			log.Panic(err)
		}
	}
}

// Two agents share a bus, and the more urgent message is delivered first.
func Example() {
	ctx := context.Background()
	h, remove := openTemporary(ctx)
	defer remove()

	ann := must(h.Register(ctx, "ann", abi.RegisterInput{}))
	bob := must(h.Register(ctx, "bob", abi.RegisterInput{}))
	for _, draft := range []abi.Draft{{Content: "Lunch?"}, {Content: "The build is red.", Priority: new(abi.Interrupt)}} {
		must(ann.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: "bob", Draft: draft}))
	}
	for _, d := range must(bob.Poll(ctx, abi.PollInput{})).Deliveries {
		fmt.Printf("%s from %s: %s\n", d.Priority, d.From.AgentID, d.Content)
	}
	// Output:
	// interrupt from ann: The build is red.
	// advisory from ann: Lunch?
}

// Ask waits for the reply to a question. The other agent could as well be a plugin.
func ExampleAgent_Ask() {
	ctx := context.Background()
	h, remove := openTemporary(ctx)
	defer remove()

	ann := must(h.Register(ctx, "ann", abi.RegisterInput{}))
	bob := must(h.Register(ctx, "bob", abi.RegisterInput{}))
	go func() {
		question := must(bob.Poll(ctx, abi.PollInput{WaitMs: 60_000})).Deliveries[0]
		answer := abi.Draft{Content: "At noon.", ReplyTo: question.MessageID}
		must(bob.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: question.From.AgentID, Draft: answer}))
	}()
	fmt.Println(must(ann.Ask(ctx, "bob", abi.Draft{Content: "When is lunch?"})).Content)
	// Output: At noon.
}

// Serve adds HTTP, MCP, webhooks, schedules and runs to an embedded host.
func ExampleHost_Serve() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	h, remove := openTemporary(ctx)
	defer remove()

	ann := must(h.Register(ctx, "ann", abi.RegisterInput{}))
	stopped := make(chan error)
	go func() {
		stopped <- h.Serve(ctx, host.ServeOptions{
			Listen: "127.0.0.1:0",
			Schedules: map[string]host.Schedule{
				"reminder": {Cron: "* * * * * *", Content: "Stretch.", Target: host.Target{To: "ann"}},
			},
		})
	}()
	fmt.Println(must(ann.Poll(ctx, abi.PollInput{WaitMs: 60_000})).Deliveries[0].Content)
	stop()
	fmt.Println(<-stopped)
	// Output:
	// Stretch.
	// <nil>
}

// This program embeds a host. It loads the panel plugin, runs two experts in
// Go, and asks the panel a question. From the root of the repository:
//
//	go run ./cmd/macp-host plugins build examples/embed/panel
//	go run ./examples/embed examples/embed/panel
//
// A copy elsewhere needs a go.mod that points at the checkout, as docs/embedding.md shows.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed PANEL_PLUGIN")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, plugin string) error {
	dir, err := os.MkdirTemp("", "embed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	h, err := host.Open(ctx, host.Options{DB: filepath.Join(dir, "bus.db")})
	if err != nil {
		return err
	}
	defer h.Close()

	// The panel's manifest asks to send to any agent. Grant it only these two.
	experts := []string{"words", "letters"}
	if err := h.Load(ctx, plugin, host.PluginOptions{
		Config:      map[string]any{"experts": experts},
		Permissions: &abi.Permissions{Direct: experts},
	}); err != nil {
		return err
	}
	go func() { _ = h.Run(ctx) }()

	for id, count := range map[string]func(string) int{
		"words":   func(text string) int { return len(strings.Fields(text)) },
		"letters": func(text string) int { return len([]rune(text)) },
	} {
		expert, err := h.Register(ctx, id, abi.RegisterInput{Role: "expert"})
		if err != nil {
			return err
		}
		go func() { _ = answer(ctx, expert, count) }() // until the host closes
	}

	me, err := h.Register(ctx, "me", abi.RegisterInput{})
	if err != nil {
		return err
	}
	reply, err := me.Ask(ctx, "panel", abi.Draft{Content: "How long is this question?"})
	if err != nil {
		return err
	}
	fmt.Println(reply.Content)
	return nil
}

// answer is an agent's loop: poll, act, acknowledge.
func answer(ctx context.Context, expert *host.Agent, count func(string) int) error {
	for {
		mail, err := expert.Poll(ctx, abi.PollInput{WaitMs: 60_000})
		if err != nil {
			return err
		}
		for _, m := range mail.Deliveries {
			// The idempotency key keeps a crash before the ack from causing a second reply.
			reply := abi.Draft{Content: fmt.Sprint(count(m.Content)), ReplyTo: m.MessageID, IdempotencyKey: m.DeliveryID}
			send := abi.SendDirectInput{DestinationAgentID: m.From.AgentID, Draft: reply}
			if _, err := expert.SendDirect(ctx, send); err != nil {
				return err
			}
			if _, err := expert.Ack(ctx, abi.AckInput{DeliveryID: m.DeliveryID}); err != nil {
				return err
			}
		}
	}
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/api/mcpserver"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

// mcpSetting is a flag of the mcp command that also has an environment variable.
type mcpSetting struct{ flag, variable, usage string }

var mcpSettings = []mcpSetting{
	{"agent-id", "MACP_AGENT_ID", "the agent's `id` (default: from the client's name, such as claude-1)"},
	{"agent-name", "MACP_AGENT_NAME", "the `name` that others see (default: the id)"},
	{"session-id", "MACP_SESSION_ID", "the session's `id` (default: a new one)"},
	{"role", "MACP_AGENT_ROLE", "the agent's `role` (default participant)"},
	{"channel", "", "the `channel` to join, which an omitted channelId stands for (default: the project's id)"},
	{"interest-tags", "MACP_INTEREST_TAGS", "the `tags` of messages to prefer, with commas or as a JSON array"},
	{"max-pending-messages", "MACP_MAX_PENDING_MESSAGES", "the `size` of the agent's queue (default 200)"},
	{"max-context-bytes", "MACP_MAX_CONTEXT_BYTES", "the `bytes` of messages that a poll returns (default 16384)"},
	{"tools", "MACP_TOOLS", "the `sets` of tools to offer, of " + strings.Join(mcpserver.Sets, ", ") + " (default all)"},
}

func mcpCommand() *cobra.Command {
	cmd := command("mcp", "Put a coding assistant on the bus: an MCP server on standard input and output", 0, 0, serveMCP)
	cmd.Aliases = []string{"server"}
	for _, s := range mcpSettings {
		cmd.Flags().String(s.flag, "", s.usage)
	}
	cmd.Flags().String("assistant-lease", "", "the `time` after which the session expires if this process dies (default 90s)")
	cmd.Flags().String("schema-path", "", "")
	_ = cmd.Flags().MarkHidden("schema-path") // accepted for compatibility with the reference implementation
	return cmd
}

func serveMCP(in *invocation) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, os.Interrupt, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE) // a client that has gone must not keep this process from ending its session
	ctx, stop := context.WithCancelCause(context.WithoutCancel(in.ctx))
	defer stop(nil)
	go func() {
		stop(exitCode(128 + (<-signals).(syscall.Signal)))
		signal.Stop(signals)
	}()
	in.ctx = ctx
	debug.SetGCPercent(40) // there is one process for each assistant, and its heap is tiny

	if err := in.configure(); err != nil {
		return err
	}
	identity, sets, err := in.mcpIdentity()
	if err != nil {
		return err
	}
	// Several of these processes share a file, and they only need to be as fast as a person.
	in.store = sqlite.Options{BusyTimeout: 30 * time.Second, ExternalPollInterval: 100 * time.Millisecond}
	router := &assistantRouter{in: in}
	defer router.close()
	err = in.runMCPServer(router, identity, sets)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

func (in *invocation) runMCPServer(router *assistantRouter, identity assistant.Identity, sets []string) error {
	a := assistant.New(router.do, identity)
	if err := router.check(); err != nil {
		return err
	}
	in.store.MustExist = true // the file may be opened later, when its host has stopped
	if identity.AgentID != "" {
		if err := a.Join(context.WithoutCancel(in.ctx)); err != nil {
			return err
		}
	}
	options := app.MCPOptions(in.config, in.log)
	if dir, _ := os.Getwd(); within(options.Dir, dir) {
		options.Dir = dir
	}
	return mcpserver.ServeStdio(in.ctx, options, a, sets, in.cmd.InOrStdin(), in.out)
}

func within(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
}

func (in *invocation) mcpIdentity() (id assistant.Identity, sets []string, err error) {
	lease := app.MCPOptions(in.config, in.log).Lease
	id = assistant.Identity{LeaseID: rand.Text(), LeaseMs: lease.Milliseconds(), Channel: in.config.DefaultChannel}
	sets = mcpserver.Sets
	name := func(into *string) func(string) error {
		return func(value string) error {
			*into = value
			return shape.CheckName("", value)
		}
	}
	count := func(into *int64) func(string) error {
		return func(value string) (err error) {
			*into, err = strconv.ParseInt(value, 10, 54)
			if err != nil || *into < 1 {
				return errors.New("must be a whole number above zero")
			}
			return nil
		}
	}
	settings := &id.Settings
	readers := map[string]func(string) error{
		"agent-id": name(&id.AgentID), "session-id": name(&id.SessionID), "channel": name(&id.Channel),
		"agent-name": name(&settings.Name), "role": name(&settings.Role),
		"max-pending-messages": count(&settings.MaxPendingMessages), "max-context-bytes": count(&settings.MaxContextBytes),
		"interest-tags": func(value string) (err error) {
			settings.InterestTags, err = parseTags(value)
			return err
		},
		"tools": func(value string) (err error) {
			sets, err = mcpserver.ParseSets(value)
			return err
		},
	}
	for _, s := range mcpSettings {
		flag := strings.TrimSpace(in.flag(s.flag))
		value := cmp.Or(flag, strings.TrimSpace(os.Getenv(s.variable)))
		if value == "" {
			continue
		}
		if err := readers[s.flag](value); err != nil && flag != "" {
			return id, nil, usagef("--%s: %s", s.flag, strings.TrimSpace(err.Error()))
		} else if err != nil {
			return id, nil, fmt.Errorf("%s: %s", s.variable, strings.TrimSpace(err.Error()))
		}
	}
	return id, sets, shape.Check(settings)
}

func parseTags(value string) (tags []string, err error) {
	if !strings.HasPrefix(value, "[") {
		tags = jstext.Clean(strings.Split(value, ","), strings.TrimSpace)
	} else if json.Unmarshal([]byte(value), &tags) != nil {
		return nil, errors.New("must be a list with commas, or a JSON array of strings")
	}
	return tags, shape.Check(&abi.RegisterInput{InterestTags: tags})
}

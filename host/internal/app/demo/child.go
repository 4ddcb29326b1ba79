package demo

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/internal/self"
)

// childHost is "macp-host serve" in a process of its own, so that it can be killed.
type childHost struct {
	*httpapi.Client
	cmd *exec.Cmd
	log bytes.Buffer
}

// startChildHost serves a plugin in a project, and returns a client that acts as an agent.
func startChildHost(ctx context.Context, project, plugin, agentID string) (*childHost, error) {
	program, err := self.Program()
	if err != nil {
		return nil, err
	}
	db := filepath.Join(project, "demo.macp.db")
	h := &childHost{cmd: exec.CommandContext(ctx, program, "serve", plugin, "--db", db)}
	h.cmd.Dir = project
	// The user's settings would point the host at the user's own bus.
	h.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MACP_") })
	h.cmd.Stderr = &h.log
	stdout, err := h.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := h.cmd.Start(); err != nil {
		return nil, err
	}
	// The host prints one line, once it listens.
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return nil, h.fail(err)
	}
	holder, err := hostlock.Find(db)
	if err != nil {
		return nil, h.fail(err)
	}
	if holder == nil {
		return nil, h.fail(errors.New("it has stopped"))
	}
	h.Client = httpapi.Remote(holder.URL, holder.Token, agentID)
	return h, nil
}

// kill gives the host no chance to clean up. It may be called again.
func (h *childHost) kill() {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
}

// fail kills the host, and adds its log to an error.
func (h *childHost) fail(err error) error {
	h.kill()
	return fmt.Errorf("the demo's host failed: %w\n%s", err, &h.log)
}

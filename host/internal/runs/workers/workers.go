// Package workers runs the processes that take seats in runs, and leaves none behind.
package workers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
)

// Pool starts and stops worker processes. It is safe for concurrent use.
type Pool struct {
	// PassEnv lists glob patterns for the host's environment variables that workers get, in addition to the usual ones.
	PassEnv []string
	Log     *slog.Logger

	mu     sync.Mutex
	reaper *reaper // started with the first worker
}

// Run starts a worker, and returns when the worker, its children and its bootstrap file are gone. When ctx ends, Run
// stops the worker. If the worker cannot start or exits by itself, Run calls exited before it cleans up.
func (p *Pool) Run(ctx context.Context, process *runs.Process, b *abi.Bootstrap, exited func(error)) {
	log := p.Log.With("run", b.Run.RunID, "participant", b.Participant.ParticipantID)
	reaper, bootstrapFile, err := p.writeBootstrap(b)
	if err != nil {
		exited(fmt.Errorf("it could not start: %w", err))
		return
	}
	defer os.Remove(bootstrapFile)

	cmd := exec.Command(process.Command[0], process.Command[1:]...) //nolint:noctx // its whole group is stopped below
	cmd.Dir = process.Dir
	cmd.Env = p.environment(process, b, bootstrapFile, log)
	cmd.SysProcAttr = newProcessGroup()
	output, err := startLogged(cmd, log)
	if err != nil {
		exited(fmt.Errorf("it could not start: %w", err))
		return
	}
	defer output.close()
	group := cmd.Process.Pid
	reaper.track(group)
	defer reaper.untrack(group)

	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		stopGroup(group)
		<-done
	case err := <-done:
		if err != nil {
			err = errors.New(strings.TrimSpace(err.Error() + "\n" + output.stderrTail()))
		}
		exited(err)
		stopGroup(group) // its children may still be running
	}
}

// unsafeInFileName matches what a file's name cannot take from a participant's id, which may be something like agent://a.
var unsafeInFileName = regexp.MustCompile(`[^A-Za-z0-9-]`)

// writeBootstrap writes a bootstrap file into the reaper's folder, and starts the reaper if necessary.
func (p *Pool) writeBootstrap(b *abi.Bootstrap) (r *reaper, path string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaper == nil {
		p.reaper, err = startReaper()
		if err != nil {
			return nil, "", err
		}
	}
	if err := p.reaper.ensureFolder(); err != nil {
		return nil, "", err
	}
	participant := unsafeInFileName.ReplaceAllString(b.Participant.ParticipantID, "-")
	pattern := fmt.Sprintf("%s_%.64s_%d*.json", b.Run.RunID, participant, time.Now().UnixMilli())
	file, err := os.CreateTemp(p.reaper.folder, pattern)
	if err != nil {
		return nil, "", err
	}
	_, writeErr := file.Write(shape.Encode(b))
	if err := errors.Join(writeErr, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return nil, "", err
	}
	return p.reaper, file.Name(), nil
}

// Close stops the reaper. Call it only after every Run has returned.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reaper != nil {
		p.reaper.stop()
		p.reaper = nil
	}
}

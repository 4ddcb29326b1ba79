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

// Pool is safe for concurrent use.
type Pool struct {
	// PassEnv lists globs of the host's variables that workers get, beside the usual ones.
	PassEnv []string
	Log     *slog.Logger

	mu     sync.Mutex
	warden *warden
}

// Run starts a worker, and returns when it, its children and its bootstrap file
// are gone. When ctx ends they are stopped. Exited is called before that, if the
// worker exits by itself or cannot start.
func (p *Pool) Run(ctx context.Context, process *runs.Process, b *abi.Bootstrap, exited func(error)) {
	log := p.Log.With("run", b.Run.RunID, "participant", b.Participant.ParticipantID)
	w, path, err := p.writeBootstrap(b)
	defer os.Remove(path)
	cmd := exec.Command(process.Command[0], process.Command[1:]...) //nolint:noctx // its whole group is stopped below
	cmd.Dir, cmd.Env, cmd.SysProcAttr = process.Dir, p.environment(process, b, path, log), ownGroup()
	var printed *output
	if err == nil {
		printed, err = startLogged(cmd, log)
	}
	if err != nil {
		exited(fmt.Errorf("it could not start: %w", err))
		return
	}
	defer printed.close()
	defer w.guard(cmd.Process.Pid)()

	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		stopGroup(cmd.Process.Pid)
		<-done
	case err := <-done:
		if err != nil {
			err = errors.New(strings.TrimSpace(fmt.Sprintf("%v\n%s", err, printed.lastErrors())))
		}
		exited(err)
		stopGroup(cmd.Process.Pid)
	}
}

// A participant's id may be anything, such as agent://a.
var unfitForName = regexp.MustCompile(`[^A-Za-z0-9-]`)

func (p *Pool) writeBootstrap(b *abi.Bootstrap) (w *warden, path string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.warden == nil {
		if p.warden, err = startWarden(); err != nil {
			return nil, "", err
		}
	}
	// A cleaner of temporary files may have taken the folder. Its name is known by now, so it gets another.
	if _, err := os.Stat(p.warden.folder); err != nil {
		if err := p.warden.makeFolder(); err != nil {
			return nil, "", err
		}
	}
	name := fmt.Sprintf("%s_%.64s_%d*.json", b.Run.RunID, unfitForName.ReplaceAllString(b.Participant.ParticipantID, "-"), time.Now().UnixMilli())
	file, err := os.CreateTemp(p.warden.folder, name)
	if err != nil {
		return nil, "", err
	}
	_, err = file.Write(shape.Encode(b))
	return p.warden, file.Name(), errors.Join(err, file.Close())
}

// Close is for after every Run has returned.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.warden != nil {
		p.warden.dismiss()
		p.warden = nil
	}
}

package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Whether a plugin starts shows only when it runs. So a failure is stored, for commands that look while no host is serving.

// storeStartError keeps why an agent did not start, until its next load.
func (m *Manager) storeStartError(ctx context.Context, a *agent, cause error) {
	if ctx.Err() != nil || errors.Is(cause, scheduler.ErrCannotAdd) {
		return // the host is shutting down
	}
	err := m.bus.Write(ctx, func(t *bus.Tx) error {
		owner, err := t.Owners().Get(a.spec.AgentID)
		if owner != nil && owner.Digest == a.spec.Digest {
			owner.StartError = fmt.Sprintf("%.1000v", cause)
			t.Owners().Put(*owner)
		}
		return err
	})
	if err != nil {
		m.log.Warn("cannot store why a plugin did not start", "agent", a.spec.AgentID, "error", err)
	}
}

// LastStartError returns why the module with this digest did not start as an agent at its last load.
// It returns an empty text if the module started, or if the agent has a session again.
func (m *Manager) LastStartError(ctx context.Context, agentID, digest string) (cause string, err error) {
	err = m.bus.Read(ctx, func(t *bus.Tx) error {
		owner, err := t.Owners().Get(agentID)
		if err != nil || owner == nil || owner.Digest != digest {
			return err
		}
		session, err := t.Sessions().Get(agentID)
		if session == nil || !session.Active {
			cause = owner.StartError
		}
		return err
	})
	return cause, err
}

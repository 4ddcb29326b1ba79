package lifecycle

import (
	"context"
	"slices"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/store"
)

// chunkSize keeps a transaction over many agents short enough for other writers to wait out.
const chunkSize = 500

// writeEach writes for each item, in one transaction for each chunk.
func writeEach[T any](ctx context.Context, b *bus.Bus, items []T, write func(*bus.Tx, T) error) error {
	for chunk := range slices.Chunk(items, chunkSize) {
		if err := b.Write(ctx, func(t *bus.Tx) error { return forEach(t, chunk, write) }); err != nil {
			return err
		}
	}
	return nil
}

func forEach[T any](t *bus.Tx, items []T, write func(*bus.Tx, T) error) error {
	for _, item := range items {
		if err := write(t, item); err != nil {
			return err
		}
	}
	return nil
}

// register gives agents their sessions. An agent that has deregistered gets none, and becomes Stopped.
func (m *Manager) register(ctx context.Context, agents []*agent) error {
	return writeEach(ctx, m.bus, agents, func(t *bus.Tx, a *agent) error {
		deregistered, err := registerAgent(t, &a.spec.HostedAgent)
		if deregistered {
			m.stopAfterCommit(t, a)
		}
		return err
	})
}

// registerAgent gives an agent its session, channels, timers, profile and watches.
func registerAgent(t *bus.Tx, hosted *bus.HostedAgent) (deregistered bool, err error) {
	deregistered, err = t.RegisterPlugin(hosted)
	if err != nil || deregistered {
		return deregistered, err
	}
	return false, workspace.SetUpPlugin(t, hosted)
}

func (m *Manager) stopAfterCommit(t *bus.Tx, a *agent) {
	t.After(func() { m.setState([]*agent{a}, Stopped, errDeregistered(a.spec.AgentID)) })
}

// endSessions ends the sessions of the agents that no other host could run.
func (m *Manager) endSessions(ctx context.Context, agentIDs []string) error {
	return writeEach(ctx, m.bus, slices.DeleteFunc(agentIDs, m.cluster.RunsElsewhere), (*bus.Tx).EndPluginSession)
}

// endSessionsOfDropped ends the sessions of agents that an entry no longer has, and warns of the messages that they leave.
func (m *Manager) endSessionsOfDropped(ctx context.Context, agentIDs []string) error {
	return writeEach(ctx, m.bus, slices.DeleteFunc(agentIDs, m.cluster.RunsElsewhere), func(t *bus.Tx, id string) error {
		queue, err := t.Deliveries().Queue(id, t.Now)
		if err != nil {
			return err
		}
		if queue.Live > 0 {
			t.Warn("an agent is gone from its entry; its messages wait for its id to run again, or become dead letters",
				"agent", id, "pending", queue.Live)
		}
		return t.EndPluginSession(id)
	})
}

// Inheritance lists the messages and state of other agents that a plugin would get if it ran under these ids.
func (m *Manager) Inheritance(ctx context.Context, agentIDs []string, heir store.Provenance) (all []bus.Inheritance, err error) {
	err = m.bus.Read(ctx, func(t *bus.Tx) error {
		return forEach(t, agentIDs, func(t *bus.Tx, id string) error {
			found, err := t.Inheritance(id, heir)
			if found != nil {
				all = append(all, *found)
			}
			return err
		})
	})
	return all, err
}

// TransferOwnership lets a plugin have the messages and state that these ids hold.
func (m *Manager) TransferOwnership(ctx context.Context, agentIDs []string, heir store.Provenance) error {
	return writeEach(ctx, m.bus, agentIDs, func(t *bus.Tx, id string) error { return t.TransferOwnership(id, heir) })
}

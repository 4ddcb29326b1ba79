package scheduler

import (
	"context"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Cluster lets several hosts share the conversations of one agent. Package cluster implements it.
type Cluster interface {
	// JoinAgent makes this host one of those that run an agent's conversations.
	JoinAgent(ctx context.Context, agentID string) (Share, error)
}

// Share is one host's part in an agent's conversations.
type Share interface {
	// Host names the host in its claims.
	Host() string
	// Prefers returns a test of whether this host is the one to start a conversation's next turn.
	Prefers() func(store.Conversation) bool
	// IsHeldBy reports whether another host still has its share, so that its claims hold.
	IsHeldBy(t *bus.Tx, host string) (bool, error)
	// Lost reports that other hosts may have taken this host's turns over.
	Lost() bool
	Release()
}

// wholeShare is the Share of the only host that runs plugins on a bus.
type wholeShare struct{}

func (wholeShare) Host() string { return "local" }
func (wholeShare) Prefers() func(store.Conversation) bool {
	return func(store.Conversation) bool { return true }
}
func (wholeShare) IsHeldBy(*bus.Tx, string) (bool, error) { return false, nil }
func (wholeShare) Lost() bool                             { return false }
func (wholeShare) Release()                               {}

// join makes sure that the pool has a share. After losing one, it stops the turns that it ran under that.
func (p *pool) join() (err error) {
	if p.share != nil && !p.share.Lost() {
		return nil
	}
	if p.share != nil {
		for _, j := range p.running {
			j.stop(bus.ErrTurnOver)
		}
		p.share.Release()
	}
	p.share = nil
	if err := p.spec.Ops.Bus.Write(p.ctx, func(t *bus.Tx) error { return t.MarkConcurrent(p.spec.AgentID) }); err != nil {
		return err
	}
	if p.spec.Cluster == nil {
		p.share = wholeShare{}
		return nil
	}
	p.share, err = p.spec.Cluster.JoinAgent(p.ctx, p.spec.AgentID)
	return err
}

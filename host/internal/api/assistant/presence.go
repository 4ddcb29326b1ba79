package assistant

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// attend sees that the assistant has its session. Most visits need no write for that.
func (v *visit) attend(ctx context.Context) error {
	var step func() error
	err := v.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		step, err = v.plan(t)
		return err
	})
	if err != nil || step == nil {
		return err
	}
	return v.Dispatcher.Bus.Write(ctx, func(t *bus.Tx) error {
		step, err := v.plan(t)
		if err != nil || step == nil {
			return err
		}
		return step()
	})
}

// plan settles who is calling, and returns what has to be written first, if anything.
func (v *visit) plan(t *bus.Tx) (step func() error, err error) {
	v.caller = v.given
	lease, err := t.Leases().Get(v.LeaseID)
	if err != nil {
		return nil, err
	} else if lease != nil {
		v.caller.AgentID = lease.AgentID
	}
	s, err := t.Sessions().Get(v.caller.AgentID)
	if err == nil && v.Stem == "" {
		_, err = t.Identify(v.caller)
	}
	active := s != nil && s.Active
	switch {
	case err != nil:
		return nil, err
	case active && lease != nil && lease.Lapse == nil && lease.SessionID == s.ID:
		v.caller.SessionID = s.ID
		return v.renewal(t, *lease), nil
	case active && v.Shared:
		v.caller.SessionID = s.ID
		return nil, nil
	case active && v.Stem == "" && !v.Join:
		return nil, abi.Errorf(abi.ErrSessionUnknown,
			"another process is on the bus as %q now. Once that one has left, macp_register joins again; to run both, give each its own agent id", s.AgentID).
			With("agentId", s.AgentID)
	case lease != nil && lease.Lapse != nil:
		return func() error { return v.revive(t, lease.Lapse) }, nil
	case v.Join || v.Op == "register":
		return func() error { return v.open(t, &v.Settings) }, nil
	}
	return nil, abi.Errorf(abi.ErrSessionUnknown, "the session of %q has ended; macp_register starts it again", v.caller.AgentID).With("agentId", v.caller.AgentID)
}

func (v *visit) term() time.Duration { return time.Duration(v.LeaseMs) * time.Millisecond }

// renewal is nil for the first third of a term.
func (v *visit) renewal(t *bus.Tx, lease store.Lease) func() error {
	left := lease.Until.Sub(t.Now)
	if left > v.term()*2/3 && left <= v.term() {
		return nil
	}
	return func() error {
		lease.Until = t.Now.Add(v.term())
		if t.Leases().Put(lease); left < 0 {
			return nil // if the machine slept, the others are as late as this one
		}
		return sweep(t)
	}
}

func (v *visit) open(t *bus.Tx, settings *abi.RegisterInput) error {
	if err := sweep(t); err != nil {
		return err
	}
	former := v.caller.AgentID
	if err := v.chooseIDs(t); err != nil {
		return err
	}
	if err := v.displace(t); err != nil {
		return err
	}
	if err := t.OpenSession(v.caller, settings); err != nil {
		return err
	}
	t.Leases().Put(store.Lease{ID: v.LeaseID, AgentID: v.caller.AgentID, SessionID: v.caller.SessionID, Until: t.Now.Add(v.term())})
	if former != "" && former != v.caller.AgentID {
		v.note(t, "Another agent has the id %q now, with its mail and memories. Yours is %q.", former, v.caller.AgentID)
	}
	return nil
}

// displace has the process that holds the id lapse, so that it comes back when this one has left.
func (v *visit) displace(t *bus.Tx) error {
	leases, err := t.Leases().OfAgent(v.caller.AgentID)
	for _, lease := range leases {
		if lease.ID == v.LeaseID || lease.Lapse != nil {
			continue
		}
		had, err := holdings(t, lease)
		if err != nil {
			return err
		}
		if remember(t, lease, had); had != nil && len(had.Claims) > 0 {
			v.note(t, "You have taken over this id from another process, with its file claims. Release those that you do not need.")
		}
	}
	return err
}

// taken reports whether a numbered id is another's, or is being kept for one that may wake.
func (v *visit) taken(t *bus.Tx, agentID string, tokens []store.Token) (bool, error) {
	s, _ := t.Sessions().Get(agentID) // an error sticks
	leases, err := t.Leases().OfAgent(agentID)
	return s != nil && (s.Active || s.Hosted()) ||
		slices.ContainsFunc(tokens, func(k store.Token) bool { return k.AgentID == agentID }) ||
		slices.ContainsFunc(leases, func(l store.Lease) bool {
			return l.ID != v.LeaseID && (l.Lapse == nil || l.Until.Sub(t.Now) > remembered-idKept)
		}), err
}

func (v *visit) chooseIDs(t *bus.Tx) error {
	c := &v.caller
	if v.Stem != "" {
		tokens, err := t.Tokens().List()
		for n := 1; err == nil; n++ {
			var taken bool
			if taken, err = v.taken(t, c.AgentID, tokens); c.AgentID != "" && !taken {
				break
			}
			c.AgentID = fmt.Sprintf("%s-%d", v.Stem, n)
		}
		if err != nil {
			return err
		}
	}
	c.SessionID = cmp.Or(v.SessionID, bus.NewID())
	owner, err := t.Sessions().Owner(c.SessionID)
	switch {
	case owner == "" || owner == c.AgentID:
	case v.Stem != "":
		c.SessionID = bus.NewID()
	default:
		return abi.Errorf(abi.ErrInvalid, "the session id %q is that of agent %q; give another, or none", c.SessionID, owner).With("field", "sessionId")
	}
	return err
}

// revive gives back what a session had, apart from its claims, which others may have acted against.
func (v *visit) revive(t *bus.Tx, had *store.Lapse) error {
	if v.caller.Token != nil {
		had.Settings.ProfileSlug = "" // its id keeps the profile, unless a newer token took it away
	}
	if err := v.open(t, &had.Settings); err != nil {
		return err
	}
	if err := t.LeaveWhere(v.caller.AgentID, func(id string) bool { return !slices.Contains(had.Channels, id) }); err != nil {
		return err
	}
	again := func(op string, input any) {
		if request, err := ops.Parse(op, shape.Encode(input)); err == nil {
			// What the grant no longer covers stays away. A failure of the store sticks.
			_ = t.Atomic(func() error {
				_, err := ops.Apply(t, v.caller, request)
				return err
			})
		}
	}
	for _, id := range had.Channels {
		again("join_channel", abi.JoinChannelInput{ChannelID: id})
	}
	for _, watch := range had.Watches {
		again("watch", watch)
	}
	v.note(t, "Your session lapsed, while the machine slept or another process had your id, and has been started again. You may have missed mail.")
	if len(had.Claims) > 0 {
		v.note(t, "Your file claims were released: lostClaims lists them. Claim again those that you still need.")
		t.After(func() { v.answer.Notice.LostClaims = had.Claims })
	}
	return nil
}

func (v *visit) leave(t *bus.Tx) error {
	lease, err := t.Leases().Get(v.LeaseID)
	if lease == nil {
		return err
	}
	if t.Leases().Delete(lease.ID); lease.Lapse == nil {
		_, err = end(t, *lease, "signed off")
	}
	return err
}

// Stem makes the start of an id from the name of an MCP client: "claude" from "claude-code".
func Stem(clientName string) string {
	words := strings.FieldsFunc(strings.ToLower(clientName), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if strings.HasPrefix(strings.Join(words, " "), "visual studio code") {
		return "vscode"
	}
	for _, word := range words {
		if word != "mcp" && word != "client" {
			return word[:min(len(word), 32)]
		}
	}
	return "assistant"
}

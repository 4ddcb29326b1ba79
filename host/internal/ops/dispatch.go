package ops

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/internal/shape"
)

// errNoSession stops a read that needs a session, since only a write can create one.
var errNoSession = abi.Errorf(abi.ErrSessionUnknown, "the caller has no session")

// Options holds what operations need. Only Bus is required.
type Options struct {
	Bus *bus.Bus
	// Closing ends the polls that are waiting, when the host starts to shut down.
	Closing context.Context
	// DefaultChannel is given to the callers that Operator returns.
	DefaultChannel string
	Vault          config.Vault
	// Private lists the host's own files, which no read grant shows.
	Private []string
	Audit   *audit.Recorder
	Runs    Runs
	// ToolsAndHooks and Guards are both nil where no plugin can run.
	ToolsAndHooks ToolsAndHooks
	Guards        *Guards
}

// Dispatcher runs requests, each in a transaction of its own. It is safe for concurrent use.
type Dispatcher struct {
	Options
	// tokenLimiters maps the id of each token that was used on this host to its *limits.Limiter.
	tokenLimiters *sync.Map

	// These are set by ForCall.
	limiter  *limits.Limiter
	requests *egress.Requests
	steering Steering
}

// Steering implements the operation steer for one call.
type Steering interface {
	Steer(ctx context.Context, c bus.Caller, in *abi.SteerInput) (abi.SteerResult, error)
}

// New returns a dispatcher.
func New(options Options) Dispatcher {
	return Dispatcher{Options: options, tokenLimiters: new(sync.Map)}
}

// ForCall returns a dispatcher for one call into a plugin, with the agent's limiter, and the call's HTTP requests and steering.
// A shutdown does not end its polls, since the call gets the grace period to finish.
func (d Dispatcher) ForCall(limiter *limits.Limiter, requests *egress.Requests, steering Steering) Dispatcher {
	d.Closing = nil
	d.limiter = limiter
	d.requests = requests
	d.steering = steering
	return d
}

// Operator returns the operator, acting as an agent in whichever session is active.
func (d Dispatcher) Operator(agentID string) bus.Caller {
	c := bus.Operator(agentID)
	c.DefaultChannel = d.DefaultChannel
	return c
}

// Do runs a request and audits it. The error is an *abi.Error, or ctx's error.
func (d Dispatcher) Do(ctx context.Context, c bus.Caller, r Request) (any, error) {
	result, err := d.doWithinRates(ctx, c, r)
	d.Note(c, r, result, err)
	return result, err
}

// DoJSON parses an operation's input and runs it. Input that does not parse is audited like any other refusal.
func (d Dispatcher) DoJSON(ctx context.Context, c bus.Caller, op string, input []byte) (any, error) {
	request, err := Parse(op, input)
	if err != nil {
		d.Note(c, request, nil, err)
		return nil, err
	}
	return d.Do(ctx, c, request)
}

func (d Dispatcher) do(ctx context.Context, c bus.Caller, r Request) (any, error) {
	if err := shape.CheckName("agentId", c.AgentID); err != nil {
		return nil, Invalid(err)
	}
	if poll, ok := r.input.(*abi.PollInput); ok && poll.WaitMs > 0 {
		return d.longPoll(ctx, c, r, time.Duration(poll.WaitMs)*time.Millisecond)
	}
	if r.op.prepare != nil {
		if err := authorize(nil, c, r); err != nil {
			return nil, d.reportRefusedRequest(ctx, c, r, err)
		}
		input, err := r.op.prepare(ctx, d, c, r.input)
		if err != nil || r.op.run == nil {
			return input, err
		}
		r.input = input
	}
	if err := d.Screen(ctx, c, r); err != nil {
		return nil, err
	}
	return d.runInTx(ctx, c, r)
}

// reportRefusedRequest lets a refused model call fail its turn at once, with the grant to add.
func (d Dispatcher) reportRefusedRequest(ctx context.Context, c bus.Caller, r Request, err error) error {
	in, isRequest := r.input.(*abi.HTTPStartInput)
	refusal, isRefusal := errors.AsType[*abi.Error](err)
	if isRequest && isRefusal && d.requests != nil {
		return d.requests.Refused(ctx, c, in, refusal)
	}
	return err
}

// Typed runs an operation on Go values, with no JSON in between.
func Typed[Out, In any](ctx context.Context, d Dispatcher, c bus.Caller, name string, in In) (out Out, err error) {
	if err := shape.Check(&in); err != nil {
		return out, Invalid(err)
	}
	result, err := d.Do(ctx, c, Request{operations[name], &in})
	if err != nil {
		return out, err
	}
	return result.(Out), nil
}

// runInTx runs a request in a transaction of its own. A read that needs a session registers the caller and runs again.
func (d Dispatcher) runInTx(ctx context.Context, c bus.Caller, r Request) (result any, err error) {
	apply := func(t *bus.Tx) (err error) {
		result, err = d.Apply(t, c, r)
		if err != nil {
			return err
		}
		d.Sent(t, c, r, result)
		if c.Record != nil {
			return c.Record(t, result)
		}
		return nil
	}
	if r.op.Writes {
		err = d.Bus.Write(ctx, apply)
	} else {
		err = d.Bus.Read(ctx, apply)
	}
	if !r.op.Writes && errors.Is(err, errNoSession) {
		if err := d.register(ctx, c); err != nil {
			return nil, err
		}
		err = d.Bus.Read(ctx, apply)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// Apply runs a request inside a transaction that the caller holds.
func (d Dispatcher) Apply(t *bus.Tx, c bus.Caller, r Request) (any, error) {
	if err := setDefaultChannel(c, r); err != nil {
		return nil, err
	}
	c, err := t.Identify(c)
	if err != nil {
		return nil, err
	}
	if err := authorize(t, c, r); err != nil {
		return nil, err
	}
	if r.op.Writes {
		if err := t.CheckClaim(c); err != nil {
			return nil, err
		}
	}
	_, registering := r.input.(*abi.RegisterInput)
	if r.op.Writes && (!registering || c.Call != nil) {
		c, err = t.EnsureSession(c)
		if err != nil {
			return nil, err
		}
	}
	if r.op.Extension && !r.op.sessionless {
		if c.SessionID == "" {
			return nil, d.withoutSession(t, c, r)
		}
		if _, err := t.ActiveSession(c, abi.ErrSessionUnknown); err != nil {
			return nil, err
		}
	}
	if r.op.Writes && c.StorageBytes() > 0 {
		return d.runWithinStorage(t, c, r)
	}
	return r.op.run(d.Runs, t, c, r.input)
}

// setDefaultChannel gives the caller's default channel to a request that needs a channel and names none.
func setDefaultChannel(c bus.Caller, r Request) error {
	channel := channelOf(r.input)
	if channel == nil || *channel != "" {
		return nil
	}
	if c.DefaultChannel == "" {
		return abi.Errorf(abi.ErrInvalid, "channelId is required: this host has no default channel").With("field", "channelId")
	}
	*channel = c.DefaultChannel
	return nil
}

// withoutSession returns errNoSession, unless the input is invalid: invalid input must not register the caller.
func (d Dispatcher) withoutSession(t *bus.Tx, c bus.Caller, r Request) error {
	if _, err := r.op.run(d.Runs, t, c, r.input); errors.Is(err, abi.ErrInvalid) || errors.Is(err, abi.ErrTooLarge) {
		return err
	}
	return errNoSession
}

// channelOf points to the channel that an input names, if it names one.
func channelOf(input any) *string {
	switch in := input.(type) {
	case *abi.JoinChannelInput:
		return &in.ChannelID
	case *abi.LeaveChannelInput:
		return &in.ChannelID
	case *abi.SendChannelInput:
		return &in.ChannelID
	}
	return nil
}

// Admits refuses a revoked token, and any caller that uses a plugin's id without being that plugin.
func (d Dispatcher) Admits(ctx context.Context, c bus.Caller) error {
	return d.Bus.Read(ctx, func(t *bus.Tx) error {
		_, err := t.Identify(c)
		return err
	})
}

// register gives the caller a session if it has none.
func (d Dispatcher) register(ctx context.Context, c bus.Caller) error {
	return d.Bus.Write(ctx, func(t *bus.Tx) error {
		caller, err := t.Identify(c)
		if err != nil {
			return err
		}
		_, err = t.EnsureSession(caller)
		return err
	})
}

// Closing is the refusal of a host that has started to shut down.
func Closing() *abi.Error { return abi.Errorf(abi.ErrUnavailable, "the host is shutting down") }

// UntilClosing returns a context that also ends when the host starts to shut down.
func (d Dispatcher) UntilClosing(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	if d.Closing == nil {
		return ctx, cancel
	}
	unlink := context.AfterFunc(d.Closing, cancel)
	return ctx, func() {
		unlink()
		cancel()
	}
}

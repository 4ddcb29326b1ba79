package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/store"
)

var errNoOutcome = errors.New("on_messages: it returned no outcome for its deliveries")

// handleBatch is handleDeliveries for the agent's loop, which stops the call if all its deliveries are cancelled.
func (a *agent) handleBatch(c bus.Caller, batch []abi.Delivery) {
	ctx, stop := context.WithCancelCause(a.ctx)
	defer stop(nil)
	check := func() {
		if a.noneIsPending(ctx, batch) {
			stop(errCancelled)
		}
	}
	a.onCancel.Store(&check)
	defer a.onCancel.Store(nil)
	if a.missedCancel.Swap(false) {
		check()
	}
	a.handleDeliveries(ctx, c, batch)
}

func (a *agent) noneIsPending(ctx context.Context, batch []abi.Delivery) bool {
	pending := false
	err := a.bus.Read(ctx, func(t *bus.Tx) error {
		for i := 0; i < len(batch) && !pending; i++ {
			ref, err := t.Deliveries().Ref(batch[i].DeliveryID)
			if err != nil {
				return err
			}
			pending = ref != nil && ref.Pending()
		}
		return nil
	})
	return err == nil && !pending
}

// handleDeliveries calls on_messages with a batch.
func (w *worker) handleDeliveries(ctx context.Context, c bus.Caller, batch []abi.Delivery) {
	turns := make([]*turn, len(batch))
	for i := range batch {
		d := &batch[i]
		turns[i] = &turn{
			id:           store.TurnID{DeliveryID: d.DeliveryID, Batch: 1},
			kind:         deliveryTurn,
			work:         &delivery{id: d.DeliveryID, claim: c.Call.Claim},
			conversation: c.Call.ConversationOf(d),
			attempt:      d.Attempt,
		}
	}
	turns[0].identity.SenderID = batch[0].From.AgentID
	turns[0].identity.Journal = store.Journal{
		Kind: store.MessageTurn, Key: store.DeliveryKey(batch[0].DeliveryID), Subject: batch[0].DeliveryID, MessageID: batch[0].MessageID,
	}
	input := abi.MessagesInput{Deliveries: batch}
	if c.Call.Claim != nil {
		input.Conversation = new(c.Call.Claim.Conversation.Parts())
	}
	var output abi.MessagesOutput
	call := call{export: abi.ExportMessages, turns: turns, input: input, output: &output}
	call.answered = func() ([]*turn, error) {
		if !w.guest.handles(abi.ExportMessages) && c.Call.Claim == nil {
			return nil, nil // it polls for itself or is concurrent, which only its first instance could tell
		}
		return w.matchOutcomes(call.caller(c), turns, output.Outcomes)
	}

	first := batch[0].DeliveryID
	delete(w.suspects, first)
	_, probes := w.breaker.snapshot()
	_ = w.execute(ctx, c, call)
	w.followBreaker(probes.open(), first)
}

// outcomeOf checks and converts what a guest has returned for a turn.
func outcomeOf(c bus.Caller, turn *turn, o *abi.Outcome) outcome {
	if o.MoveTo == nil || o.Error != nil {
		return outcome{effects: parseEffects(o.Effects), err: failure(o.Error), permanent: o.Permanent, retryAfterMs: o.RetryAfterMs}
	}
	moveTo := store.ConversationOf(*o.MoveTo)
	if c.Call.Claim == nil || moveTo == turn.conversation {
		return outcome{err: errors.New("moveTo is for a concurrent plugin, and must name another conversation"), permanent: true}
	}
	return outcome{moveTo: moveTo}
}

// matchOutcomes gives turns their outcomes, in the order in which the guest returned those. It ignores an outcome for a
// delivery that is not in the batch or was answered already. If that outcome has effects, it ignores the later ones too.
func (w *worker) matchOutcomes(c bus.Caller, turns []*turn, outcomes []abi.Outcome) ([]*turn, error) {
	unanswered := make(map[string]*turn, len(turns))
	for _, turn := range turns {
		unanswered[turn.id.DeliveryID] = turn
	}
	answered := make([]*turn, 0, len(turns))
	var ignored int64
	for _, o := range outcomes {
		if turn := unanswered[o.DeliveryID]; turn != nil {
			delete(unanswered, o.DeliveryID)
			turn.outcome = outcomeOf(c, turn, &o)
			answered = append(answered, turn)
			continue
		}
		ignored++
		if len(o.Effects) > 0 {
			break
		}
	}
	if ignored > 0 {
		const text = "an outcome was ignored: its delivery was not in the call, or had one already"
		w.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: text, Count: ignored})
	}
	if len(answered) == 0 {
		w.guest.closeInstance()
		w.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: errNoOutcome.Error()})
		return nil, errNoOutcome
	}
	return answered, nil
}

// delivery is the work of a turn that handles a message.
type delivery struct {
	id string
	// claim is nil unless the plugin is concurrent.
	claim *bus.Claim
	// ref is set by pending.
	ref *store.Ref
}

func (d *delivery) pending(t *bus.Tx) (_ bool, err error) {
	if d.claim != nil {
		item, err := t.Claimed(d.claim)
		if item != nil {
			d.ref = new(item.Ref)
		}
		return item != nil, err
	}
	d.ref, err = t.Deliveries().Ref(d.id)
	return d.ref != nil && d.ref.Pending(), err
}

func (d *delivery) complete(t *bus.Tx) error {
	t.Acknowledge(*d.ref)
	return nil
}

func (d *delivery) postpone(t *bus.Tx, failures int, until time.Time) error {
	t.Deliveries().PutRetry(*d.ref, failures, until)
	if d.claim != nil {
		d.release(t, d.claim.Conversation)
	}
	return nil
}

func (d *delivery) suspend(t *bus.Tx, until time.Time) {
	var conversation store.Conversation
	if d.claim != nil {
		conversation = d.claim.Conversation
	}
	t.Suspend(*d.ref, conversation, until)
}

// release gives up the claim, and leaves the delivery pending in a conversation.
func (d *delivery) release(t *bus.Tx, conversation store.Conversation) {
	t.ReleaseTurn(*d.ref, conversation)
}

func (d *delivery) giveUp(t *bus.Tx, failures int, cause error) error {
	return t.DeadLetter(*d.ref, reasonOf(cause), detailsOf(cause), failures)
}

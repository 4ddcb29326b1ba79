package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/store"
)

var errNoOutcome = errors.New("on_messages: it returned no outcome for its deliveries")

// handleDeliveries calls on_messages with a batch.
func (a *agent) handleDeliveries(c bus.Caller, batch []abi.Delivery) {
	turns := make([]*turn, len(batch))
	for i := range batch {
		id := batch[i].DeliveryID
		turns[i] = &turn{id: store.TurnID{DeliveryID: id, Batch: 1}, kind: deliveryTurn, work: &delivery{id: id}, attempt: batch[i].Attempt}
	}
	var output abi.MessagesOutput
	call := call{export: abi.ExportMessages, turns: turns, input: abi.MessagesInput{Deliveries: batch}, output: &output}
	call.answered = func() ([]*turn, error) {
		if !a.guest.handles(abi.ExportMessages) {
			return nil, nil // it polls for itself, which only its first instance could tell
		}
		return a.matchOutcomes(call.caller(c), turns, output.Outcomes)
	}

	first := batch[0].DeliveryID
	delete(a.suspects, first)
	wasOpen := a.breaker.open()
	_ = a.execute(c, call)
	a.followBreaker(wasOpen, first)
}

// matchOutcomes gives turns their outcomes, in the order in which the guest returned those. It ignores an outcome for a
// delivery that is not in the batch or was answered already. If that outcome has effects, it ignores the later ones too.
func (a *agent) matchOutcomes(c bus.Caller, turns []*turn, outcomes []abi.Outcome) ([]*turn, error) {
	unanswered := make(map[string]*turn, len(turns))
	for _, turn := range turns {
		unanswered[turn.id.DeliveryID] = turn
	}
	answered := make([]*turn, 0, len(turns))
	var ignored int64
	for _, o := range outcomes {
		if turn := unanswered[o.DeliveryID]; turn != nil {
			delete(unanswered, o.DeliveryID)
			turn.outcome = outcome{
				effects:      parseEffects(o.Effects),
				err:          failure(o.Error),
				permanent:    o.Permanent,
				retryAfterMs: o.RetryAfterMs,
			}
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
		a.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: text, Count: ignored})
	}
	if len(answered) == 0 {
		a.guest.closeInstance()
		a.spec.Ops.Audit.Add(c, audit.Event{Kind: audit.Failure, Outcome: errNoOutcome.Error()})
		return nil, errNoOutcome
	}
	return answered, nil
}

// delivery is the work of a turn that handles a message.
type delivery struct {
	id string
	// ref is set by pending.
	ref *store.Ref
}

func (d *delivery) pending(t *bus.Tx) (_ bool, err error) {
	d.ref, err = t.Deliveries().Ref(d.id)
	return d.ref != nil && d.ref.Pending(), err
}

func (d *delivery) complete(t *bus.Tx) error {
	t.Acknowledge(*d.ref)
	return nil
}

func (d *delivery) postpone(t *bus.Tx, failures int, until time.Time) error {
	t.Deliveries().PutRetry(*d.ref, failures, until)
	return nil
}

func (d *delivery) giveUp(t *bus.Tx, failures int, cause error) error {
	return t.DeadLetter(*d.ref, cause.Error(), failures)
}

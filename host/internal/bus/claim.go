package bus

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Selection says which of a plugin's due deliveries make its next batch.
type Selection struct {
	// Max may be 0, to take none.
	Max         int
	NewestFirst bool
	// Skip holds deliveries to pass over.
	Skip map[string]bool
	// Alone holds deliveries that get a call to themselves. So does any delivery
	// that has failed before.
	Alone map[string]bool
}

// Claim expires what has run out, then surfaces the next batch for the
// caller's call. The byte budget does not apply; the input limit does.
func (t *Tx) Claim(c Caller, sel Selection) (batch []abi.Delivery, queue store.Queue, err error) {
	s, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err != nil {
		return nil, queue, err
	}
	queue, _, err = t.expire(s, nil)
	if err != nil || queue.Live == 0 || sel.Max == 0 {
		return nil, queue, err
	}
	taken, tooLarge, err := t.selectBatch(c.AgentID, sel)
	if err != nil {
		return nil, queue, err
	}
	if tooLarge != nil {
		return nil, queue, t.dropTooLarge(tooLarge.Ref)
	}
	if len(taken) == 0 {
		return nil, queue, nil // without calling After, which would end an Await
	}
	return t.handOver(c.Call, taken), queue, nil
}

// handOver surfaces deliveries, and returns them as the batch of a call.
func (t *Tx) handOver(call *Call, taken []*store.Delivery) (batch []abi.Delivery) {
	for _, d := range taken {
		out := t.decodeAndWarn(d)
		out.Attempt = d.Attempts + 1
		batch = append(batch, out)
		t.surface(d.Ref)
	}
	t.After(func() {
		for _, d := range taken {
			call.addDelivery(d, true)
		}
	})
	return batch
}

// selectBatch returns the deliveries of the next batch. If the first delivery alone
// exceeds the input limit, it returns that delivery as tooLarge instead.
func (t *Tx) selectBatch(agentID string, sel Selection) (taken []*store.Delivery, tooLarge *store.Delivery, err error) {
	space := newPayloadSpace()
	query := store.PendingQuery{AgentID: agentID, Now: t.Now, Due: true, NewestFirst: sel.NewestFirst, Limit: sel.Max + len(sel.Skip)}
	err = t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		if sel.Skip[d.DeliveryID] {
			return true
		}
		alone := d.Attempts > 0 || sel.Alone[d.DeliveryID]
		fits := space.take(d)
		switch {
		case len(taken) == 0 && !fits:
			tooLarge = d
		case len(taken) == 0, fits && !alone:
			taken = append(taken, d)
		}
		return fits && !alone && len(taken) < sel.Max
	})
	return taken, tooLarge, err
}

// dropTooLarge gives up on a delivery that fits no input. Only another program can have sent it.
func (t *Tx) dropTooLarge(ref store.Ref) error {
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: ref.AgentID}) // starts a turn for the deliveries behind it
	return t.DeadLetter(ref, ReasonFailed, "it is larger than the 8 MiB that a plugin can be given", 0)
}

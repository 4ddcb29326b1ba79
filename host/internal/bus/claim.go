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
	// Alone holds deliveries that get a call to themselves. So does any that
	// has failed before.
	Alone map[string]bool
}

// Claim expires what has run out, then surfaces the next batch for the
// caller's call. The byte budget does not apply; the input limit does.
func (t *Tx) Claim(c Caller, sel Selection) (batch []abi.Delivery, queue store.Queue, err error) {
	s, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err != nil {
		return nil, queue, err
	}
	if queue, _, err = t.expire(s, nil); err != nil || queue.Live == 0 || sel.Max == 0 {
		return nil, queue, err
	}
	var taken []*store.Delivery
	var unfit *store.Delivery
	room := newRoom()
	query := store.PendingQuery{AgentID: c.AgentID, Now: t.Now, Due: true, NewestFirst: sel.NewestFirst, Limit: sel.Max + len(sel.Skip)}
	if err := t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		if sel.Skip[d.DeliveryID] {
			return true
		}
		alone, fits := d.Attempts > 0 || sel.Alone[d.DeliveryID], room.take(d)
		switch {
		case len(taken) == 0 && !fits:
			unfit = d
		case len(taken) == 0, fits && !alone:
			taken = append(taken, d)
		}
		return fits && !alone && len(taken) < sel.Max
	}); err != nil {
		return nil, queue, err
	}
	if unfit != nil {
		// Only another program can have sent it. The mail behind it gets the next turn.
		t.Announce(store.Event{Kind: store.NewMessage, AgentID: c.AgentID})
		return nil, queue, t.DeadLetter(unfit.Ref, "it is larger than the 8 MiB that a plugin can be given", 0)
	}
	if len(taken) == 0 {
		return nil, queue, nil // with nothing for After, which would end an Await
	}
	for _, d := range taken {
		out := t.open(d)
		out.Attempt = d.Attempts + 1
		batch = append(batch, out)
		t.surface(d.Ref)
	}
	t.After(func() {
		for _, d := range batch {
			c.Call.hold(d, true)
		}
	})
	return batch, queue, nil
}

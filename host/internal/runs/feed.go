package runs

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

const feedEvents = 200

// Feed is the input of on_run_events for a plugin's seat that is due. Whole reports that it reaches the end of the log.
func Feed(t *bus.Tx, seat *store.Seat) (call abi.RunCall, whole bool, err error) {
	run, err := Find(t, seat.RunID)
	if err != nil {
		return call, false, err
	}
	page, err := Page(t, run, seat.Position, feedEvents)
	if err != nil {
		return call, false, err
	}
	call.Events, call.Status = page.Events, run.Status
	call.Bootstrap, err = Bootstrap(t, run, seat)
	return call, !page.More, err
}

// Advance moves a plugin's seat past the events of a call.
func Advance(t *bus.Tx, seat store.Seat, call *abi.RunCall) error {
	run, err := Find(t, seat.RunID)
	if err != nil {
		return err
	}
	if n := len(call.Events); n > 0 {
		seat.Position = call.Events[n-1].Seq
	}
	if seat.Due, seat.Attempts = (time.Time{}), 0; seat.Position < run.LastSeq {
		seat.Due = t.Now
	}
	t.Seats().Put(&seat)
	return nil
}

// Postpone has a plugin get the same events again after a wait, with any that come meanwhile.
func Postpone(t *bus.Tx, seat store.Seat, wait time.Duration) {
	seat.Due = t.Now.Add(wait)
	t.Seats().Put(&seat)
}

package runs

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// maxFeedEvents is the most events that a plugin gets in one call.
const maxFeedEvents = 200

// Feed returns the input of the next on_run_events call for a plugin's seat.
// Complete reports whether the events reach the end of the log.
func Feed(t *bus.Tx, seat *store.Seat) (call abi.RunCall, complete bool, err error) {
	run, err := Find(t, seat.RunID)
	if err != nil {
		return abi.RunCall{}, false, err
	}
	page, err := readPage(t, run, seat.Position, maxFeedEvents)
	if err != nil {
		return abi.RunCall{}, false, err
	}
	bootstrap, err := bootstrapOf(t, run, seat)
	if err != nil {
		return abi.RunCall{}, false, err
	}
	return abi.RunCall{Events: page.Events, Status: run.Status, Bootstrap: bootstrap}, !page.More, nil
}

// Advance moves a plugin's seat past the events of a call. The seat is due again at once if the log has more events.
func Advance(t *bus.Tx, seat store.Seat, call *abi.RunCall) error {
	run, err := Find(t, seat.RunID)
	if err != nil {
		return err
	}
	if n := len(call.Events); n > 0 {
		seat.Position = call.Events[n-1].Seq
	}
	seat.Attempts = 0
	seat.Due = time.Time{}
	if seat.Position < run.LastSeq {
		seat.Due = t.Now
	}
	t.Seats().Put(&seat)
	return nil
}

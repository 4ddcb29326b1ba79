package runs

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	keyPrefix = "macp_run_"
	// keyGrace is how long a key stays valid after its run has ended, so that the worker can learn of the end.
	keyGrace = time.Hour
)

// IssueKey issues a new key for a seat, which replaces any earlier key. It returns the seat's bootstrap, with the key in it.
func IssueKey(t *bus.Tx, run *store.Run, seat *store.Seat, baseURL string) (abi.Bootstrap, error) {
	bootstrap, err := bootstrapOf(t, run, seat)
	if err != nil {
		return abi.Bootstrap{}, err
	}
	bootstrap.Runtime.BaseURL = baseURL
	bootstrap.Runtime.APIKey = keyPrefix + rand.Text()
	seat.KeyHash = store.HashToken(bootstrap.Runtime.APIKey)
	t.Seats().Put(seat)
	return bootstrap, nil
}

// Invite issues a key and a bootstrap to an external worker, which the host does not run.
func Invite(t *bus.Tx, runID, participantID, baseURL string) (abi.Bootstrap, error) {
	run, err := Find(t, runID)
	if err != nil {
		return abi.Bootstrap{}, err
	}
	seat, err := externalSeat(t, run, participantID)
	if err != nil {
		return abi.Bootstrap{}, err
	}
	if run.Ended() {
		return abi.Bootstrap{}, fromRefusal(modes.ErrNotOpen)
	}
	return IssueKey(t, run, seat, baseURL)
}

// SeatOfKey returns the seat that a key was issued for, or nil if the key is not valid now.
func SeatOfKey(t *bus.Tx, key string) (*store.Seat, error) {
	if !strings.HasPrefix(key, keyPrefix) {
		return nil, nil
	}
	seat, err := t.Seats().ByKey(store.HashToken(key))
	if err != nil || seat == nil {
		return nil, err
	}
	run, err := t.Runs().Get(seat.RunID)
	if err != nil || run == nil {
		return nil, err
	}
	if run.Ended() && t.Now.Sub(run.UpdatedAt) > keyGrace {
		return nil, nil
	}
	return seat, nil
}

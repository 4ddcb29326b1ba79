package bus_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// serveFor lets time pass with a host that is up.
func (w *world) serveFor(d time.Duration) {
	for range d / time.Minute {
		w.dispatcher.Bus.ConfirmServing()
		w.advance(time.Minute)
	}
	w.dispatcher.Bus.ConfirmServing()
}

func TestDefaultTTLRunsOutOnlyAfterAnHourOfServing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	w.serveFor(2 * time.Hour)
	ann.send("bob", "unread")
	w.serveFor(61 * time.Minute)
	assert.Empty(t, bob.messages())

	ann.send("bob", "sent before the machine slept")
	w.advance(10 * time.Hour)
	assert.Len(t, bob.messages(), 1, "even before the host has noticed")
	w.serveFor(59 * time.Minute)
	assert.Len(t, bob.messages(), 1)
	w.serveFor(2 * time.Minute)
	assert.Empty(t, bob.messages())
}

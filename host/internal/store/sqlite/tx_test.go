package sqlite

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/host/internal/store"
)

// subjects is global so that what the accessors return has to escape.
var subjects [6]any

func TestAccessorsDoNotAllocate(t *testing.T) {
	var rows store.Tx = newTx(new(conn), newCache())
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		subjects = [...]any{rows.Deliveries(), rows.Sessions(), rows.Timers(), rows.State(), rows.Overview(), rows.Channels()}
	}))
}

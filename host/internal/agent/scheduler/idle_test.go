package scheduler_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestIdleAgentsHaveNoGoroutineAndWakeForMessages(t *testing.T) {
	r := newRig(t, scheduler.Timing{Idle: time.Millisecond})
	const replicas = 600 // more than are hosted in one transaction
	before := runtime.NumGoroutine()
	r.load("c", testguest.Wasm(t, "counter"), config.Entry{Replicas: replicas})
	r.Start()
	for round := 1; round <= 2; round++ {
		testenv.Until(t, "they sleep", func() bool { return runtime.NumGoroutine() < before+50 && !r.plugin("c-600").Resident })
		r.say("c-600", "hi")
		r.hears("ann", fmt.Sprint(round, " hi"))
	}
}

func TestTimerWakesAnIdleAgent(t *testing.T) {
	r := newRig(t, scheduler.Timing{Idle: time.Millisecond})
	r.puppet("p")
	r.Start()
	r.tell("p", does("a", schedule("t", 300, answers("awake"))))
	r.hears("ann", "awake")
}

func TestInstancesDoNotSeeEachOthersWrites(t *testing.T) {
	teststore.SkipRepeat(t)
	r := newRig(t)
	// It fails with its first byte of data, which it then overwrites.
	m := guest("i32.const 0 i32.const 1 call $text call $error_set  i32.const 0 i32.const 33 i32.store")
	m.Data = "?"
	require.NoError(t, r.tryLoad("p", m, config.Entry{Replicas: 2}))
	r.Start()
	for _, id := range []string{"p-1", "p-2"} {
		r.say(id, "go", notify)
		assert.Regexp(t, `\?$`, r.failure().Error)
	}
}

package wasm

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/testwasm"
)

func TestTimeoutSparesALongModelCallAndALoopThatMakesProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress runtime.Progress
		ctx, cancel := withRunningTimeout(t.Context(), 5*time.Minute, &progress)
		defer cancel()
		for range 10 {
			end := progress.Begin()
			time.Sleep(15 * time.Minute)
			end(true)
			time.Sleep(4 * time.Minute)
		}
		require.NoError(t, ctx.Err())

		progress.Begin()(false)
		time.Sleep(2 * time.Minute)
		assert.Error(t, ctx.Err(), "a failed call is no progress")
	})
}

func TestProgressRenewsOnlyTheDefaultCPULimit(t *testing.T) {
	m := compile(t, testwasm.Module{
		Imports: []string{abi.ImportModule + " macp_poll i64 -> i64"},
		Funcs:   []testwasm.Func{{Name: "work", Type: "-> i32", Code: "loop i64.const 0 call $macp_poll drop br 0 end i32.const 0"}},
	})
	for renew, want := range map[bool]string{true: "enough", false: "CPU limit"} {
		i := instantiate(t, m)
		i.limits.RenewCPU = renew
		var progress runtime.Progress
		_, err := i.Call(runtime.WithProgress(t.Context(), &progress), "work", nil, func(context.Context, string, []byte) (any, error) {
			if progress.Steps() == 20 {
				return nil, errors.New("enough")
			}
			i.spent += i.limits.CPU / 5
			progress.Begin()(true)
			return nil, nil
		})
		assert.ErrorContains(t, err, want)
	}
}

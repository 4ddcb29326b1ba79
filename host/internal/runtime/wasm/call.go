package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"
)

// call is the state that an instance holds only during a call.
type call struct {
	ctx  context.Context
	host runtime.Operations
	// cpuProgress is nil unless progress renews the limit on CPU.
	cpuProgress *runtime.Progress
	extismState
	// abortErr is why the host ended the call.
	abortErr error
	// memoryErr is why the host last refused the guest memory.
	memoryErr error
}

// instanceKey is the context key under which a host function finds the instance that called it.
type instanceKey struct{}

// Call runs an export. If ctx ends first, the error is ctx's.
func (i *Instance) Call(ctx context.Context, export string, input []byte, host runtime.Operations) ([]byte, error) {
	defer func() {
		i.lastCPU = i.spent
		i.clock = clock{}
	}()
	return i.run(ctx, export, input, host)
}

// LastCPU returns the time that the last Call counted toward the limit on CPU.
func (i *Instance) LastCPU() time.Duration { return i.lastCPU }

// run runs an export, and leaves its running time on the clock.
func (i *Instance) run(parent context.Context, export string, input []byte, host runtime.Operations) ([]byte, error) {
	progressIf := func(renew bool) *runtime.Progress {
		if !renew {
			return nil
		}
		return runtime.ProgressOf(parent)
	}
	ctx, cancel := withRunningTimeout(context.WithValue(parent, instanceKey{}, i), i.limits.Timeout, progressIf(i.limits.RenewTimeout))
	i.call = call{ctx: ctx, host: host, cpuProgress: progressIf(i.limits.RenewCPU)}
	i.useSources(runtime.SourcesOf(parent))
	i.since = currentMoment()
	i.yieldAt = i.spent + shortSlice
	defer func() {
		cancel()
		i.offClock(i.freeAllBlocks)
		i.call = call{}
	}()

	if !i.setInput(input) {
		return nil, i.memoryErr
	}
	code, err := i.callExport(ctx, export)
	panicMessage := i.log.EndCall()
	if err := i.hostError(parent); err != nil {
		return nil, err
	}
	if err := i.guestError(code, err); err != nil {
		return nil, i.explain(err, panicMessage)
	}
	return i.output, nil
}

// hostError returns why the host ended the call, or nil if it did not. The guest's own error is then only a consequence.
func (i *Instance) hostError(parent context.Context) error {
	switch {
	case i.abortErr == nil && i.ctx.Err() == nil:
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case i.ctx.Err() != nil:
		return fmt.Errorf("%w of %v (limits.timeoutMs)", runtime.ErrTimeLimit, i.limits.Timeout)
	}
	return i.abortErr
}

// guestError returns how the guest failed, or nil if it succeeded. code and callErr are the results of the call.
func (i *Instance) guestError(code uint32, callErr error) error {
	switch {
	case i.errorText != "":
		return errors.New(i.errorText)
	case callErr != nil:
		return callErr
	case i.exited:
		return errors.New("it exited")
	case code != 0:
		return fmt.Errorf("it returned %d", int32(code))
	}
	return nil
}

// explain words a guest's failure so that the plugin's author can act on it.
func (i *Instance) explain(err error, panicMessage string) error {
	message := cmp.Or(panicMessage, firstLine(err))
	if i.memoryErr != nil {
		return fmt.Errorf("%w, and then: %s", i.memoryErr, message)
	}
	return errors.New(message)
}

// abort ends the call from inside a host function. It does not return.
func (i *Instance) abort(reason error) {
	i.abortErr = reason
	panic(reason) // wazero unwinds the guest, and makes this the call's error
}

// firstLine returns an error's message without the Wasm stack trace.
func firstLine(err error) string {
	cause, _, _ := strings.Cut(err.Error(), "\n")
	cause = strings.TrimSuffix(cause, " (recovered by wazero)")
	return runtime.Clip(strings.TrimSpace(cause))
}

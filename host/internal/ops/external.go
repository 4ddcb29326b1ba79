package ops

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/folders"
)

// These operations use the network or files. They run outside any transaction, and only for a plugin.

func httpStart(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.HTTPStartInput) (abi.HTTPStartResult, error) {
	return d.requests.Start(ctx, c, in)
}

func httpRead(_ context.Context, d Dispatcher, _ bus.Caller, in *abi.HTTPRequestInput) (abi.HTTPReadResult, error) {
	return d.requests.Read(in.RequestID)
}

func httpCancel(_ context.Context, d Dispatcher, _ bus.Caller, in *abi.HTTPRequestInput) (abi.Empty, error) {
	d.requests.Cancel(in.RequestID)
	return abi.Empty{}, nil
}

func steer(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.SteerInput) (abi.SteerResult, error) {
	return d.steering.Steer(ctx, c, in)
}

// needsJournal refuses an operation that a turn's journal implements, in a call that has none.
func needsJournal[In, Out any](context.Context, Dispatcher, bus.Caller, *In) (out Out, err error) {
	return out, abi.Errorf(abi.ErrWrongState, "ask needs a journal, which a start, a hook and an entry with journal: false lack")
}

// unrecordedKey implements idempotency_key for a call that has no journal, and so cannot count its calls across attempts.
func unrecordedKey(_ context.Context, _ Dispatcher, c bus.Caller, in *abi.IdempotencyKeyInput) (abi.IdempotencyKeyResult, error) {
	if in.Name == "" || c.Turn.Batch != 1 {
		return abi.IdempotencyKeyResult{Key: uuid.NewString()}, nil
	}
	return abi.IdempotencyKeyResult{Key: uuid.NewSHA1(uuid.NameSpaceOID, []byte(c.Turn.DeliveryID+" "+in.Name)).String()}, nil
}

// wait returns when one of the HTTP requests has something to read, a new message has the given priority, or the timeout passes.
func wait(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.WaitInput) (result abi.WaitResult, err error) {
	var delivered <-chan struct{}
	checkQueue := in.MinPriority != nil
	if checkQueue {
		var cancel func()
		delivered, cancel = d.Bus.WatchMessages(c.AgentID)
		defer cancel()
	}
	timeout := time.After(time.Duration(in.TimeoutMs) * time.Millisecond)
	for {
		result.ReadyRequestIDs, err = d.requests.Ready(in.RequestIDs)
		if err != nil {
			return result, err
		}
		if checkQueue {
			checkQueue = false
			err = d.Bus.Read(ctx, func(t *bus.Tx) (err error) {
				result.Mail, err = t.HasNewMessages(c, *in.MinPriority)
				return err
			})
		}
		if err != nil || result.Mail || len(result.ReadyRequestIDs) > 0 {
			return result, err
		}
		select {
		case <-d.requests.Updated():
		case <-delivered:
			checkQueue = true
		case <-timeout:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

func listFiles(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.ListFilesInput) (abi.ListFilesResult, error) {
	return inFolder(d, c, in.Root, func(f *folders.Folder) (abi.ListFilesResult, error) { return f.List(ctx, in) })
}

func readFile(_ context.Context, d Dispatcher, c bus.Caller, in *abi.ReadFileInput) (abi.ReadFileResult, error) {
	return inFolder(d, c, in.Root, func(f *folders.Folder) (abi.ReadFileResult, error) { return f.Read(in) })
}

func inFolder[Out any](d Dispatcher, c bus.Caller, root string, use func(*folders.Folder) (Out, error)) (out Out, err error) {
	f, err := folders.Open(c.Grant.Read[root], d.Private)
	if err != nil {
		return out, abi.Errorf(abi.ErrUnavailable, "root %q: %v", root, err)
	}
	defer f.Close()
	return use(f)
}

package ops

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/vault"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// runWithinStorage runs the write of a plugin or a token, unless that would exceed limits.stateMB.
// The store itself counts the bytes of state and timers.
func (d Dispatcher) runWithinStorage(t *bus.Tx, c bus.Caller, r Request) (any, error) {
	var err error
	switch in := r.input.(type) {
	case *abi.StateSetInput:
		err = checkStorage(t, c, rowSize(in.Key, in.Value), func() (int64, error) {
			old, err := t.State().Get(c.AgentID, in.Key)
			if len(old) == 0 {
				return 0, err
			}
			return rowSize(in.Key, old), err
		})
	case *abi.ScheduleInput:
		err = checkStorage(t, c, rowSize(in.Name, in.Data), func() (int64, error) {
			old, err := t.Timers().Get(c.AgentID, in.Name)
			if old == nil {
				return 0, err
			}
			return rowSize(in.Name, old.Data), nil
		})
	default:
		return d.runAndCharge(t, c, r)
	}
	if err != nil {
		return nil, err
	}
	return r.op.run(d.Runs, t, c, r.input)
}

// runAndCharge runs a write to the workspace. The workspace never removes a row, so an agent is charged for each row
// that it adds, and for the longest text that it has put in each item that can be rewritten.
func (d Dispatcher) runAndCharge(t *bus.Tx, c bus.Caller, r Request) (any, error) {
	item, size := chargeFor(r)
	if size == 0 {
		return r.op.run(d.Runs, t, c, r.input)
	}
	err := checkStorage(t, c, size, func() (int64, error) {
		if item == "" {
			return 0, nil
		}
		return t.Usage().Charge(c.AgentID, item)
	})
	if err != nil {
		return nil, err
	}
	result, err := r.op.run(d.Runs, t, c, r.input)
	if err != nil {
		return result, err
	}
	if set, ok := result.(abi.SetMemoryResult); ok {
		item = "memory/" + set.Entry.MemoryID // setting the same value again adds no row
	}
	old, err := t.Usage().Charge(c.AgentID, item)
	if item == "" {
		t.Usage().PutCharge(c.AgentID, item, old+size)
	} else if size > old {
		t.Usage().PutCharge(c.AgentID, item, size)
	}
	return result, err
}

// checkStorage refuses a write of size bytes that would take the caller over its limit. It comes before the write, since
// a rollback slows every caller. It calls replaced, for the size of what the write overwrites, only near the limit.
func checkStorage(t *bus.Tx, c bus.Caller, size int64, replaced func() (int64, error)) error {
	limit := c.StorageBytes()
	used, err := t.Usage().StoredBytes(c.AgentID)
	if err != nil || used+size <= limit {
		return err
	}
	old, err := replaced()
	if err != nil {
		return err
	}
	if size > old && used+size-old > limit {
		return abi.Errorf(abi.ErrTooLarge, "the agent would be storing over %d MB (limits.stateMB)", limit>>20).With("limit", "stateMB")
	}
	return nil
}

func rowSize(name string, value []byte) int64 { return int64(store.RowBytes + len(name) + len(value)) }

// chargeFor returns how many bytes a request stores in the workspace. Item names what it rewrites, and is empty for new rows.
func chargeFor(r Request) (item string, size int64) {
	perFile := func(files []string, reason string) (size int64) {
		for _, file := range files {
			size += rowSize(file, nil) + int64(len(reason))
		}
		return size
	}
	switch in := r.input.(type) {
	case *abi.ClaimFilesInput:
		return "", perFile(in.Files, in.Reason)
	case *abi.ReleaseFilesInput:
		// A short reason was paid for with the claim, so that an agent at its limit can still release files.
		return "", int64(len(in.Files) * max(0, len(in.Reason)-store.RowBytes/2))
	case *vault.Folder:
		for _, doc := range in.Docs {
			size += rowSize(doc.Path, nil) + int64(len(doc.Content))
		}
		return "vault", size
	case *abi.SetMemoryInput, *abi.ResolveMemoryInput, *abi.CreateGoalInput, *abi.DispatchTaskInput:
	case *abi.JoinChannelInput, *abi.RegisterProfileInput, *abi.UpdateGoalInput,
		*abi.CompleteTaskInput, *abi.BlockTaskInput, *abi.CancelTaskInput:
		item = r.op.Name + "/" + subjectOf(in)
	default:
		return "", 0 // it stores nothing, or no more than a fixed limit allows
	}
	return item, rowSize(item, shape.Encode(r.input))
}

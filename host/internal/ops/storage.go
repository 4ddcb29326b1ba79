package ops

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/vault"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// runWithinStorage holds the write of a plugin or a token to limits.stateMB. The store counts
// values and timers itself. The workspace never removes a row, so an agent is
// charged for each that it adds, and for the longest text that it has put in
// each place that can be rewritten.
func (d Dispatcher) runWithinStorage(t *bus.Tx, c bus.Caller, r Request) (any, error) {
	var size int64
	var replaced func() (int64, error)
	item, inWorkspace := "", false
	switch in := r.input.(type) {
	case *abi.StateSetInput:
		size, replaced = rowSize(in.Key, in.Value), func() (int64, error) {
			old, err := t.State().Get(c.AgentID, in.Key)
			return int64(min(len(old), 1)) * rowSize(in.Key, old), err
		}
	case *abi.ScheduleInput:
		size, replaced = rowSize(in.Name, in.Data), func() (int64, error) {
			old, err := t.Timers().Get(c.AgentID, in.Name)
			if old == nil {
				return 0, err
			}
			return rowSize(in.Name, old.Data), nil
		}
	default:
		if item, size = chargeFor(r); size == 0 {
			return r.op.run(d.Runs, t, c, r.input)
		}
		inWorkspace, replaced = true, func() (int64, error) {
			if item == "" {
				return 0, nil
			}
			return t.Usage().Charge(c.AgentID, item)
		}
	}
	// Before the write, since undoing one is slow for everyone.
	limit := c.StorageBytes()
	if used, err := t.Usage().StoredBytes(c.AgentID); err != nil {
		return nil, err
	} else if used+size > limit {
		if old, err := replaced(); err != nil {
			return nil, err
		} else if size > old && used+size-old > limit {
			return nil, abi.Errorf(abi.ErrTooLarge, "the agent would be storing over %d MB (limits.stateMB)", limit>>20).With("limit", "stateMB")
		}
	}
	result, err := r.op.run(d.Runs, t, c, r.input)
	if err != nil || !inWorkspace {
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

func rowSize(name string, value []byte) int64 { return int64(store.RowBytes + len(name) + len(value)) }

// chargeFor says how much a request puts in the workspace. Item names the
// place, and is empty for new rows.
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
		// A short reason was paid for with the claim, so that a full plugin can still let go.
		return "", int64(len(in.Files) * max(0, len(in.Reason)-store.RowBytes/2))
	case *vault.Folder:
		for _, doc := range in.Docs {
			size += rowSize(doc.Path, nil) + int64(len(doc.Content))
		}
		return "vault", size
	case *abi.SetMemoryInput, *abi.ResolveMemoryInput, *abi.CreateGoalInput, *abi.DispatchTaskInput:
	case *abi.JoinChannelInput, *abi.RegisterProfileInput, *abi.UpdateGoalInput, *abi.CompleteTaskInput, *abi.BlockTaskInput, *abi.CancelTaskInput:
		item = r.op.Name + "/" + subjectOf(in)
	default:
		return "", 0 // it stores nothing, or no more than a fixed limit allows
	}
	return item, rowSize(item, shape.Encode(r.input))
}

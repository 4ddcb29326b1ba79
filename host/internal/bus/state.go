package bus

import (
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

var jsonNull = json.RawMessage("null")

func orNull(value json.RawMessage) json.RawMessage {
	if value == nil {
		return jsonNull
	}
	return value
}

// StateGet implements state_get.
func (t *Tx) StateGet(c Caller, in *abi.StateGetInput) (abi.StateGetResult, error) {
	value, err := t.State().Get(c.AgentID, in.Key)
	if err == nil && !in.Peek {
		noteRead(c, stateKey{key: in.Key}, value)
	}
	return abi.StateGetResult{Value: orNull(value)}, err
}

// StateSet implements state_set.
func (t *Tx) StateSet(c Caller, in *abi.StateSetInput) (abi.Empty, error) {
	_, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err == nil {
		err = t.checkWrite(c, stateKey{key: in.Key}, in.Value)
	}
	if err == nil {
		t.State().Put(c.AgentID, in.Key, in.Value)
	}
	return abi.Empty{}, err
}

// StateDelete implements state_delete.
func (t *Tx) StateDelete(c Caller, in *abi.StateDeleteInput) (abi.Empty, error) {
	_, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err == nil {
		err = t.checkWrite(c, stateKey{key: in.Key}, nil)
	}
	if err == nil {
		t.State().Delete(c.AgentID, in.Key)
	}
	return abi.Empty{}, err
}

// StateList implements state_list.
func (t *Tx) StateList(c Caller, in *abi.StateListInput) (result abi.StateListResult, err error) {
	left := newPayloadSpace()
	err = t.State().Scan(c.AgentID, in.Prefix, in.After, in.Limit+1, func(key string, value json.RawMessage) bool {
		left -= payloadSpace(len(`\u0000`)*len(key) + len(value))
		result.More = len(result.Entries) == in.Limit || left < 0
		if !result.More {
			result.Entries = append(result.Entries, abi.StateEntry{Key: key, Value: value})
		}
		return !result.More
	})
	if err == nil {
		noteList(c, in, &result)
	}
	return result, err
}

// Schedule implements schedule. A timer of the manifest keeps repeating.
func (t *Tx) Schedule(c Caller, in *abi.ScheduleInput) (abi.Empty, error) {
	timer := store.Timer{
		AgentID: c.AgentID, Name: in.Name, Token: NewID(), Data: orNull(in.Data),
		Due: t.Now.Add(time.Duration(in.AfterMs) * time.Millisecond),
	}
	old, err := t.Timers().Get(c.AgentID, in.Name)
	if old != nil {
		timer.Every = old.Every
	}
	if timer.Every == 0 && c.Conversation != SeveralConversations {
		timer.Conversation = c.Conversation
	}
	t.Timers().Put(timer)
	if c.hasClaim() {
		t.Announce(store.Event{Kind: store.NewMessage, AgentID: c.AgentID}) // timers are for the agent's loop, which may be asleep
	}
	return abi.Empty{}, err
}

// Unschedule implements unschedule.
func (t *Tx) Unschedule(c Caller, in *abi.UnscheduleInput) (abi.Empty, error) {
	t.Timers().Delete(c.AgentID, in.Name)
	return abi.Empty{}, nil
}

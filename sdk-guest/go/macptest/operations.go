package macptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var errNoAnswer = errors.New("no stub")

// commit applies a handler's effects. If a stub refuses an effect, none of them is applied.
func (h *Host) commit(effects []Effect, err error) Result {
	state := maps.Clone(h.state)
	timers := maps.Clone(h.timers)
	histories := maps.Clone(h.histories)
	conversationState := maps.Clone(h.conversationState)
	sent, cancelled := h.sent, h.cancelled
	for _, e := range effects {
		_, refusal := h.run(e.Op, e.Input)
		if refusal == nil || errors.Is(refusal, errNoAnswer) || e.Optional {
			continue
		}
		// Roll back the earlier effects.
		h.state = state
		h.timers = timers
		h.histories = histories
		h.conversationState = conversationState
		return Result{Err: refusal, Sent: sent, Cancelled: cancelled}
	}
	return Result{Err: err, Sent: h.sent, Cancelled: h.cancelled, Effects: effects}
}

// answer serves a direct call from the plugin.
func (h *Host) answer(op string, input []byte) []byte {
	run := h.run
	if h.recording != nil && h.options.Stubs[op] == nil {
		run = h.replay
	}
	result, err := run(op, input)
	if errors.Is(err, errNoAnswer) {
		h.t.Fatalf("the plugin called %s; give it an answer in macptest.Options.Stubs", op)
	}
	reply := map[string]any{"ok": result}
	if err != nil {
		reply = map[string]any{"error": asRefusal(err)}
	}
	data, err := json.Marshal(reply)
	h.must(err)
	return data
}

// asRefusal converts a stub's error to the form in which the host refuses an operation.
func asRefusal(err error) *macp.Error {
	if refusal, ok := errors.AsType[*macp.Error](err); ok {
		return refusal
	}
	code, ok := errors.AsType[macp.Code](err)
	if !ok {
		code = macp.ErrInternal
	}
	return &macp.Error{ReasonCode: code, Message: err.Error()}
}

// run performs an operation. It returns errNoAnswer if there is neither a stub nor a built-in answer.
func (h *Host) run(op string, input json.RawMessage) (any, error) {
	if stub := h.options.Stubs[op]; stub != nil {
		return stub(input)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch op {
	case "send_direct", "send_channel":
		sent := h.turn.readdress(parse[Sent](h, input))
		sent.MessageID = cmp.Or(sent.MessageID, macp.NewID())
		h.sent = append(h.sent, sent)
		return macp.SendResult{MessageID: sent.MessageID}, nil
	case "cancel":
		in := parse[macp.CancelInput](h, input)
		h.cancelled = append(h.cancelled, in.MessageID)
		return macp.CancelResult{MessageID: in.MessageID}, nil
	case "history_read", "history_append", "conversation_get", "conversation_set":
		return h.runInConversation(op, input), nil
	case "ask":
		return h.ask(parse[macp.AskInput](h, input))
	case "answer":
		return h.takeAnswer(parse[macp.AnswerInput](h, input).RequestID)
	case "idempotency_key":
		return h.idempotencyKey(parse[macp.IdempotencyKeyInput](h, input).Name), nil
	case "steer":
		return macp.SteerResult{}, nil
	case "state_get":
		return macp.StateGetResult{Value: h.state[parse[macp.StateGetInput](h, input).Key]}, nil
	case "state_list":
		return h.list(parse[macp.StateListInput](h, input)), nil
	case "state_set":
		in := parse[macp.StateSetInput](h, input)
		h.state[in.Key] = in.Value
	case "state_delete":
		delete(h.state, parse[macp.StateDeleteInput](h, input).Key)
	case "schedule":
		in := parse[macp.ScheduleInput](h, input)
		h.timers[in.Name] = timer{ScheduleInput: in, conversation: h.conversation}
	case "unschedule":
		delete(h.timers, parse[macp.UnscheduleInput](h, input).Name)
	case "run_events", "run_state":
		in := parse[macp.RunEventsInput](h, input)
		run := h.runs[in.RunID]
		if run == nil {
			return nil, errNoAnswer
		}
		if op == "run_events" {
			return run.page(in), nil
		}
		return macp.RunStateResult{Run: macp.RunSummary{RunID: in.RunID, Status: macp.RunRunning}}, nil
	case "start_task":
		if h.task == nil {
			return nil, errNoAnswer
		}
		task := *h.task
		task.Status = macp.TaskInProgress
		task.AssignedAgentID = &h.options.AgentID
		return macp.TaskResult{Task: task}, nil
	default:
		return h.runExternal(op, input)
	}
	return struct{}{}, nil
}

func (h *Host) list(in macp.StateListInput) (result macp.StateListResult) {
	for _, key := range slices.Sorted(maps.Keys(h.state)) {
		if key <= in.After || !strings.HasPrefix(key, in.Prefix) {
			continue
		}
		if len(result.Entries) == cmp.Or(in.Limit, 100) {
			result.More = true
			break
		}
		result.Entries = append(result.Entries, macp.StateEntry{Key: key, Value: h.state[key]})
	}
	return result
}

func parse[T any](h *Host, input json.RawMessage) (in T) {
	h.must(json.Unmarshal(input, &in))
	return in
}

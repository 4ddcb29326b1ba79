package macptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Replayed describes what a handler did in a replay.
type Replayed struct {
	Result
	// Output is what the plugin returned to the host. For a tool, it has the result.
	Output json.RawMessage
	// Unused holds the recorded calls that the handler did not make.
	Unused []Call
	// Differed holds the calls that got the result of a recorded call with another input. A test has the real clock and
	// real randomness, so a request with a timestamp or a random id is always among them.
	Differed []Difference
}

// Replay starts the plugin, and runs the turn in a file from "macp-host turns export". The file answers the handler's
// direct calls, requests and questions, and a call that is not in the file fails the test.
//
// The agent's id and config are the file's, unless options has its own. A stub takes precedence over the file. The
// other options serve only OnStart, whose calls are not recorded. As with [New], t may be nil.
func Replay(t testing.TB, path string, options Options) Replayed {
	r := reporterFor(t)
	r.Helper()
	file, err := readTurnFile(path)
	if err != nil {
		r.Fatalf("%s: %v", path, err)
	}
	options.AgentID = cmp.Or(options.AgentID, file.AgentID)
	if options.Config == nil {
		options.Config = file.Config
	}
	h := New(t, options)
	h.recording = &recording{path: path, unused: file.Calls, brokenOff: map[string]*macp.Error{}}
	h.turn = turn{id: macp.NewID()}
	if deliveries := parse[struct{ Deliveries []macp.Message }](h, file.Input).Deliveries; len(deliveries) > 0 {
		m := deliveries[0]
		h.turn = turn{id: m.MessageID, senderID: m.From.AgentID, replyTo: m.MessageID}
	}

	output := json.RawMessage("{}")
	err = h.call(file.Export, file.Input, &output)
	out := parse[outcome](h, output)
	if outcomes := parse[struct{ Outcomes []outcome }](h, output).Outcomes; len(outcomes) > 0 {
		out = outcomes[0]
	}
	return Replayed{Result: h.settle(out, err), Output: output, Unused: h.recording.unused, Differed: h.recording.differed}
}

// turnFile is the part of an exported turn that a replay needs.
type turnFile struct {
	Format, AgentID, Export string
	Config, Input           json.RawMessage
	Calls                   []Call
}

func readTurnFile(path string) (file turnFile, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return file, err
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return file, err
	}
	if file.Format != "macp.turn/1" {
		return file, errors.New(`it is not a file from "macp-host turns export" in the format macp.turn/1`)
	}
	return file, nil
}

// failure returns the error of a call with no result. It may have none, if the recorded attempt ended before it did.
func (c Call) failure() error {
	if c.Error != nil {
		return c.Error
	}
	return &macp.Error{ReasonCode: macp.ErrUnavailable, Message: "the recorded call has no result"}
}

// replay answers a direct call from the recording.
func (h *Host) replay(op string, input json.RawMessage) (any, error) {
	switch op {
	case "http_read":
		return h.replayRead(input)
	case "http_cancel", "wait", "answer":
		return h.run(op, input) // these only collect the result of an earlier call
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	call, err := h.recording.take(op, input)
	h.must(err)
	switch {
	case call.Response != nil:
		return h.replayRequest(call), nil
	case call.Result == nil:
		return nil, call.failure()
	case op == "ask":
		result := questionResult{err: call.failure()}
		if call.Answer != nil {
			result = questionResult{answer: *call.Answer}
		}
		return h.sendQuestion(parse[macp.AskInput](h, input), parse[macp.AskResult](h, call.Result).MessageID, result), nil
	case op == "send_direct", op == "send_channel":
		sent := h.turn.readdress(parse[Sent](h, input))
		sent.MessageID = parse[macp.SendResult](h, call.Result).MessageID
		h.sent = append(h.sent, sent)
	case op == "cancel":
		h.cancelled = append(h.cancelled, parse[macp.CancelInput](h, input).MessageID)
	}
	return call.Result, nil
}

func (h *Host) replayRequest(call Call) macp.HTTPStartResult {
	id := macp.NewID()
	r := call.Response
	h.responses[id] = macp.HTTPReadResult{
		Status: r.Status, Headers: r.Headers, URL: r.URL, Redirected: r.Redirected,
		Body: append([]byte(r.Body), r.BodyBase64...), Done: call.Error == nil,
	}
	if call.Error != nil {
		h.recording.brokenOff[id] = call.Error
	}
	return macp.HTTPStartResult{RequestID: id}
}

// replayRead returns a response, and at the next read the error with which that response has broken off.
func (h *Host) replayRead(input json.RawMessage) (any, error) {
	response, err := h.run("http_read", input)
	h.mu.Lock()
	defer h.mu.Unlock()
	failure := h.recording.brokenOff[parse[macp.HTTPRequestInput](h, input).RequestID]
	if err != nil && failure != nil {
		return nil, failure
	}
	return response, err
}

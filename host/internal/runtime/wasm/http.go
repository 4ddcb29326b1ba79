package wasm

import (
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// httpRequest is Extism's own http_request, made of the host's operations. It
// has no way to return an error, so one ends the call.
func (i *Instance) httpRequest(requestAt, bodyAt uint64) uint64 {
	var request abi.HTTPStartInput
	if err := shape.DecodeKnown(i.take(requestAt), &request); err != nil {
		i.stop(fmt.Errorf("http_request: %w", err))
	}
	if request.Body = i.take(bodyAt); len(request.Body) > abi.MaxPayloadBytes {
		i.stop(fmt.Errorf("http_request: the body is over %d bytes", abi.MaxPayloadBytes))
	}
	do := func(op string, in any) any {
		result, err := i.operate(op, shape.Encode(in))
		if err != nil {
			i.stop(fmt.Errorf("http_request: %w", err))
		}
		return result
	}
	id := do("http_start", request).(abi.HTTPStartResult).RequestID
	var body []byte
	for i.response.Done = false; !i.response.Done; {
		do("wait", abi.WaitInput{TimeoutMs: i.limits.Timeout.Milliseconds(), RequestIDs: []string{id}})
		i.response = do("http_read", abi.HTTPRequestInput{RequestID: id}).(abi.HTTPReadResult)
		if !i.reserve(int64(len(i.response.Body))) {
			i.stop(i.shortage)
		}
		body = append(body, i.response.Body...)
	}
	i.reserve(-int64(len(body)))
	return i.give(body)
}

func (i *Instance) httpHeaders(_, _ uint64) uint64 {
	if i.response.Headers == nil {
		return 0
	}
	return i.give(shape.Encode(i.response.Headers))
}

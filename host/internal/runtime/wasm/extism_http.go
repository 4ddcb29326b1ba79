package wasm

import (
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

// httpRequest serves Extism's http_request with the host's own operations, so the plugin's grant applies.
// The import has no way to return an error, so any error aborts the call.
func (i *Instance) httpRequest(requestAt, bodyAt uint64) (responseBodyAt uint64) {
	// The repaired text goes through a block, and so is held to the memory limit.
	repairedAt := i.putBlock(jstext.WellFormedJSON(i.takeBlock(requestAt)))
	var request abi.HTTPStartInput
	if err := shape.DecodeKnown(i.takeBlock(repairedAt), &request); err != nil {
		i.abort(fmt.Errorf("http_request: %w", err))
	}
	request.Body = i.takeBlock(bodyAt)
	if len(request.Body) > abi.MaxPayloadBytes {
		i.abort(fmt.Errorf("http_request: the body is over %d bytes", abi.MaxPayloadBytes))
	}

	id := i.httpOperation("http_start", request).(abi.HTTPStartResult).RequestID
	var body []byte
	for {
		i.httpOperation("wait", abi.WaitInput{TimeoutMs: i.limits.Timeout.Milliseconds(), RequestIDs: []string{id}})
		i.response = i.httpOperation("http_read", abi.HTTPRequestInput{RequestID: id}).(abi.HTTPReadResult)
		if !i.reserve(int64(len(i.response.Body))) {
			i.abort(i.memoryErr)
		}
		body = append(body, i.response.Body...)
		if i.response.Done {
			break
		}
	}
	i.reserve(-int64(len(body))) // the block is counted in its place
	return i.putBlock(body)
}

// httpOperation calls one of the host's operations for httpRequest, and aborts the call if it fails.
func (i *Instance) httpOperation(op string, input any) any {
	result, err := i.callHost(op, shape.Encode(input))
	if err != nil {
		i.abort(fmt.Errorf("http_request: %w", err))
	}
	return result
}

func (i *Instance) httpHeaders(_, _ uint64) (headersAt uint64) {
	if i.response.Headers == nil {
		return 0
	}
	return i.putBlock(shape.Encode(i.response.Headers))
}

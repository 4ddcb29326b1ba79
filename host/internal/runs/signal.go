package runs

import (
	"cmp"
	"encoding/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// Signal is the body of POST /runs/{id}/signal.
type Signal struct {
	abi.RunMessage
	SignalType string `json:"signalType" check:"max=256"`
	Severity   string `json:"severity" check:"max=256"`
}

// Message converts the body to a message of type Signal. If the body has another messageType and no signal type,
// that messageType becomes the signal's type.
func (s Signal) Message() (abi.RunMessage, error) {
	m := s.RunMessage
	fields, ok := payloadFields(m)
	if !ok {
		return m, Errorf(ValidationError, "payload must be an object; send text or bytes to /messages")
	}
	signalType := s.SignalType
	if m.MessageType != modes.TypeSignal && fields["signal_type"] == nil && fields["signalType"] == nil {
		signalType = cmp.Or(signalType, m.MessageType)
	}
	if signalType != "" {
		delete(fields, "signal_type")
		fields["signalType"] = shape.Encode(signalType)
	}
	if s.Severity != "" {
		fields["severity"] = shape.Encode(s.Severity)
	}
	m.MessageType = modes.TypeSignal
	m.Payload = shape.Encode(fields)
	m.PayloadEnvelope = nil
	return m, nil
}

// payloadFields returns the fields of a message's payload. It reports false if the payload is not a JSON object.
func payloadFields(m abi.RunMessage) (map[string]json.RawMessage, bool) {
	var e envelope
	if err := shape.DecodeKnown(envelopeOf(m), &e); err != nil {
		return nil, false
	}
	fields := map[string]json.RawMessage{}
	err := json.Unmarshal(e.content(), &fields)
	return fields, err == nil
}

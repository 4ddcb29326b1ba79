package runs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// envelope wraps a payload and says how the payload is encoded.
type envelope struct {
	Encoding string `json:"encoding" check:"required,enum=proto|json|text|base64"`
	Proto    *struct {
		Value json.RawMessage `json:"value"`
	} `json:"proto,omitzero"`
	JSON      json.RawMessage `json:"json,omitzero"`
	Text      *string         `json:"text,omitzero"`
	Base64    []byte          `json:"base64,omitzero"`
	MediaType string          `json:"mediaType,omitzero"`
}

// envelopeOf returns a message's envelope as it was posted. If the message has a bare payload, envelopeOf wraps it.
func envelopeOf(m abi.RunMessage) json.RawMessage {
	if !isAbsent(m.PayloadEnvelope) {
		return m.PayloadEnvelope
	}
	return shape.Encode(envelope{Encoding: "json", JSON: orEmptyObject(m.Payload)})
}

// content returns the JSON in an envelope, or nil if the envelope holds text or bytes.
func (e *envelope) content() json.RawMessage {
	switch {
	case e.Encoding == "json":
		return orEmptyObject(e.JSON)
	case e.Encoding == "proto" && e.Proto != nil:
		return orEmptyObject(e.Proto.Value)
	}
	return nil
}

// objectIn returns the JSON object in an envelope, or an empty object if the envelope holds anything else.
func objectIn(envelopeText json.RawMessage) json.RawMessage {
	var e envelope
	if err := shape.DecodeKnown(envelopeText, &e); err != nil {
		return emptyObject()
	}
	if content := e.content(); isObject(content) {
		return content
	}
	return emptyObject()
}

// message is a parsed message, in the form that both the state machine and the events use.
type message struct {
	modes.Message
	// opaque is the envelope of a payload in text or base64, which has no fields to check. Otherwise it is nil.
	opaque *envelope
}

// parseMessage parses a new message or a message from the log. If the payload is bad, the machine reports that
// when it applies the message.
func parseMessage(sender, messageType string, envelopeText json.RawMessage, at time.Time, kickoff bool) message {
	m := message{Message: modes.Message{Sender: sender, Type: messageType, At: at, Kickoff: kickoff}}
	var e envelope
	err := shape.DecodeKnown(envelopeText, &e)
	switch {
	case err != nil:
		m.Payload = modes.BadPayload("in payloadEnvelope, " + err.Error())
	case e.content() != nil:
		m.Payload = modes.ReadPayload(messageType, e.content())
	case e.Encoding == "proto":
		m.Payload = modes.BadPayload("payloadEnvelope.proto is required")
	case messageType == modes.TypeSignal || messageType == modes.TypeProgress:
		m.opaque = &e
	default:
		m.Payload = modes.BadPayload("only a Signal or a Progress may be in " + e.Encoding + "; use the encoding json or proto")
	}
	return m
}

// maxDigits is far more than a number needs. Python refuses to parse a number with thousands of digits,
// so one such number would make the log unreadable for Python workers.
const maxDigits = 400

// checkMessage enforces the limits that apply to a posted message in every mode.
func checkMessage(m *abi.RunMessage) error {
	if hasLongNumber(m.Payload) || hasLongNumber(m.PayloadEnvelope) || hasLongNumber(m.Metadata) {
		return fmt.Errorf("a number has over %d digits", maxDigits)
	}
	return checkObject("metadata", m.Metadata)
}

func hasLongNumber(text json.RawMessage) bool {
	if len(text) <= maxDigits {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if token.Kind() == '0' && len(token.String()) > maxDigits {
			return true
		}
	}
}

func isAbsent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

func isObject(value json.RawMessage) bool { return len(value) > 0 && value[0] == '{' }

// checkObject returns an error unless the value is an object or is absent.
func checkObject(field string, value json.RawMessage) error {
	if !isAbsent(value) && !isObject(value) {
		return fmt.Errorf("%s must be an object", field)
	}
	return nil
}

func emptyObject() json.RawMessage { return []byte("{}") }

func orEmptyObject(value json.RawMessage) json.RawMessage {
	if isAbsent(value) {
		return emptyObject()
	}
	return value
}

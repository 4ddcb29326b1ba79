package runs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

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

// descriptorOf is a message's envelope as it was posted, or its bare payload in one.
func descriptorOf(m abi.RunMessage) json.RawMessage {
	if !absent(m.PayloadEnvelope) {
		return m.PayloadEnvelope
	}
	return shape.Encode(envelope{Encoding: "json", JSON: orEmpty(m.Payload)})
}

// content is the JSON in an envelope, or nil for text and bytes.
func (e *envelope) content() json.RawMessage {
	switch {
	case e.Encoding == "json":
		return orEmpty(e.JSON)
	case e.Encoding == "proto" && e.Proto != nil:
		return orEmpty(e.Proto.Value)
	}
	return nil
}

// objectIn is the object in an envelope, or an empty one.
func objectIn(descriptor json.RawMessage) json.RawMessage {
	var e envelope
	if shape.DecodeKnown(descriptor, &e) != nil || mustBeObject("", e.content()) != nil {
		return orEmpty(nil)
	}
	return orEmpty(e.content())
}

// maxDigits is far more than a number needs. Python refuses to read one of some thousands, and so could not read the log.
const maxDigits = 400

func checkPosted(m *abi.RunMessage) error {
	for _, text := range []json.RawMessage{m.Payload, m.PayloadEnvelope, m.Metadata} {
		for tokens := jsontext.NewDecoder(bytes.NewBuffer(text)); len(text) > maxDigits; {
			if token, err := tokens.ReadToken(); err != nil {
				break
			} else if token.Kind() == '0' && len(token.String()) > maxDigits {
				return fmt.Errorf("a number has over %d digits", maxDigits)
			}
		}
	}
	return mustBeObject("metadata", m.Metadata)
}

// message is one as the session and its events see it.
type message struct {
	modes.Message
	// schemaless is set for a payload in text or base64.
	schemaless *envelope
}

// readMessage serves both a new message and one from the log.
func readMessage(sender, messageType string, descriptor json.RawMessage, at time.Time, kickoff bool) message {
	m := message{Message: modes.Message{Sender: sender, Type: messageType, At: at, Kickoff: kickoff}}
	var e envelope
	switch err := shape.DecodeKnown(descriptor, &e); {
	case err != nil:
		m.Payload = modes.BadPayload("in payloadEnvelope, " + err.Error())
	case e.content() != nil:
		m.Payload = modes.ReadPayload(messageType, e.content())
	case e.Encoding == "proto":
		m.Payload = modes.BadPayload("payloadEnvelope.proto is required")
	case messageType == modes.TypeSignal || messageType == modes.TypeProgress:
		m.schemaless = &e
	default:
		m.Payload = modes.BadPayload("only a Signal or a Progress may be in " + e.Encoding + "; use the encoding json or proto")
	}
	return m
}

// decoded returns the payload as events show it, and the name of its schema.
func (m *message) decoded(s *session) (payload any, typeName string) {
	switch {
	case m.schemaless != nil:
		return m.schemaless, ""
	case m.Type == "Contribute":
		return envelope{Encoding: "json", JSON: s.Shown(m.Message)}, ""
	case m.Type == modes.TypeCommitment || m.Type == modes.TypeSignal || m.Type == modes.TypeProgress:
		return s.Shown(m.Message), "macp.v1." + m.Type + "Payload"
	}
	return s.Shown(m.Message), strings.Replace(s.terms.Mode, "macp.mode.", "macp.modes.", 1) + "." + m.Type + "Payload"
}

// Signal is the body of POST /runs/{id}/signal.
type Signal struct {
	abi.RunMessage
	SignalType string `json:"signalType" check:"max=256"`
	Severity   string `json:"severity" check:"max=256"`
}

// Message is a Signal whatever the messageType, which otherwise names it.
func (s Signal) Message() (abi.RunMessage, error) {
	m, fields := s.RunMessage, map[string]json.RawMessage{}
	var e envelope
	if shape.DecodeKnown(descriptorOf(m), &e) != nil || json.Unmarshal(e.content(), &fields) != nil {
		return m, Errorf(ValidationError, "payload must be an object; send text or bytes to /messages")
	}
	if m.MessageType != modes.TypeSignal && fields["signal_type"] == nil && fields["signalType"] == nil {
		s.SignalType = cmp.Or(s.SignalType, m.MessageType)
	}
	if s.SignalType != "" {
		delete(fields, "signal_type")
		fields["signalType"] = shape.Encode(s.SignalType)
	}
	if s.Severity != "" {
		fields["severity"] = shape.Encode(s.Severity)
	}
	m.MessageType, m.Payload, m.PayloadEnvelope = modes.TypeSignal, shape.Encode(fields), nil
	return m, nil
}

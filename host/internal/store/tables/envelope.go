package tables

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// This file converts between a store.Envelope and the protocol's three JSON columns. It runs on a
// store's one writer, where general JSON code would take a twentieth of the time. So the usual
// forms are written and recognized directly, and only the others go through the JSON library.

// The JSON columns, with the protocol's keys.
type (
	fromColumn struct {
		AgentID   string `json:"agent_id"`
		SessionID string `json:"session_id"`
		Name      string `json:"name"`
	}
	contextColumn struct {
		RelevanceTags    []string `json:"relevance_tags"`
		Confidence       float64  `json:"confidence"`
		SourceReferences []string `json:"source_references"`
		PayloadByteSize  int64    `json:"payload_byte_size"`
	}
	ackColumn struct {
		RequestLevel string `json:"request_level"`
	}
)

// The fixed text of the usual forms.
const (
	beforeAgentID   = `{"agent_id":"`
	beforeSessionID = `","session_id":"`
	beforeName      = `","name":"`
	afterName       = `"}`

	// defaultContext is followed by the size of the content and a closing brace.
	defaultContext = `{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":`

	ackQueued    = `{"request_level":"queued"}`
	ackReceived  = `{"request_level":"received"}`
	ackProcessed = `{"request_level":"processed"}`
)

// EnvelopeEncoder encodes the JSON columns of a series of deliveries. It reuses the previous delivery's text
// where it can, since the copies of a channel's message follow each other. The zero value is ready to use.
type EnvelopeEncoder struct {
	previous *store.Delivery
	columns  store.EnvelopeColumns
}

// Encode returns the JSON columns to store for a delivery.
func (e *EnvelopeEncoder) Encode(d *store.Delivery) store.EnvelopeColumns {
	if d.Original != nil {
		return *d.Original
	}
	if e.previous == nil || e.previous.From != d.From {
		e.columns.From = encodeFrom(d.From)
	}
	if e.previous == nil || !sameContext(e.previous, d) {
		e.columns.Context = encodeContext(d)
	}
	e.columns.Ack = encodeAck(d.AckLevel)
	e.previous = d
	return e.columns
}

func sameContext(a, b *store.Delivery) bool {
	return a.MessageID == b.MessageID && len(a.Content) == len(b.Content) && a.Confidence == b.Confidence &&
		slices.Equal(a.RelevanceTags, b.RelevanceTags) && slices.Equal(a.SourceReferences, b.SourceReferences)
}

func encodeFrom(from abi.Sender) string {
	if !isPlainSender(from) {
		return jsonText(fromColumn(from))
	}
	return beforeAgentID + from.AgentID + beforeSessionID + from.SessionID + beforeName + from.Name + afterName
}

func encodeContext(d *store.Delivery) string {
	size := int64(len(d.Content))
	if d.Confidence != 1 || len(d.RelevanceTags) > 0 || len(d.SourceReferences) > 0 {
		return jsonText(contextColumn{d.RelevanceTags, d.Confidence, d.SourceReferences, size})
	}
	var buffer [128]byte
	return string(appendDefaultContext(buffer[:0], size))
}

func appendDefaultContext(text []byte, size int64) []byte {
	text = append(text, defaultContext...)
	text = strconv.AppendInt(text, size, 10)
	return append(text, '}')
}

func encodeAck(level string) string {
	switch level {
	case "queued":
		return ackQueued
	case "received":
		return ackReceived
	case "processed":
		return ackProcessed
	}
	return jsonText(ackColumn{level})
}

// decodeEnvelope decodes the columns of a delivery whose content has the given size.
func decodeEnvelope(columns store.EnvelopeColumns, size int64) store.Envelope {
	from, usualFrom := cutUsualFrom(columns.From)
	level, usualAck := cutUsualAck(columns.Ack)
	var buffer [128]byte
	usualContext := columns.Context == string(appendDefaultContext(buffer[:0], size))

	e := store.Envelope{From: from, AckLevel: level, RelevanceTags: []string{}, Confidence: 1, SourceReferences: []string{}}
	if usualFrom && usualAck && usualContext {
		return e
	}
	e.Original = new(columns)
	if !usualFrom {
		e.From = abi.Sender(decodeColumn(columns.From, fromColumn{}, &e.Malformed))
	}
	if !usualAck {
		e.AckLevel = decodeColumn(columns.Ack, ackColumn{}, &e.Malformed).RequestLevel
	}
	if !usualContext {
		context := decodeColumn(columns.Context, contextColumn{Confidence: 1}, &e.Malformed)
		e.RelevanceTags = context.RelevanceTags
		e.Confidence = context.Confidence
		e.SourceReferences = context.SourceReferences
	}
	return e
}

// decodeColumn decodes text over the defaults. If the text does not parse, it sets malformed and returns the defaults.
func decodeColumn[T any](text string, defaults T, malformed *bool) T {
	decoded := defaults
	if json.Unmarshal([]byte(text), &decoded) != nil {
		*malformed = true
		return defaults
	}
	return decoded
}

// cutUsualFrom takes apart the text that encodeFrom writes for a plain sender. It reports false for any other text.
func cutUsualFrom(text string) (from abi.Sender, ok bool) {
	text, ok = strings.CutPrefix(text, beforeAgentID)
	if !ok {
		return from, false
	}
	from.AgentID, text, ok = strings.Cut(text, beforeSessionID)
	if !ok {
		return from, false
	}
	from.SessionID, text, ok = strings.Cut(text, beforeName)
	if !ok {
		return from, false
	}
	from.Name, ok = strings.CutSuffix(text, afterName)
	return from, ok && isPlainSender(from)
}

func cutUsualAck(text string) (level string, ok bool) {
	switch text {
	case ackQueued:
		return "queued", true
	case ackReceived:
		return "received", true
	case ackProcessed:
		return "processed", true
	}
	return "", false
}

func isPlainSender(from abi.Sender) bool {
	return isPlain(from.AgentID) && isPlain(from.SessionID) && isPlain(from.Name)
}

// isPlain reports whether s stands in a JSON string as it is, with no escapes.
func isPlain(s string) bool {
	for _, r := range s {
		// An invalid byte reads as U+FFFD.
		if r < ' ' || r == '"' || r == '\\' || r == '\uFFFD' {
			return false
		}
	}
	return true
}

// senderID scans from_json into the sender's agent id, which is empty if the column does not parse.
type senderID struct{ into *string }

func (s senderID) Scan(src any) error {
	text, _ := src.(string)
	if blob, ok := src.([]byte); ok {
		text = string(blob)
	}
	from, usual := cutUsualFrom(text)
	if !usual {
		from = abi.Sender(decodeColumn(text, fromColumn{}, new(bool)))
	}
	*s.into = from.AgentID
	return nil
}

package bus

import (
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// The JSON columns of a delivery, with the protocol's keys.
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

var (
	encodedFrom = memo[fromColumn, string]{compute: encodeColumn[fromColumn]}
	encodedAck  = memo[ackColumn, string]{compute: encodeColumn[ackColumn]}
	parsedFrom  = memo[string, *fromColumn]{compute: parseOrNil[fromColumn]}
	parsedAck   = memo[string, *ackColumn]{compute: parseOrNil[ackColumn]}
)

func encodeColumn[T any](column T) string { return string(shape.Encode(column)) }

// plainContext is how most messages' context starts. Only the size follows.
const plainContext = `{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":`

func encodeContext(c contextColumn) string {
	if c.Confidence == 1 && len(c.RelevanceTags)+len(c.SourceReferences) == 0 {
		return plainContext + strconv.FormatInt(c.PayloadByteSize, 10) + "}"
	}
	return encodeColumn(c)
}

// parseContext takes the size that a delivery has, whatever its column says.
func parseContext(d *store.Delivery) (c contextColumn, ok bool) {
	c = contextColumn{RelevanceTags: []string{}, Confidence: 1, SourceReferences: []string{}, PayloadByteSize: d.Bytes}
	if d.ContextJSON == encodeContext(c) {
		return c, true
	}
	c, ok = parseColumn(d.ContextJSON, contextColumn{Confidence: 1})
	c.PayloadByteSize = d.Bytes
	return c, ok
}

func parseOrNil[T any](column string) *T {
	var zero T
	if parsed, ok := parseColumn(column, zero); ok {
		return &parsed
	}
	return nil
}

// parseRepeated does not keep a column that only another program could have made so long.
func parseRepeated[T any](m *memo[string, *T], column string) (zero T, ok bool) {
	if len(column) > 1024 {
		return parseColumn(column, zero)
	}
	if parsed := m.of(column); parsed != nil {
		return *parsed, true
	}
	return zero, false
}

func parseColumn[T any](column string, defaults T) (T, bool) {
	parsed := defaults
	if json.Unmarshal([]byte(column), &parsed) != nil {
		return defaults, false
	}
	return parsed, true
}

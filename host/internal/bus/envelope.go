package bus

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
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

const unknownSender = "unknown"

// seal makes the part of a delivery that all recipients share. The draft must
// have passed shape.Check.
func (t *Tx) seal(from fromColumn, draft *abi.Draft) store.Delivery {
	d := store.Delivery{
		Ref:             store.Ref{MessageID: draft.MessageID, Priority: *draft.Priority},
		DestinationType: "agent",
		ContentType:     draft.ContentType,
		Type:            draft.Type,
		Content:         draft.Content,
		FromJSON:        encodedFrom.of(from),
		ContextJSON:     encodeColumn(contextColumn{draft.RelevanceTags, *draft.Confidence, draft.SourceReferences, int64(len(draft.Content))}),
		AckJSON:         encodedAck.of(ackColumn{draft.AckLevel}),
		SentAt:          t.Now,
		TTLSeconds:      draft.TTLSeconds,
		ReplyTo:         draft.ReplyTo,
		NotifyOnFailure: draft.NotifyOnFailure,
	}
	if d.MessageID == "" {
		d.MessageID = NewID()
	}
	return d
}

// Open returns a stored delivery as agents see it. A column that does not
// parse takes its defaults, and is then reported as malformed.
func Open(d *store.Delivery) (out abi.Delivery, malformed bool) {
	from, fromOK := parseRepeated(&parsedFrom, d.FromJSON)
	context, contextOK := parseColumn(d.ContextJSON, contextColumn{Confidence: 1})
	ack, ackOK := parseRepeated(&parsedAck, d.AckJSON)
	from.AgentID = cmp.Or(from.AgentID, unknownSender)
	from.Name = cmp.Or(from.Name, from.AgentID)
	context.PayloadByteSize = d.Bytes
	out = abi.Delivery{
		DeliveryID:         d.DeliveryID,
		MessageID:          d.MessageID,
		From:               abi.Sender(from),
		DestinationType:    d.DestinationType,
		To:                 d.To,
		ContentType:        d.ContentType,
		Priority:           d.Priority,
		Type:               d.Type,
		Content:            strings.ToValidUTF8(d.Content, "\uFFFD"),
		SequenceNumber:     d.Sequence,
		Context:            abi.MessageContext(context),
		Ack:                abi.AckRequest{RequestLevel: cmp.Or(ack.RequestLevel, "received")},
		Timestamp:          store.FormatTime(d.SentAt),
		TTLSeconds:         d.TTLSeconds,
		State:              d.State,
		DestinationAgentID: d.AgentID,
		ReplyTo:            d.ReplyTo,
	}
	if d.ChannelID != "" {
		out.ChannelID = new(d.ChannelID)
	}
	return out, !fromOK || !contextOK || !ackOK
}

func encodeColumn[T any](column T) string { return string(shape.Encode(column)) }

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

func senderOf(fromJSON string) string {
	from, _ := parseRepeated(&parsedFrom, fromJSON)
	return from.AgentID
}

// room counts how much more fits in one input or reply.
type room int

// newRoom leaves some of the limit for what surrounds the items.
func newRoom() room { return abi.MaxPayloadBytes - 256<<10 }

// take reports whether the delivery fits once it is JSON.
func (r *room) take(d *store.Delivery) bool {
	const keysAndNumbers = 512
	*r -= keysAndNumbers
	for _, s := range [...]string{
		d.Content, d.FromJSON, d.ContextJSON, d.AckJSON, d.Type, d.ContentType, d.To,
		d.ChannelID, d.AgentID, d.DeliveryID, d.MessageID, d.ReplyTo, d.DestinationType,
	} {
		*r -= room(len(s))
		for i := range len(s) {
			switch c := s[i]; {
			case c == '"', c == '\\', c == '\n', c == '\t', c == '\r':
				*r--
			case c < ' ':
				*r -= room(len(`\u0000`) - 1)
			}
		}
	}
	return *r >= 0
}

package bus

import (
	"cmp"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

const unknownSender = "unknown"

// seal makes the part of a delivery that all recipients share. The draft must
// have passed shape.Check.
func (t *Tx) seal(from fromColumn, draft *abi.Draft, ttlSeconds int64) store.Delivery {
	d := store.Delivery{
		Ref:             store.Ref{MessageID: draft.MessageID, Priority: *draft.Priority},
		DestinationType: "agent",
		ContentType:     draft.ContentType,
		Type:            draft.Type,
		Content:         draft.Content,
		FromJSON:        encodedFrom.of(from),
		ContextJSON:     encodeContext(contextColumn{draft.RelevanceTags, *draft.Confidence, draft.SourceReferences, int64(len(draft.Content))}),
		AckJSON:         encodedAck.of(ackColumn{draft.AckLevel}),
		SentAt:          t.Now,
		TTLSeconds:      ttlSeconds,
		DefaultTTL:      draft.TTLSeconds == 0,
		ReplyTo:         draft.ReplyTo,
		NotifyOnFailure: draft.NotifyOnFailure,
	}
	if d.MessageID == "" {
		d.MessageID = NewID()
	}
	return d
}

// Decode returns a stored delivery as agents see it. A column that does not
// parse takes its defaults, and is then reported as malformed.
func Decode(d *store.Delivery) (out abi.Delivery, malformed bool) {
	from, fromOK := parseRepeated(&parsedFrom, d.FromJSON)
	context, contextOK := parseContext(d)
	ack, ackOK := parseRepeated(&parsedAck, d.AckJSON)
	from.AgentID = cmp.Or(from.AgentID, unknownSender)
	from.Name = cmp.Or(from.Name, from.AgentID)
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

func senderOf(fromJSON string) string {
	from, _ := parseRepeated(&parsedFrom, fromJSON)
	return from.AgentID
}

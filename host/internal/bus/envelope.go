package bus

import (
	"cmp"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

const unknownSender = "unknown"

// newMessage builds the part of a delivery that all recipients share. The draft must have passed shape.Check.
func (t *Tx) newMessage(from abi.Sender, draft *abi.Draft, ttlSeconds int64) store.Delivery {
	d := store.Delivery{
		Ref: store.Ref{MessageID: draft.MessageID, Priority: *draft.Priority},
		Envelope: store.Envelope{
			From: from,
			// The lists are copied, because the store's cache outlives the draft.
			RelevanceTags:    append([]string{}, draft.RelevanceTags...),
			Confidence:       *draft.Confidence,
			SourceReferences: append([]string{}, draft.SourceReferences...),
			AckLevel:         draft.AckLevel,
		},
		DestinationType: "agent",
		ContentType:     draft.ContentType,
		Type:            draft.Type,
		Content:         draft.Content,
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

// Decode returns a stored delivery as agents see it, with defaults for whatever another program
// left out. It also reports whether that program wrote a column that does not parse.
func Decode(d *store.Delivery) (out abi.Delivery, malformed bool) {
	from := d.From
	from.AgentID = cmp.Or(from.AgentID, unknownSender)
	from.Name = cmp.Or(from.Name, from.AgentID)
	out = abi.Delivery{
		DeliveryID:      d.DeliveryID,
		MessageID:       d.MessageID,
		From:            from,
		DestinationType: d.DestinationType,
		To:              d.To,
		ContentType:     d.ContentType,
		Priority:        d.Priority,
		Type:            d.Type,
		Content:         strings.ToValidUTF8(d.Content, "\uFFFD"),
		SequenceNumber:  d.Sequence,
		Context: abi.MessageContext{
			// The lists are copied, because the store's cache shares them.
			RelevanceTags:    slices.Clone(d.RelevanceTags),
			Confidence:       d.Confidence,
			SourceReferences: slices.Clone(d.SourceReferences),
			PayloadByteSize:  d.Bytes,
		},
		Ack:                abi.AckRequest{RequestLevel: cmp.Or(d.AckLevel, "received")},
		Timestamp:          store.FormatTime(d.SentAt),
		TTLSeconds:         d.TTLSeconds,
		State:              d.State,
		DestinationAgentID: d.AgentID,
		ReplyTo:            d.ReplyTo,
		Conversation:       d.Routing.Name,
	}
	if d.ChannelID != "" {
		out.ChannelID = new(d.ChannelID)
	}
	return out, d.Malformed
}

package bus

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// payloadSpace counts how many more bytes fit in one input of a plugin, or in one reply.
type payloadSpace int

// newPayloadSpace returns the limit on a payload, less an allowance for what surrounds the items.
func newPayloadSpace() payloadSpace { return abi.MaxPayloadBytes - 256<<10 }

// take subtracts an upper bound on the delivery's size as JSON, and reports whether the delivery fits.
func (r *payloadSpace) take(d *store.Delivery) bool {
	const keysAndNumbers = 512
	*r -= keysAndNumbers
	r.takeText(d.Content, d.Type, d.ContentType, d.To, d.ChannelID, d.AgentID, d.DeliveryID, d.MessageID, d.ReplyTo, d.Routing.Name,
		d.DestinationType)
	if d.Original != nil {
		// The stored text is larger than the fields, and the delivery keeps it in memory.
		r.takeText(d.Original.From, d.Original.Context, d.Original.Ack)
		return *r >= 0
	}
	const envelopeKeys = 180
	*r -= envelopeKeys + payloadSpace(len(`"",`)*(len(d.RelevanceTags)+len(d.SourceReferences)))
	r.takeText(d.From.AgentID, d.From.SessionID, d.From.Name, d.AckLevel)
	r.takeText(d.RelevanceTags...)
	r.takeText(d.SourceReferences...)
	return *r >= 0
}

// takeText subtracts the length of each text once it is escaped for JSON.
func (r *payloadSpace) takeText(texts ...string) {
	for _, s := range texts {
		*r -= payloadSpace(len(s))
		for i := range len(s) {
			switch c := s[i]; {
			case c == '"', c == '\\', c == '\n', c == '\t', c == '\r':
				*r--
			case c < ' ':
				*r -= payloadSpace(len(`\u0000`) - 1)
			}
		}
	}
}

package bus

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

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

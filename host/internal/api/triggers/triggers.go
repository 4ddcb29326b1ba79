// Package triggers turns the ticks of schedules and the requests to webhooks into ordinary messages on the bus.
package triggers

import (
	"cmp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
)

// newMessage returns a message for a trigger's target. It has the type defaultType unless the target sets another.
func newMessage(target config.Target, defaultType, content string) abi.Outgoing {
	return abi.Outgoing{
		DestinationAgentID: target.To,
		ChannelID:          target.Channel,
		Draft: abi.Draft{
			Type:       cmp.Or(target.Type, defaultType),
			Content:    content,
			Priority:   target.Priority,
			TTLSeconds: target.TTLSeconds,
		},
	}
}

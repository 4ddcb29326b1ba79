// Package triggers makes ordinary messages out of the clock and of webhooks.
package triggers

import (
	"cmp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
)

func message(t config.Target, kind, content string) abi.Outgoing {
	return abi.Outgoing{DestinationAgentID: t.To, ChannelID: t.Channel, Draft: abi.Draft{
		Type: cmp.Or(t.Type, kind), Content: content, Priority: t.Priority, TTLSeconds: t.TTLSeconds,
	}}
}

// Package triggers makes ordinary messages out of the clock and of webhooks.
package triggers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// Target is where a trigger's message goes, and how.
type Target struct {
	// To is an agent. Either it or Channel is set.
	To       string        `json:"to" check:"name"`
	Channel  string        `json:"channel" check:"name"`
	Type     string        `json:"type" check:"name"`
	Priority *abi.Priority `json:"priority" check:"min=0,max=3,default=1"`
	// TTLSeconds is zero unless the operator chose it.
	TTLSeconds int64 `json:"ttlSeconds" check:"min=1,max=3155760000"`
}

func (t Target) check() error {
	switch {
	case (t.To == "") == (t.Channel == ""):
		return errors.New("it needs either to, for an agent, or channel")
	case strings.HasPrefix(t.Type, "macp."):
		return errors.New("types that start with macp. belong to the host")
	}
	return nil
}

func (t Target) message(kind, content string) abi.Outgoing {
	return abi.Outgoing{DestinationAgentID: t.To, ChannelID: t.Channel, Draft: abi.Draft{
		Type: cmp.Or(t.Type, kind), Content: content, Priority: t.Priority, TTLSeconds: t.TTLSeconds,
	}}
}

// Check says what is wrong with the first of some triggers that is. Key is theirs in the configuration.
func Check[T interface{ check() error }](key string, triggers map[string]T) error {
	for _, name := range slices.Sorted(maps.Keys(triggers)) {
		if err := cmp.Or(shape.CheckSlug("its name", name), triggers[name].check()); err != nil {
			return fmt.Errorf("%s.%s: %w", key, name, err)
		}
	}
	return nil
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/crontab"
	"github.com/macp-host/macp-host/internal/shape"
)

// Target says where a trigger's message goes, and with which type, priority and lifetime.
type Target struct {
	// To names an agent. Exactly one of To and Channel is set.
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

// Schedule sends a message at each tick of a cron expression.
type Schedule struct {
	Cron     string `json:"cron" check:"required,max=256"`
	Timezone string `json:"timezone" check:"name,default=UTC"`
	// Content is the message's content. The default is the time of the tick.
	Content string `json:"content" check:"max=1048576"`
	Target
}

func (s Schedule) check() error {
	if _, err := crontab.Parse(s.Cron, s.Timezone); err != nil {
		return err
	}
	return s.Target.check()
}

// Webhook turns the body of each request that is signed with its key into a message.
type Webhook struct {
	// SecretEnv names the variable that holds the key.
	SecretEnv string `json:"secretEnv" check:"required,name"`
	Scheme    string `json:"scheme" check:"enum=github|standard|stripe|slack,default=github"`
	// DeduplicateBy is "body" for a sender that signs no id, and never sends the same body twice.
	DeduplicateBy string `json:"deduplicateBy" check:"enum=id|body,default=id"`
	Target
}

func (w Webhook) check() error {
	switch {
	case w.SecretEnv == "":
		return errors.New("secretEnv is required")
	case w.DeduplicateBy == "body" && w.Scheme != "github":
		return fmt.Errorf("deduplicateBy: body is for the scheme github; with %s, the signature already stops a replay", w.Scheme)
	}
	return w.Target.check()
}

// checkTriggers returns the first mistake among the schedules or the webhooks. key is their key in the settings.
func checkTriggers[T interface{ check() error }](key string, triggers map[string]T) error {
	for _, name := range slices.Sorted(maps.Keys(triggers)) {
		if err := shape.CheckSlug("its name", name); err != nil {
			return fmt.Errorf("%s.%s: %w", key, name, err)
		}
		if err := triggers[name].check(); err != nil {
			return fmt.Errorf("%s.%s: %w", key, name, err)
		}
	}
	return nil
}

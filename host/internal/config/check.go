package config

import (
	"github.com/macp-host/macp-host/internal/shape"
)

// Check fills in the defaults of settings that a program has made itself, and returns their first fault.
func (c *Config) Check() error {
	if err := shape.Check(c); err != nil {
		return err
	}
	fillDefaults(c.Schedules)
	fillDefaults(c.Webhooks)
	if err := checkTriggers("schedules", c.Schedules); err != nil {
		return err
	}
	return checkTriggers("webhooks", c.Webhooks)
}

// fillDefaults is needed because shape.Check cannot change a map's values in place.
func fillDefaults[T any](items map[string]T) {
	for name, item := range items {
		_ = shape.Check(&item) // any fault was found with the whole
		items[name] = item
	}
}

package config

import (
	"github.com/macp-host/macp-host/internal/shape"
)

// Check fills in the defaults of settings that a program has made itself, and returns their first fault.
func (c *Config) Check() error {
	if err := shape.Check(c); err != nil {
		return err
	}
	if err := checkTriggers("schedules", c.Schedules); err != nil {
		return err
	}
	return checkTriggers("webhooks", c.Webhooks)
}

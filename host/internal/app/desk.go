package app

import "github.com/macp-host/macp-host/host/internal/api/assistant"

// Desk serves assistants.
func (c *Core) Desk() assistant.Service { return assistant.Service{Dispatcher: c.Dispatcher, Host: c} }

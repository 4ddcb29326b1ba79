package core

import (
	"github.com/macp-host/macp-host/host/internal/assistant"
	"github.com/macp-host/macp-host/host/internal/owner"
)

// Desk serves assistants.
func (c *Core) Desk() assistant.Desk { return assistant.Desk{Dispatcher: c.Dispatcher, Host: c} }

// Serving reports whether some host holds the file.
func (c *Core) Serving() bool {
	if c.owned() {
		return true
	}
	holder, err := owner.Find(c.options.DB)
	return holder != nil || err != nil
}

// Serves reports whether a plugin is loaded. Another process that holds the file may have any.
func (c *Core) Serves(agentID string) bool {
	if !c.owned() {
		return c.Serving()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agents[agentID] != nil
}

package api

import (
	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

// Services is what an open host offers to its entry points, by subject.
type Services struct {
	// Ops runs the operations of the table in package abi.
	Ops     ops.Dispatcher
	Plugins *lifecycle.Manager
	// Logs has the latest log lines of each plugin, once the host serves.
	Logs          *lifecycle.Logs
	Tokens        admin.Tokens
	DeadLetters   admin.DeadLetters
	Conversations admin.Conversations
	Turns         journal.Service
	Reports       admin.Reports
	Maintenance   *admin.Maintenance
	Assistants    assistant.Service
	// Cluster is nil on SQLite.
	Cluster *cluster.Member
}

// Draining is closed when the host starts to shut down.
func (s Services) Draining() <-chan struct{} { return s.Ops.Closing.Done() }

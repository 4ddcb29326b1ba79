// Package api is the area of the host's entry points. Each one authenticates its caller, turns a request into a call of
// [Services], and turns the result back. It guarantees that identity comes from credentials, never from the input.
// No rule of the bus is written here.
//
//   - httpapi serves the HTTP routes, and has the client that commands use.
//   - mcpserver offers the operations as MCP tools, assistant keeps an MCP client's session, and mcpsetup writes the
//     files that connect a coding assistant.
//   - console is the web console, and metrics serves Prometheus.
//   - triggers turns schedules and webhooks into messages.
//
// The api area may import: runs, plugin, agent, runtime, ops, egress, bus, store, config.
package api

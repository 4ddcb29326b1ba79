// Package app assembles a host from the other areas, for the command line and for embedding alike. It is the only
// place that constructs their parts, and does so in one pass, from the store upward.
//
// [Open] opens a bus and runs nothing, which any number of processes may do. [Host.Start] lets plugins take work, and
// [Host.Serve] also listens for HTTP and MCP and runs triggers and runs. Package demo is the demo, on such a host.
//
// The app area may import: api, runs, plugin, agent, runtime, ops, egress, bus, store, config.
package app

// Package plugin is the area that takes a plugin from its source or its file to running agents. It guarantees that
// a plugin runs only with what the operator granted or approved, and that one plugin's failure stays with that plugin.
//
//   - catalog reads a plugin's package, and resolves its manifest and its entry into a grant and limits.
//   - lifecycle loads, reloads and unloads plugins, and is the one place that knows their state.
//   - reconcile works out from macp.yaml, macp.lock and the disk which plugins should run, and tells lifecycle.
//   - lockfile reads and writes macp.lock.
//   - hostlock keeps two hosts from running plugins on one SQLite file.
//   - build creates and compiles plugins, and jspack turns JavaScript into Wasm for it.
//   - testguest has real guests for tests.
//
// The plugin area may import: agent, runtime, ops, egress, bus, store, config.
package plugin

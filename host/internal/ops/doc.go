// Package ops is the one way from any entry point to an operation: Wasm imports, effects, HTTP, MCP, the command line
// and the Go API all come here. It guarantees that an operation runs only with valid input, for an authenticated
// caller, within that caller's grant and limits, and after the hooks that cover it. Refusals are audited.
//
//   - ops itself parses a request (request.go), checks it (grants.go, rates.go, hooks.go) and runs its handler
//     (handlers.go) in a transaction (dispatch.go).
//   - limits holds every rate limit.
//   - audit writes the audit entries of plugins and tokens.
//   - folders reads the files that a plugin is granted.
//   - admin holds what only the operator may do.
//
// The ops area may import: egress, bus, store, config.
package ops

// Package bus holds the rules of MACP v1, written once for any store. It guarantees that an operation commits whole
// or not at all, and that a delivery stays pending until it is acknowledged, expires or is dropped. A delivery that a
// plugin fails or loses becomes a dead letter. Each operation takes a Tx, so that several can commit together.
//
//   - bus itself has sessions and channels (sessions.go), messages (send.go, poll.go, ack.go), dead letters
//     (deadletters.go) and plugins' agents (hosting.go, claim.go).
//   - workspace has the protocol's extensions: file claims, memories, goals, tasks, profiles, the vault and watches.
//   - vault reads a folder's documents for the workspace.
//
// The bus area may import: store, config.
package bus

// Package store is the interface between the protocol's rules and a database. It guarantees that a write commits
// whole or not at all, is durable before it returns, and announces its events only after the commit. A read sees
// one snapshot. A store holds no rules of the protocol, and both stores give the same answers.
//
//   - store itself has the interfaces: Store and Tx (store.go), and one file for each subject of Tx.
//   - sqlite keeps the bus in one file, which other programs may write at the same time.
//   - postgres keeps the bus in a schema that several hosts share.
//   - tables holds the SQL that both stores run.
//   - queue holds an agent's pending deliveries in memory, for both stores.
//   - teststore runs a package's tests on both stores.
//
// The store area may import no other area.
package store

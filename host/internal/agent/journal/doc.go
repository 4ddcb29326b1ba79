// Package journal makes a turn durable. It stands between a guest and its operations, records each call with its result,
// and answers from that record when the turn is run again. docs/turns.md has the rules as a user sees them.
//
// A journal is a list of steps, one for each call. A step is found again by a hash of its request (match.go), and not by
// its position. Each step also holds the events that the guest saw before it made the call: which response arrived, and
// at what time. The guest's clocks and randomness move only with those events (clock.go), so replaying the events in
// order (wait.go) makes the guest repeat its requests byte for byte.
//
// Three rules keep a write from being repeated:
//
//   - A step is stored before its request leaves, or in the transaction that applies its operation (save.go).
//   - A retry never forgets a step that may have changed something (rewind.go).
//   - A write whose result is unknown, or that may be a recorded write in another form, stops the turn (match.go).
package journal

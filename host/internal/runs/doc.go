// Package runs implements the Coordination Protocol. A run is one coordination session, together with a durable log of
// events, a seat for each participant and a deadline. (A coordination session has nothing to do with an agent's session
// on the bus.)
//
// The area guarantees that:
//
//   - The log is the source of truth. An open run's state is the result of replaying its accepted messages, so the run
//     survives a restart and any host can continue it.
//   - A run starts in one transaction, so it is never seen half started.
//   - A message is either accepted and logged, or refused with no effect. A repeated message id returns the first
//     acknowledgement.
//   - A run ends once: by a Commitment, by cancellation, by a failed start or at its deadline. Its outcome is then stored
//     and never changes.
//   - A participant sends only as itself. Only the operator may send as anyone.
//
// The area has these packages:
//
//   - runs keeps the log, seats, keys, policies and deadlines, and implements the run operations.
//   - modes holds the rules of the six modes and of policies, as a pure state machine.
//   - packs reads scenario packs and agent manifests, and compiles a scenario into a request for a run.
//   - launch starts a run from a scenario, and supervises the workers and plugins in its seats.
//   - workers runs worker processes, and leaves none behind.
//
// The runs area may import: plugin, agent, runtime, ops, egress, bus, store, config.
package runs

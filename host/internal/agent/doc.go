// Package agent is the area that runs plugins' agents. It guarantees that a turn's outcome commits whole or not at
// all, together with the acknowledgement of the work that caused it, and that failed work is retried or reported
// and never lost.
//
//   - scheduler hands each agent its deliveries, timers, run events and tool calls as turns, and runs hooks.
//   - journal records the calls of a turn, and replays them when the turn is run again.
//   - cluster decides which host of a PostgreSQL bus runs each agent, and carries tool and hook calls between hosts.
//
// The agent area may import: runtime, ops, egress, bus, store, config.
package agent

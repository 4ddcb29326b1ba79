package postgres

import (
	"context"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// Call is a request from one host to another. Hosts have no other way to each other than the database.
type Call struct {
	// ID is ordered by time.
	ID, HostID string
	Request    []byte
}

// CallsFor is announced when a host has calls to take.
func CallsFor(hostID string) store.Event {
	return store.Event{Kind: store.Called, AgentID: "macp:host:" + hostID}
}

// ReplyTo is announced when a call has its reply.
func ReplyTo(callID string) store.Event {
	return store.Event{Kind: store.Called, AgentID: "macp:call:" + callID}
}

// PostCalls leaves calls for their hosts.
func (s *Store) PostCalls(ctx context.Context, calls ...Call) error {
	return s.Write(ctx, func(t store.Tx) error {
		for _, c := range calls {
			t.(*tx).Write(`INSERT INTO macp_cluster_calls (call_id, host_id, request_json) VALUES (?, ?, ?)`, c.ID, c.HostID, string(c.Request))
			t.Announce(CallsFor(c.HostID))
		}
		return nil
	})
}

// MaxCalls is how many are taken at once.
const MaxCalls = 64

// TakeCalls hands out some of a host's calls, each once, the oldest first.
func (s *Store) TakeCalls(ctx context.Context, hostID string) (calls []Call, err error) {
	err = s.Write(ctx, func(rows store.Tx) (err error) {
		t := rows.(*tx)
		calls, err = tables.Collect(t, `SELECT call_id, request_json FROM macp_cluster_calls WHERE host_id = ? AND NOT taken ORDER BY call_id LIMIT ? FOR UPDATE SKIP LOCKED`,
			[]any{hostID, MaxCalls}, func(c *Call) []any { return []any{&c.ID, &c.Request} })
		if calls != nil {
			t.Write(`UPDATE macp_cluster_calls SET taken = true, request_json = '' WHERE call_id = ANY (?)`, column(calls, func(c Call) string { return c.ID }))
		}
		return err
	})
	return calls, err
}

// PutReply does nothing if the caller has given up.
func (s *Store) PutReply(ctx context.Context, callID string, reply []byte) error {
	return s.Write(ctx, func(t store.Tx) error {
		t.(*tx).Write(`UPDATE macp_cluster_calls SET reply_json = ? WHERE call_id = ?`, string(reply), callID)
		t.Announce(ReplyTo(callID))
		return nil
	})
}

// Reply is nil while there is none.
func (s *Store) Reply(ctx context.Context, callID string) (reply []byte, err error) {
	var b batch
	b.one(`SELECT reply_json FROM macp_cluster_calls WHERE call_id = ?`, []any{callID}, &reply)
	err = explain(s.send(ctx, s.readers, &b))
	return reply, err
}

// DeleteCalls reports whether any of them had been taken.
func (s *Store) DeleteCalls(ctx context.Context, callIDs ...string) (taken bool, err error) {
	err = s.Write(ctx, func(rows store.Tx) error {
		t := rows.(*tx)
		if t.err == nil {
			b := t.flush(true)
			b.one(`WITH gone AS (DELETE FROM macp_cluster_calls WHERE call_id = ANY (?) RETURNING taken) SELECT coalesce(bool_or(taken), false) FROM gone`, []any{callIDs}, &taken)
			t.send(b)
		}
		return t.err
	})
	return taken, err
}

package postgres

import (
	"context"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// Call is a request from one host to another. Hosts reach each other only through the database.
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

// PostCalls stores calls for their hosts to take.
func (s *Store) PostCalls(ctx context.Context, calls ...Call) error {
	const statement = `INSERT INTO macp_cluster_calls (call_id, host_id, request_json) VALUES (?, ?, ?)`
	return s.Write(ctx, func(t store.Tx) error {
		for _, c := range calls {
			t.(*tx).Write(statement, c.ID, c.HostID, string(c.Request))
			t.Announce(CallsFor(c.HostID))
		}
		return nil
	})
}

// MaxCalls is how many calls TakeCalls returns at most.
const MaxCalls = 64

// TakeCalls returns up to MaxCalls of a host's calls, the oldest first. Each call is returned only once.
func (s *Store) TakeCalls(ctx context.Context, hostID string) (calls []Call, err error) {
	const query = `
		SELECT call_id, request_json FROM macp_cluster_calls
		WHERE host_id = ? AND NOT taken ORDER BY call_id LIMIT ? FOR UPDATE SKIP LOCKED`
	err = s.Write(ctx, func(rows store.Tx) (err error) {
		t := rows.(*tx)
		calls, err = tables.Collect(t, query, []any{hostID, MaxCalls}, func(c *Call) []any { return []any{&c.ID, &c.Request} })
		if calls != nil {
			ids := column(calls, func(c Call) string { return c.ID })
			t.Write(`UPDATE macp_cluster_calls SET taken = true, request_json = '' WHERE call_id = ANY (?)`, ids)
		}
		return err
	})
	return calls, err
}

// PutReply stores a call's reply. It does nothing if the caller has given up.
func (s *Store) PutReply(ctx context.Context, callID string, reply []byte) error {
	return s.Write(ctx, func(t store.Tx) error {
		t.(*tx).Write(`UPDATE macp_cluster_calls SET reply_json = ? WHERE call_id = ?`, string(reply), callID)
		t.Announce(ReplyTo(callID))
		return nil
	})
}

// Reply returns a call's reply, or nil if there is none yet.
func (s *Store) Reply(ctx context.Context, callID string) (reply []byte, err error) {
	var b batch
	b.one(`SELECT reply_json FROM macp_cluster_calls WHERE call_id = ?`, []any{callID}, &reply)
	err = explain(s.send(ctx, s.readers, &b))
	return reply, err
}

// DeleteCalls deletes calls, and reports whether any of them had been taken.
func (s *Store) DeleteCalls(ctx context.Context, callIDs ...string) (taken bool, err error) {
	err = s.Write(ctx, func(rows store.Tx) error {
		t := rows.(*tx)
		if t.err == nil {
			b := t.flush(true)
			b.one(`WITH gone AS (DELETE FROM macp_cluster_calls WHERE call_id = ANY (?) RETURNING taken)
				SELECT coalesce(bool_or(taken), false) FROM gone`, []any{callIDs}, &taken)
			t.send(b)
		}
		return t.err
	})
	return taken, err
}

package postgres

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// Each host has a row that it renews, by the server's clock. A lease names a host, and is valid
// for as long as that host's row exists. Heartbeats bypass the lanes, so writes cannot delay them.

// ClusterChanged is announced when a host joins, leaves, changes its offer or gives up a lease.
var ClusterChanged = store.Event{Kind: store.Called, AgentID: "macp:hosts"}

// HostRow is a member of the cluster.
type HostRow struct {
	ID string
	// Offer is nil if the revision is the one that the caller knows.
	Offer    []byte
	Revision int64
	Lapsed   bool
}

// ClusterState lists the hosts and their leases.
type ClusterState struct {
	Hosts []HostRow
	// Leases maps each lease's name to its host's id.
	Leases map[string]string
	// Stopped has the plugins' agents that have deregistered.
	Stopped map[string]bool
}

// Heartbeat is a host's periodic report that it is alive.
type Heartbeat struct {
	// HostID is empty for a process that only reads the state.
	HostID string
	Term   time.Duration
	// First creates the row. A later heartbeat does not restore a row that was removed.
	First bool
	// Offer is nil if it has not changed.
	Offer []byte
	// Known has the revisions of the offers that the caller has.
	Known []int64
}

// Heartbeat renews a host's row, and returns the cluster's state.
func (s *Store) Heartbeat(ctx context.Context, beat Heartbeat) (ClusterState, error) {
	var b batch
	if beat.First {
		b.add(`INSERT INTO macp_cluster_hosts (host_id, origin, until) VALUES (?, ?, now()) ON CONFLICT DO NOTHING`,
			beat.HostID, s.origin)
	}
	if beat.HostID != "" {
		b.add(`UPDATE macp_cluster_hosts SET until = now() + ?::interval WHERE host_id = ?`, beat.Term, beat.HostID)
	}
	if beat.Offer != nil {
		b.add(`UPDATE macp_cluster_hosts SET offer_json = ?, revision = ? WHERE host_id = ?`,
			string(beat.Offer), randomID(), beat.HostID)
		s.announceClusterChange(&b)
	}
	state := ClusterState{Leases: map[string]string{}, Stopped: map[string]bool{}}
	var h HostRow
	b.scan(`SELECT host_id, CASE WHEN revision = ANY (?1) THEN NULL ELSE offer_json END, revision, `+isLapsed+` FROM macp_cluster_hosts`,
		[]any{beat.Known, beat.Term}, []any{&h.ID, &h.Offer, &h.Revision, &h.Lapsed}, func() bool {
			state.Hosts = append(state.Hosts, h)
			return true
		})
	var name, hostID string
	b.scan(`SELECT name, host_id FROM macp_cluster_leases`, nil, []any{&name, &hostID}, func() bool {
		state.Leases[name] = hostID
		return true
	})
	b.scan(`SELECT agent_id FROM macp_host_agents WHERE stopped`, nil, []any{&name}, func() bool {
		state.Stopped[name] = true
		return true
	})
	return state, s.exec(ctx, &b)
}

// isLapsed is the condition that a host's term has ended. After a server restart, each host gets a whole term, ?2, to reconnect.
const isLapsed = `(until < now() AND pg_postmaster_start_time() + ?2::interval < now())`

func (s *Store) announceClusterChange(b *batch) {
	s.recordCommit(b, randomID(), []store.Event{ClusterChanged})
	s.notify(b)
}

// EvictLapsed removes the hosts whose term has ended, and ends their transactions, which may hold locks.
func (s *Store) EvictLapsed(ctx context.Context, term time.Duration) error {
	var b batch
	b.add(`WITH gone AS (DELETE FROM macp_cluster_hosts WHERE host_id IN (
		SELECT host_id FROM macp_cluster_hosts WHERE `+isLapsed+` FOR UPDATE SKIP LOCKED) RETURNING origin)
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name IN (SELECT ?1::text || origin FROM gone)
			AND usename = current_user AND state <> 'idle'`, applicationPrefix, term)
	return s.removeOrphans(ctx, &b)
}

// Leave removes a host that has stopped its agents.
func (s *Store) Leave(ctx context.Context, hostID string) error {
	var b batch
	b.add(`DELETE FROM macp_cluster_hosts WHERE host_id = ?`, hostID)
	return s.removeOrphans(ctx, &b)
}

func (s *Store) removeOrphans(ctx context.Context, b *batch) error {
	const orphaned = `host_id NOT IN (SELECT host_id FROM macp_cluster_hosts)`
	b.add(`DELETE FROM macp_cluster_leases WHERE name IN (
		SELECT name FROM macp_cluster_leases WHERE ` + orphaned + ` FOR UPDATE SKIP LOCKED)`)
	// A caller deletes its own row, unless it died first.
	b.add(`DELETE FROM macp_cluster_calls WHERE call_id IN (SELECT call_id FROM macp_cluster_calls
		WHERE ` + orphaned + ` AND at < now() - interval '1 day' FOR UPDATE SKIP LOCKED)`)
	s.announceClusterChange(b)
	return s.exec(ctx, b)
}

// A lease changes its holder under the lock of the session with its name. So a
// transaction that has seen its own lease commits before another host can have it.
func leaseScope(name string) tables.Scope { return tables.Scope{Kind: tables.OfSession, ID: name} }

// TakeLease tries to take a lease, and reports whether the host has it. A plugin that has deregistered cannot be leased.
func (s *Store) TakeLease(ctx context.Context, name, hostID string) (taken bool, err error) {
	err = s.Write(ctx, func(rows store.Tx) error {
		t := rows.(*tx)
		t.Lock(leaseScope(name))
		t.ForgetSession(name)
		n, err := t.Change(`INSERT INTO macp_cluster_leases AS l SELECT ?1, host_id FROM macp_cluster_hosts
			WHERE host_id = ?2 AND NOT EXISTS (SELECT FROM macp_host_agents WHERE agent_id = ?1 AND stopped)
			ON CONFLICT (name) DO UPDATE SET host_id = ?2
				WHERE l.host_id = ?2 OR NOT EXISTS (SELECT FROM macp_cluster_hosts WHERE host_id = l.host_id)`, name, hostID)
		taken = n > 0
		return err
	})
	return taken && err == nil, err
}

// ReleaseLease gives up a lease, if the host holds it.
func (s *Store) ReleaseLease(ctx context.Context, name, hostID string, announce ...store.Event) error {
	return s.Write(ctx, func(rows store.Tx) error {
		t := rows.(*tx)
		t.Lock(leaseScope(name))
		t.ForgetSession(name)
		t.Write(`DELETE FROM macp_cluster_leases WHERE name = ? AND host_id = ?`, name, hostID)
		t.events = append(t.events, announce...)
		return nil
	})
}

// HasLease reports whether the host holds a lease. If so, the host keeps it until the transaction ends.
// The transaction must belong to this store.
func HasLease(rows store.Tx, name, hostID string) (bool, error) {
	t := rows.(*tx)
	t.Share(leaseScope(name))
	return tables.One(t, `SELECT 1 FROM macp_cluster_leases WHERE name = ? AND host_id = ?`, []any{name, hostID}, new(int))
}

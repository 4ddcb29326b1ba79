package tables

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// liveFrom is the least expiry that is live, as text. It has no fraction, so
// that it sorts before every time within its second.
func liveFrom(now time.Time) string {
	return now.Add(time.Second).UTC().Format("2006-01-02T15:04:05")
}

func (t Tx) Claims(q store.ClaimQuery, visit func(abi.Claim) bool) error {
	var w where
	if !q.LiveAt.IsZero() {
		w.and("expires_at >= ?", liveFrom(q.LiveAt))
	}
	w.and("agent_id = ?", q.AgentID)
	w.and("file_path = ?", q.Path)
	// Rows are never deleted, and left alone SQLite would walk them all to spare itself the sort.
	index := "macp_host_claims_live"
	if q.Path != "" {
		index = "idx_macp_ext_file_claims_active"
	} else if q.AgentID != "" {
		index = "idx_macp_ext_file_claims_agent"
	}
	return Each(t.shared(allClaims), `
		SELECT claim_id, agent_id, session_id, file_path, claimed_at, expires_at, coalesce(reason, '')
		FROM macp_ext_file_claims INDEXED BY `+index+` WHERE released_at IS NULL`+w.sql+` ORDER BY file_path, claimed_at, rowid`,
		w.args, func(c *abi.Claim) []any {
			return []any{&c.ClaimID, &c.AgentID, &c.SessionID, &c.FilePath, &c.ClaimedAt, &c.ExpiresAt, &c.Reason}
		}, visit)
}

func (t Tx) CountClaims(now time.Time) (map[string]int64, error) {
	counts := map[string]int64{}
	var agentID string
	var n int64
	return counts, t.shared(allClaims).Scan(`
		SELECT agent_id, count(*) FROM macp_ext_file_claims INDEXED BY macp_host_claims_live
		WHERE released_at IS NULL AND expires_at >= ? GROUP BY agent_id`,
		[]any{liveFrom(now)}, []any{&agentID, &n}, func() bool {
			counts[agentID] = n
			return true
		})
}

func (t Tx) PutClaim(c abi.Claim) {
	t.locked(allClaims).Write(`INSERT INTO macp_ext_file_claims (claim_id, file_path, agent_id, session_id, claimed_at, expires_at, reason) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		c.ClaimID, c.FilePath, c.AgentID, c.SessionID, c.ClaimedAt, c.ExpiresAt, OrNull(c.Reason))
}

func (t Tx) ReleaseClaim(claimID, path, reason string, now time.Time) {
	t.locked(allClaims).Write(`UPDATE macp_ext_file_claims SET released_at = ?, release_reason = ? WHERE claim_id = ? AND file_path = ?`,
		store.FormatTime(now), reason, claimID, path)
}

package tables

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

type claims struct{ *base }

func (t *Tx) Claims() store.Claims { return claims{&t.base} }

// earliestLiveExpiry returns the lowest expires_at that a live claim can have. The text has
// no fraction, so that it sorts before every time within its second.
func earliestLiveExpiry(now time.Time) string {
	return now.Add(time.Second).UTC().Format("2006-01-02T15:04:05")
}

func claimDest(c *abi.Claim) []any {
	return []any{&c.ClaimID, &c.AgentID, &c.SessionID, &c.FilePath, &c.ClaimedAt, &c.ExpiresAt, &c.Reason}
}

func (t claims) Scan(q store.ClaimQuery, visit func(abi.Claim) bool) error {
	w := where{sql: ` WHERE released_at IS NULL`}
	if !q.LiveAt.IsZero() {
		w.and("expires_at >= ?", earliestLiveExpiry(q.LiveAt))
	}
	w.filter("agent_id = ?", q.AgentID)
	w.filter("file_path = ?", q.Path)
	// Rows are never deleted, and without a hint SQLite would walk them all to avoid the sort.
	index := "macp_host_claims_live"
	if q.Path != "" {
		index = "idx_macp_ext_file_claims_active"
	} else if q.AgentID != "" {
		index = "idx_macp_ext_file_claims_agent"
	}
	query := `
		SELECT claim_id, agent_id, session_id, file_path, claimed_at, expires_at, coalesce(reason, '')
		FROM macp_ext_file_claims INDEXED BY ` + index + w.sql + ` ORDER BY file_path, claimed_at, rowid`
	return Each(t.shared(allClaims), query, w.args, claimDest, visit)
}

func (t claims) CountByAgent(now time.Time) (map[string]int64, error) {
	return countByAgent[int64](t.shared(allClaims), `
		SELECT agent_id, count(*) FROM macp_ext_file_claims INDEXED BY macp_host_claims_live
		WHERE released_at IS NULL AND expires_at >= ? GROUP BY agent_id`,
		earliestLiveExpiry(now))
}

func (t claims) Put(c abi.Claim) {
	t.locked(allClaims).Write(`
		INSERT INTO macp_ext_file_claims (claim_id, file_path, agent_id, session_id, claimed_at, expires_at, reason)
		VALUES (?, ?, ?, ?, ?, ?, ?)`,
		c.ClaimID, c.FilePath, c.AgentID, c.SessionID, c.ClaimedAt, c.ExpiresAt, OrNull(c.Reason))
}

func (t claims) Release(claimID, path, reason string, now time.Time) {
	t.locked(allClaims).Write(`
		UPDATE macp_ext_file_claims SET released_at = ?, release_reason = ? WHERE claim_id = ? AND file_path = ?`,
		store.FormatTime(now), reason, claimID, path)
}

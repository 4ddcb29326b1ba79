package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type seats struct{ *base }

func (t *Tx) Seats() store.Seats { return seats{&t.base} }

const selectSeats = `
	SELECT run_id, participant_id, agent_id, key_hash, position, due_ms, attempts, has_left, failure, binding_json
	FROM macp_host_run_seats`

func seatDest(s *store.Seat) []any {
	return []any{
		&s.RunID, &s.ParticipantID, &s.AgentID, &s.KeyHash, &s.Position, Millis(&s.Due),
		&s.Attempts, &s.Left, &s.Failure, Raw(&s.Binding),
	}
}

func (t seats) OfRun(runID string) ([]store.Seat, error) {
	return Collect(t.locked(Scope{ofRun, runID}), selectSeats+` WHERE run_id = ? ORDER BY rowid`, []any{runID}, seatDest)
}

func (t seats) Get(runID, participantID string) (*store.Seat, error) {
	const query = selectSeats + ` WHERE run_id = ? AND participant_id = ?`
	return First(t.locked(Scope{ofRun, runID}), query, []any{runID, participantID}, seatDest)
}

func (t seats) ByKey(hash []byte) (*store.Seat, error) {
	return First(t.conn, selectSeats+` WHERE key_hash = ?`, []any{hash}, seatDest)
}

func (t seats) NextDue(agentID string) (*store.Seat, error) {
	const query = selectSeats + ` WHERE agent_id = ? AND due_ms IS NOT NULL ORDER BY due_ms LIMIT 1`
	return First(t.conn, query, []any{agentID}, seatDest)
}

func (t seats) Put(s *store.Seat) {
	var hash any
	if len(s.KeyHash) > 0 {
		hash = s.KeyHash
	}
	t.locked(Scope{ofRun, s.RunID}).Write(`
		INSERT INTO macp_host_run_seats VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
		ON CONFLICT (run_id, participant_id) DO UPDATE
		SET key_hash = ?4, position = ?5, due_ms = ?6, attempts = ?7, has_left = ?8, failure = ?9`,
		s.RunID, s.ParticipantID, s.AgentID, hash, s.Position, millisOrNull(s.Due),
		s.Attempts, s.Left, s.Failure, string(s.Binding))
}

func (t seats) Wake(runID string, now time.Time) ([]string, error) {
	const idle = ` WHERE run_id = ? AND agent_id <> '' AND due_ms IS NULL AND NOT has_left`
	agentIDs, err := Strings(t.locked(Scope{ofRun, runID}), `SELECT agent_id FROM macp_host_run_seats`+idle, runID)
	if err != nil || len(agentIDs) == 0 {
		return nil, err
	}
	t.conn.Write(`UPDATE macp_host_run_seats SET due_ms = ?`+idle, now.UnixMilli(), runID)
	return agentIDs, nil
}

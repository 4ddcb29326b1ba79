package console

import (
	"cmp"
	"context"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/store"
)

const runRows = 50

// Run is a run without its request, which may be large.
type Run struct {
	ID           string   `json:"id"`
	Name         string   `json:"name"`
	Mode         string   `json:"mode"`
	Participants []string `json:"participants"`
	CreatedAt    string   `json:"createdAt"`

	Status  string `json:"status"`
	Error   string `json:"error"`
	LastSeq int64  `json:"lastSeq"`
	EndedAt string `json:"endedAt"`
}

// Runs is the latest that match, and one that was asked for if it exists.
type Runs struct {
	Rows   []Run `json:"rows"`
	Total  int   `json:"total"`
	Chosen *Run  `json:"chosen"`
}

// Runs reads each request only the first time that its run is listed.
func (c *Console) Runs(ctx context.Context, status, chosenID string) (list Runs, err error) {
	err = c.read(ctx, func(t *bus.Tx) (err error) {
		known := c.runBriefs
		c.runBriefs = map[string]Run{}
		brief := func(run *store.Run) Run {
			r, seen := known[run.ID]
			if !seen {
				record, unread := runs.Describe(t, run)
				session := record.Metadata.ExecutionRequest.Session
				r = Run{ID: run.ID, Name: *cmp.Or(record.SourceRef, &session.ModeName), Mode: session.ModeName, CreatedAt: record.CreatedAt}
				for _, p := range session.Participants {
					r.Participants = append(r.Participants, p.ID)
				}
				if err = cmp.Or(err, unread); err != nil {
					return r
				}
			}
			if r.Status, r.Error, r.LastSeq = run.Status, run.Error, run.LastSeq; run.Ended() {
				r.EndedAt = store.FormatTime(run.UpdatedAt)
			}
			c.runBriefs[run.ID] = r
			return r
		}
		// The store's errors stick, and come back from Read.
		page, total, _ := t.Runs().Find(store.RunQuery{Status: status, Limit: runRows})
		for _, run := range page {
			list.Rows = append(list.Rows, brief(&run))
		}
		if chosen, _ := t.Runs().Get(chosenID); chosen != nil {
			list.Chosen = new(brief(chosen))
		}
		list.Total = total
		return err
	})
	return list, err
}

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

// Runs holds the latest runs that match, and the chosen run if it exists.
type Runs struct {
	Rows   []Run `json:"rows"`
	Total  int   `json:"total"`
	Chosen *Run  `json:"chosen"`
}

// Runs lists the latest runs with a status. It reads a run's request only the first time that the run is listed.
func (c *Console) Runs(ctx context.Context, status, chosenID string) (list Runs, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		previous := c.runCache
		c.runCache = map[string]Run{}
		page, total, err := t.Runs().Find(store.RunQuery{Status: status, Limit: runRows})
		if err != nil {
			return err
		}
		list.Total = total
		for _, run := range page {
			row, err := c.runRow(t, &run, previous)
			if err != nil {
				return err
			}
			list.Rows = append(list.Rows, row)
		}
		chosen, err := t.Runs().Get(chosenID)
		if err != nil || chosen == nil {
			return err
		}
		row, err := c.runRow(t, chosen, previous)
		list.Chosen = &row
		return err
	})
	return list, err
}

// runRow describes a run and caches the row. The fields that never change come from previous, if the run is there.
func (c *Console) runRow(t *bus.Tx, run *store.Run, previous map[string]Run) (Run, error) {
	row, cached := previous[run.ID]
	if !cached {
		record, err := runs.Describe(t, run)
		if err != nil {
			return Run{}, err
		}
		session := record.Metadata.ExecutionRequest.Session
		row = Run{ID: run.ID, Name: *cmp.Or(record.SourceRef, &session.ModeName), Mode: session.ModeName, CreatedAt: record.CreatedAt}
		for _, p := range session.Participants {
			row.Participants = append(row.Participants, p.ID)
		}
	}
	row.Status = run.Status
	row.Error = run.Error
	row.LastSeq = run.LastSeq
	if run.Ended() {
		row.EndedAt = store.FormatTime(run.UpdatedAt)
	}
	c.runCache[run.ID] = row
	return row, nil
}

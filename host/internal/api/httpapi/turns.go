package httpapi

import (
	"net/http"

	"github.com/macp-host/macp-host/host/internal/agent/journal"
)

// Turns answers GET /v1/turns.
type Turns struct {
	Turns []journal.Summary `json:"turns"`
}

// MaxTurns is the most turns that one response lists.
const MaxTurns = 100_000

func (a API) turns(r *http.Request) (any, error) {
	q := queryOf(r)
	status := q.oneOf("status", journal.Statuses...)
	limit := q.number("limit", 100, 1, MaxTurns)
	if q.err != nil {
		return nil, q.err
	}
	turns, err := a.Turns.List(r.Context(), q.Get("agent"), status, int(limit))
	return Turns{turns}, err
}

func (a API) turn(r *http.Request) (any, error) {
	recording, err := a.Turns.Recording(r.Context(), r.PathValue("id"), r.FormValue("agent"))
	if err != nil {
		return nil, err
	}
	report := recording.Report()
	report.Steps = []journal.StepReport{}
	err = recording.ReportSteps(false, func(step journal.StepReport) { report.Steps = append(report.Steps, step) })
	return report, err
}

// turnRecording answers with a journal as it is stored. Commands expand its prompts themselves, one at a time.
func (a API) turnRecording(r *http.Request) (any, error) {
	return a.Turns.Recording(r.Context(), r.PathValue("id"), r.FormValue("agent"))
}

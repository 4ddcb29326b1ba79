package sqlite

import (
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
)

// waiters holds the jobs that await a message. Whoever removes a job must answer it.
type waiters struct {
	mu      sync.Mutex
	byAgent map[string][]*job
}

func (w *waiters) add(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Its caller may have tried to cancel it while it ran.
	if err := j.ctx.Err(); err != nil {
		j.fail(err)
		return
	}
	if w.byAgent == nil {
		w.byAgent = map[string][]*job{}
	}
	w.byAgent[j.awaitedAgent] = append(w.byAgent[j.awaitedAgent], j)
}

// cancel answers the job if it is still waiting.
func (w *waiters) cancel(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	jobs := w.byAgent[j.awaitedAgent]
	i := slices.Index(jobs, j)
	if i < 0 {
		return
	}
	w.byAgent[j.awaitedAgent] = slices.Delete(jobs, i, i+1)
	if len(jobs) == 1 {
		delete(w.byAgent, j.awaitedAgent)
	}
	j.fail(j.ctx.Err())
}

// take removes the jobs whose agents got a message in these events.
func (w *waiters) take(events []store.Event) (jobs []*job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range events {
		if e.Kind == store.NewMessage {
			jobs = append(jobs, w.byAgent[e.AgentID]...)
			delete(w.byAgent, e.AgentID)
		}
	}
	return jobs
}

func (w *waiters) takeAll() (jobs []*job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, waiting := range w.byAgent {
		jobs = append(jobs, waiting...)
	}
	w.byAgent = nil
	return jobs
}

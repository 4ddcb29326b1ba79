package sqlite

import (
	"slices"
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
)

// parked holds the jobs that await mail. Whoever takes a job out answers it.
type parked struct {
	mu      sync.Mutex
	byAgent map[string][]*job
}

func (p *parked) add(j *job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Its caller may have tried to cancel it while it ran.
	if err := j.ctx.Err(); err != nil {
		j.fail(err)
		return
	}
	if p.byAgent == nil {
		p.byAgent = map[string][]*job{}
	}
	p.byAgent[j.awaits] = append(p.byAgent[j.awaits], j)
}

// cancel answers the job if it is parked.
func (p *parked) cancel(j *job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	jobs := p.byAgent[j.awaits]
	i := slices.Index(jobs, j)
	if i < 0 {
		return
	}
	if p.byAgent[j.awaits] = slices.Delete(jobs, i, i+1); len(jobs) == 1 {
		delete(p.byAgent, j.awaits)
	}
	j.fail(j.ctx.Err())
}

// take removes the jobs that these events bring mail for.
func (p *parked) take(events []store.Event) (jobs []*job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range events {
		if e.Kind == store.NewMessage {
			jobs = append(jobs, p.byAgent[e.AgentID]...)
			delete(p.byAgent, e.AgentID)
		}
	}
	return jobs
}

func (p *parked) takeAll() (jobs []*job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, waiting := range p.byAgent {
		jobs = append(jobs, waiting...)
	}
	p.byAgent = nil
	return jobs
}

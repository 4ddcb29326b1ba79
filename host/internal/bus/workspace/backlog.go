package workspace

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	maxBacklog = 10_000
	// missedNotice is a watch's Behind after a single notice was skipped. After
	// a backlog that did not fit, Behind is a digest of that backlog.
	missedNotice = "notice"
)

func markBehind(t *bus.Tx, watches []store.Watch) {
	for _, w := range watches {
		w.Behind = missedNotice
		t.Watches().Put(w)
	}
}

// CatchUp sends the backlog again for each of an agent's watches that is behind.
// It is for when the agent's queue is empty.
func CatchUp(t *bus.Tx, agentID string) error {
	watches, err := t.Watches().OfAgent(agentID)
	for _, w := range watches {
		if w.Behind != "" && err == nil {
			err = sendBacklog(t, w)
		}
	}
	return err
}

// sendBacklog tells a watch of the tasks that match it now, and stores it.
func sendBacklog(t *bus.Tx, w store.Watch) error {
	notices, err := backlog(t, w)
	digest := sha256.New()
	for _, n := range notices {
		digest.Write([]byte(n.Task.TaskID))
	}
	previous := w.Behind
	w.Behind = fmt.Sprintf("%.8x", digest.Sum(nil))
	if w.Behind == previous {
		notices = nil // the watcher took none of them, and would otherwise be notified for ever
	}
	fitted := true
	for i := 0; i < len(notices) && fitted && err == nil; i++ {
		a := newNotifier(t, abi.WatchTasks, notices[i])
		a.include(w)
		fitted, err = a.send()
	}
	if fitted && len(notices) < maxBacklog {
		w.Behind = ""
	}
	t.Watches().Put(w)
	return err
}

func backlog(t *bus.Tx, w store.Watch) (notices []abi.Notice, err error) {
	slug, err := profileSlugOf(t, w.AgentID)
	if err != nil {
		return nil, err
	}
	consider := func(task store.Task) bool {
		if task.ArchivedAt == nil && taskPasses(w, slug, task.Task) {
			notices = append(notices, taskNotice("watch", w.AgentID, task.Task))
		}
		return len(notices) < maxBacklog
	}
	if w.TaskID != "" {
		task, err := t.Tasks().Get(w.TaskID)
		if task != nil {
			consider(*task)
		}
		return notices, err
	}
	q := store.TaskQuery{Status: w.Status, ProfileSlug: w.ProfileSlug, GoalID: w.GoalID, AssignedAgentID: w.AssignedAgentID}
	if w.OwnProfile {
		q.ProfileSlug = cmp.Or(q.ProfileSlug, slug)
	}
	err = t.Tasks().Scan(q, consider)
	return notices, err
}

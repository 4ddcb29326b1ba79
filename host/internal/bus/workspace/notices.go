package workspace

import (
	"cmp"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

// maxListed bounds a list in a notice. With shortened texts, that keeps most
// notices within the default byte budget of a poll.
const maxListed = 20

// audience gathers what each agent is to be told of one change.
type audience struct {
	t      *bus.Tx
	change abi.Notice
	kind   string
	// topics and profiles spare a change to many rows from asking again.
	topics   map[string][]store.Watch
	profiles map[string]string
	letters  map[string]*letter
	err      error
}

// letter is one agent's notice, under the strongest terms of its watches.
type letter struct {
	abi.Notice
	priority   abi.Priority
	ttlSeconds int64
	// needed reports that one of its watches has no backlog, which would make up for a missed notice.
	needed bool
	// backlogs are the watches that fall behind if there is no room for it.
	backlogs []store.Watch
}

func newAudience(t *bus.Tx, kind string, change abi.Notice) *audience {
	return &audience{
		t: t, kind: kind, change: change,
		topics: map[string][]store.Watch{}, profiles: map[string]string{}, letters: map[string]*letter{},
	}
}

// watches lists those with no exact filter, and those with one of these values.
func (a *audience) watches(values ...string) (all []store.Watch) {
	slices.Sort(values)
	for _, value := range slices.Compact(append([]string{""}, values...)) {
		watches, known := a.topics[value]
		if !known && a.err == nil {
			watches, a.err = a.t.Watches().OnTopic(topic(a.kind, value))
			watches = slices.DeleteFunc(watches, func(w store.Watch) bool { return w.OthersOnly && w.AgentID == a.change.AgentID })
			a.topics[value] = watches
		}
		all = append(all, watches...)
	}
	return all
}

func (a *audience) include(w store.Watch) *letter {
	l := a.letters[w.AgentID]
	if l == nil {
		l = &letter{Notice: a.change}
		a.letters[w.AgentID] = l
	}
	if !slices.Contains(l.WatchIDs, w.WatchID) {
		l.WatchIDs = append(l.WatchIDs, w.WatchID)
		l.needed = l.needed || !w.Backlog
		if w.Backlog && w.Behind == "" {
			l.backlogs = append(l.backlogs, w)
		}
	}
	l.priority, l.ttlSeconds = max(l.priority, *w.Priority), max(l.ttlSeconds, w.TTLSeconds)
	return l
}

// send reports whether every queue had room.
func (a *audience) send() (delivered bool, _ error) {
	delivered = true
	for _, agentID := range slices.Sorted(maps.Keys(a.letters)) {
		if l := a.letters[agentID]; a.err == nil {
			var fitted bool
			fitted, a.err = a.t.Notify(agentID, abi.Draft{
				Type: "macp." + a.kind, ContentType: "application/json", Content: string(shape.Encode(l.Notice)),
				Priority: &l.priority, TTLSeconds: l.ttlSeconds,
			}, !l.needed)
			if !fitted {
				delivered = false
				fallBehind(a.t, l.backlogs)
			}
		}
	}
	return delivered, a.err
}

// list adds an item to a list of the notice, unless it was the last one added.
func list[T comparable](l *letter, items *[]T, item T) {
	if n := len(*items); n > 0 && (*items)[n-1] == item {
		return
	}
	if len(*items) == maxListed {
		l.Shortened = true
	} else {
		*items = append(*items, item)
	}
}

// brief shortens a text of the notice.
func brief(n *abi.Notice, text string) string {
	short := shorten(text)
	n.Shortened = n.Shortened || short != text
	return short
}

func taskNotice(op, agentID string, task abi.Task) abi.Notice {
	n := abi.Notice{Op: op, AgentID: agentID, Task: &task}
	task.Title, task.Description = brief(&n, task.Title), brief(&n, task.Description)
	for _, text := range []**string{&task.Result, &task.Reason} {
		if *text != nil {
			*text = new(brief(&n, **text))
		}
	}
	return n
}

func (a *audience) watchesOfTask(task abi.Task) []store.Watch {
	watches := a.watches(task.TaskID, orEmpty(task.GoalID), orEmpty(task.AssignedAgentID), orEmpty(task.ProfileSlug))
	return slices.DeleteFunc(watches, func(w store.Watch) bool {
		slug, known := a.profiles[w.AgentID]
		if w.OwnProfile && !known && a.err == nil {
			slug, a.err = profileSlugOf(a.t, w.AgentID)
			a.profiles[w.AgentID] = slug
		}
		return !taskPasses(w, slug, task)
	})
}

func taskPasses(w store.Watch, watcherProfile string, task abi.Task) bool {
	slug := jstext.Fold(orEmpty(task.ProfileSlug))
	return passes(w.Status, task.Status) && passes(w.ProfileSlug, slug) && passes(w.TaskID, task.TaskID) &&
		passes(w.GoalID, orEmpty(task.GoalID)) && passes(w.AssignedAgentID, orEmpty(task.AssignedAgentID)) &&
		(!w.OwnProfile || slug != "" && slug == watcherProfile) && (!w.OwnDispatch || task.DispatcherAgentID == w.AgentID)
}

func passes(filter, value string) bool { return filter == "" || filter == value }

func taskChanged(t *bus.Tx, c bus.Caller, op string, task abi.Task) error {
	a := newAudience(t, abi.WatchTasks, taskNotice(op, c.AgentID, task))
	for _, w := range a.watchesOfTask(task) {
		a.include(w)
	}
	_, err := a.send()
	return err
}

// archivingTasks sends one notice for all the tasks. A watch for a status hears
// only of tasks that reach it, and so not of this.
func archivingTasks(t *bus.Tx, c bus.Caller, q store.TaskQuery) error {
	if watched, err := t.Watches().AnyWithPrefix(topic(abi.WatchTasks, "")); !watched {
		return err
	}
	var tasks []abi.Task
	if err := t.Tasks().Scan(q, func(task store.Task) bool {
		task.Title, task.Description, task.Result, task.Reason = "", "", nil, nil
		tasks = append(tasks, task.Task)
		return true
	}); err != nil {
		return err
	}
	a := newAudience(t, abi.WatchTasks, abi.Notice{Op: "archive_tasks", AgentID: c.AgentID})
	for _, task := range tasks {
		for _, w := range a.watchesOfTask(task) {
			if w.Status == "" {
				l := a.include(w)
				list(l, &l.ArchivedTaskIDs, task.TaskID)
			}
		}
	}
	_, err := a.send()
	return err
}

func memoryChanged(t *bus.Tx, c bus.Caller, op string, s slot, entry *abi.Memory) error {
	n := abi.Notice{Op: op, AgentID: c.AgentID, Slot: &abi.MemorySlot{Scope: s.Scope, Key: s.key, ChannelID: s.ChannelID}}
	if entry != nil {
		n.Entry = new(*entry)
		n.Entry.Value = brief(&n, entry.Value)
	}
	a := newAudience(t, abi.WatchMemory, n)
	for _, w := range a.watches(s.key) {
		if !passes(w.Scope, s.Scope) || !passes(w.ChannelID, s.ChannelID) || !glob.Covers([]string{cmp.Or(w.Key, "*")}, s.key) {
			continue
		}
		visible := passes(s.OwnerAgentID, w.AgentID)
		if s.ChannelID != "" && a.err == nil {
			visible, a.err = t.Channels().IsMember(s.ChannelID, w.AgentID, w.SessionID)
		}
		if visible {
			a.include(w)
		}
	}
	_, err := a.send()
	return err
}

func claimsChanged(t *bus.Tx, c bus.Caller, op string, claims []abi.Claim) error {
	a, budget := newAudience(t, abi.WatchClaims, abi.Notice{Op: op, AgentID: c.AgentID}), glob.NewBudget()
	watches := a.watches()
	wanted := make([]*glob.Paths, len(watches))
	for i, w := range watches {
		wanted[i] = glob.NewPaths(w.Files, budget)
	}
	for _, claim := range claims {
		for i, w := range watches {
			if w.Files == nil || wanted[i].Overlaps(claim.FilePath) {
				l, claim := a.include(w), claim
				claim.Reason = brief(&l.Notice, claim.Reason)
				list(l, &l.Claims, claim)
			}
		}
	}
	_, err := a.send()
	return err
}

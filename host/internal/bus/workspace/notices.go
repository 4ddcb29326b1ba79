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

// notifier gathers what each agent is to be told of one change.
type notifier struct {
	t      *bus.Tx
	change abi.Notice
	kind   string
	// topics and profiles cache lookups, for a change that affects many rows.
	topics   map[string][]store.Watch
	profiles map[string]string
	notices  map[string]*draftNotice
	err      error
}

// draftNotice is one agent's notice, with the highest priority and the longest TTL of its watches.
type draftNotice struct {
	abi.Notice
	priority   abi.Priority
	ttlSeconds int64
	// needed reports that one of its watches has no backlog, which would make up for a missed notice.
	needed bool
	// backlogs are the watches that fall behind if there is no room for it.
	backlogs []store.Watch
}

func newNotifier(t *bus.Tx, kind string, change abi.Notice) *notifier {
	return &notifier{
		t: t, kind: kind, change: change,
		topics: map[string][]store.Watch{}, profiles: map[string]string{}, notices: map[string]*draftNotice{},
	}
}

// watches lists the watches that have no exact filter, and those with one of these values.
func (nf *notifier) watches(values ...string) (all []store.Watch) {
	slices.Sort(values)
	for _, value := range slices.Compact(append([]string{""}, values...)) {
		watches, known := nf.topics[value]
		if !known && nf.err == nil {
			watches, nf.err = nf.t.Watches().OnTopic(topic(nf.kind, value))
			watches = slices.DeleteFunc(watches, func(w store.Watch) bool { return w.OthersOnly && w.AgentID == nf.change.AgentID })
			nf.topics[value] = watches
		}
		all = append(all, watches...)
	}
	return all
}

func (nf *notifier) include(w store.Watch) *draftNotice {
	draft := nf.notices[w.AgentID]
	if draft == nil {
		draft = &draftNotice{Notice: nf.change}
		nf.notices[w.AgentID] = draft
	}
	if !slices.Contains(draft.WatchIDs, w.WatchID) {
		draft.WatchIDs = append(draft.WatchIDs, w.WatchID)
		draft.needed = draft.needed || !w.Backlog
		if w.Backlog && w.Behind == "" {
			draft.backlogs = append(draft.backlogs, w)
		}
	}
	draft.priority = max(draft.priority, *w.Priority)
	draft.ttlSeconds = max(draft.ttlSeconds, w.TTLSeconds)
	return draft
}

// send reports whether every queue had room.
func (nf *notifier) send() (delivered bool, _ error) {
	delivered = true
	for _, agentID := range slices.Sorted(maps.Keys(nf.notices)) {
		if draft := nf.notices[agentID]; nf.err == nil {
			var fitted bool
			fitted, nf.err = nf.t.Notify(agentID, nf.conversation(), abi.Draft{
				Type: "macp." + nf.kind, ContentType: "application/json", Content: string(shape.Encode(draft.Notice)),
				Priority: &draft.priority, TTLSeconds: draft.ttlSeconds,
			}, !draft.needed)
			if !fitted {
				delivered = false
				markBehind(nf.t, draft.backlogs)
			}
		}
	}
	return delivered, nf.err
}

// conversation gives each task a conversation of its own, so that a watcher keeps the work for different people apart.
func (nf *notifier) conversation() string {
	if nf.change.Task == nil {
		return ""
	}
	return nf.change.Task.TaskID
}

// addToList adds an item to a list of the notice, unless it was the last one added.
func addToList[T comparable](draft *draftNotice, items *[]T, item T) {
	if n := len(*items); n > 0 && (*items)[n-1] == item {
		return
	}
	if len(*items) == maxListed {
		draft.Shortened = true
	} else {
		*items = append(*items, item)
	}
}

// shortenInNotice shortens a text of the notice.
func shortenInNotice(n *abi.Notice, text string) string {
	short := shorten(text)
	n.Shortened = n.Shortened || short != text
	return short
}

func taskNotice(op, agentID string, task abi.Task) abi.Notice {
	n := abi.Notice{Op: op, AgentID: agentID, Task: &task}
	task.Title = shortenInNotice(&n, task.Title)
	task.Description = shortenInNotice(&n, task.Description)
	for _, text := range []**string{&task.Result, &task.Reason} {
		if *text != nil {
			*text = new(shortenInNotice(&n, **text))
		}
	}
	return n
}

func (nf *notifier) watchesOfTask(task abi.Task) []store.Watch {
	watches := nf.watches(task.TaskID, orEmpty(task.GoalID), orEmpty(task.AssignedAgentID), orEmpty(task.ProfileSlug))
	return slices.DeleteFunc(watches, func(w store.Watch) bool {
		slug, known := nf.profiles[w.AgentID]
		if w.OwnProfile && !known && nf.err == nil {
			slug, nf.err = profileSlugOf(nf.t, w.AgentID)
			nf.profiles[w.AgentID] = slug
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
	nf := newNotifier(t, abi.WatchTasks, taskNotice(op, c.AgentID, task))
	for _, w := range nf.watchesOfTask(task) {
		nf.include(w)
	}
	_, err := nf.send()
	return err
}

// archivingTasks sends one notice for all the tasks. A watch for a status is notified
// only when a task reaches that status, so it gets no notice here.
func archivingTasks(t *bus.Tx, c bus.Caller, q store.TaskQuery) error {
	if watched, err := t.Watches().AnyWithPrefix(topic(abi.WatchTasks, "")); !watched {
		return err
	}
	var tasks []abi.Task
	if err := t.Tasks().Scan(q, func(task store.Task) bool {
		task.Title = ""
		task.Description = ""
		task.Result = nil
		task.Reason = nil
		tasks = append(tasks, task.Task)
		return true
	}); err != nil {
		return err
	}
	nf := newNotifier(t, abi.WatchTasks, abi.Notice{Op: "archive_tasks", AgentID: c.AgentID})
	for _, task := range tasks {
		for _, w := range nf.watchesOfTask(task) {
			if w.Status == "" {
				draft := nf.include(w)
				addToList(draft, &draft.ArchivedTaskIDs, task.TaskID)
			}
		}
	}
	_, err := nf.send()
	return err
}

func memoryChanged(t *bus.Tx, c bus.Caller, op string, s slot, entry *abi.Memory) error {
	n := abi.Notice{Op: op, AgentID: c.AgentID, Slot: &abi.MemorySlot{Scope: s.Scope, Key: s.key, ChannelID: s.ChannelID}}
	if entry != nil {
		n.Entry = new(*entry)
		n.Entry.Value = shortenInNotice(&n, entry.Value)
	}
	nf := newNotifier(t, abi.WatchMemory, n)
	for _, w := range nf.watches(s.key) {
		if !passes(w.Scope, s.Scope) || !passes(w.ChannelID, s.ChannelID) || !glob.Covers([]string{cmp.Or(w.Key, "*")}, s.key) {
			continue
		}
		visible := passes(s.OwnerAgentID, w.AgentID)
		if s.ChannelID != "" && nf.err == nil {
			visible, nf.err = t.Channels().IsMember(s.ChannelID, w.AgentID, w.SessionID)
		}
		if visible {
			nf.include(w)
		}
	}
	_, err := nf.send()
	return err
}

func claimsChanged(t *bus.Tx, c bus.Caller, op string, claims []abi.Claim) error {
	nf := newNotifier(t, abi.WatchClaims, abi.Notice{Op: op, AgentID: c.AgentID})
	budget := glob.NewBudget()
	watches := nf.watches()
	wanted := make([]*glob.Paths, len(watches))
	for i, w := range watches {
		wanted[i] = glob.NewPaths(w.Files, budget)
	}
	for _, claim := range claims {
		for i, w := range watches {
			if w.Files == nil || wanted[i].Overlaps(claim.FilePath) {
				draft := nf.include(w)
				claim := claim
				claim.Reason = shortenInNotice(&draft.Notice, claim.Reason)
				addToList(draft, &draft.Claims, claim)
			}
		}
	}
	_, err := nf.send()
	return err
}

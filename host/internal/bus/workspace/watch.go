package workspace

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

const maxWatches = 256

// Watch implements watch.
func Watch(t *bus.Tx, c bus.Caller, in *abi.WatchInput) (abi.WatchResult, error) {
	watchID, err := setWatch(t, c, *in, false)
	return abi.WatchResult{WatchID: watchID}, err
}

func setWatch(t *bus.Tx, c bus.Caller, in abi.WatchInput, declared bool) (watchID string, err error) {
	in, err = normalizeWatch(in)
	if err != nil {
		return "", err
	}
	if _, err := channelOf(t, c, in.ChannelID); err != nil {
		return "", err
	}
	own, err := t.Watches().OfAgent(c.AgentID)
	if err != nil {
		return "", err
	}
	w := store.Watch{WatchInput: in, AgentID: c.AgentID, SessionID: c.SessionID, Topic: topicOf(in), Declared: declared}
	i := slices.IndexFunc(own, func(old store.Watch) bool { return old.WatchID == in.WatchID })
	switch {
	case i < 0 && len(own) >= maxWatches:
		return "", abi.Errorf(abi.ErrTooLarge, "an agent may have %d watches; unwatch some first", maxWatches)
	case i >= 0 && own[i].SessionID == c.SessionID && bytes.Equal(shape.Encode(own[i].WatchInput), shape.Encode(in)) &&
		(own[i].Behind == "" || declared):
		return in.WatchID, nil
	case in.Backlog:
		return in.WatchID, sendBacklog(t, w)
	}
	t.Watches().Put(w)
	return in.WatchID, nil
}

// normalizeWatch refuses filters that could never match, and names the watch.
func normalizeWatch(in abi.WatchInput) (abi.WatchInput, error) {
	in.ProfileSlug = jstext.Fold(in.ProfileSlug)
	in.Key = jstext.Trim(in.Key)
	in.ChannelID = jstext.Trim(in.ChannelID)
	for _, filter := range []struct {
		kind, field string
		set         bool
	}{
		{abi.WatchTasks, "status", in.Status != ""},
		{abi.WatchTasks, "profileSlug", in.ProfileSlug != ""},
		{abi.WatchTasks, "ownProfile", in.OwnProfile},
		{abi.WatchTasks, "taskId", in.TaskID != ""},
		{abi.WatchTasks, "goalId", in.GoalID != ""},
		{abi.WatchTasks, "assignedAgentId", in.AssignedAgentID != ""},
		{abi.WatchTasks, "ownDispatch", in.OwnDispatch},
		{abi.WatchTasks, "backlog", in.Backlog},
		{abi.WatchMemory, "key", in.Key != ""},
		{abi.WatchMemory, "scope", in.Scope != ""},
		{abi.WatchMemory, "channelId", in.ChannelID != ""},
		{abi.WatchClaims, "files", in.Files != nil},
	} {
		if filter.set && filter.kind != in.Kind {
			return in, invalid(filter.field, "is a filter for %s, not for %s", filter.kind, in.Kind)
		}
	}
	if in.ChannelID != "" && cmp.Or(in.Scope, abi.ScopeChannel) != abi.ScopeChannel {
		return in, invalid("channelId", "does not go with the scope %s", in.Scope)
	}
	if in.AssignedAgentID != "" && in.Status == abi.TaskPending {
		return in, invalid("assignedAgentId", "does not go with the status pending, since such a task is nobody's")
	}
	var err error
	if in.Files != nil {
		in.Files, err = cleanFiles(in.Files)
	}
	if in.WatchID == "" {
		in.WatchID = fmt.Sprintf("%s-%.6x", in.Kind, sha256.Sum256(shape.Encode(in)))
	}
	return in, err
}

// topicOf files a watch under its narrowest exact filter. A change looks only
// under its own topics.
func topicOf(in abi.WatchInput) string {
	if strings.ContainsAny(in.Key, "*?") {
		in.Key = ""
	}
	return topic(in.Kind, cmp.Or(in.TaskID, in.GoalID, in.AssignedAgentID, in.ProfileSlug, in.Key))
}

func topic(kind, value string) string { return kind + ":" + value }

// Unwatch implements unwatch.
func Unwatch(t *bus.Tx, c bus.Caller, in *abi.UnwatchInput) (result abi.UnwatchResult, err error) {
	own, err := t.Watches().OfAgent(c.AgentID)
	result.Removed = slices.ContainsFunc(own, func(w store.Watch) bool { return w.WatchID == in.WatchID })
	if result.Removed {
		t.Watches().Delete(c.AgentID, in.WatchID)
	}
	return result, err
}

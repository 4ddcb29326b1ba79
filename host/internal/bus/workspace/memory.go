package workspace

import (
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// slot is a key in a scope. It can hold several values at once.
type slot struct {
	store.MemoryScope
	key string
}

func openSlot(t *bus.Tx, c bus.Caller, in abi.MemorySlot) (s slot, err error) {
	s = slot{store.MemoryScope{Scope: in.Scope}, jstext.Trim(in.Key)}
	switch in.Scope {
	case abi.ScopeAgent:
		s.OwnerAgentID = c.AgentID
	case abi.ScopeChannel:
		s.ChannelID, err = channelOf(t, c, in.ChannelID)
		if s.ChannelID == "" {
			err = invalid("channelId", "is required for the scope channel")
		}
	}
	return s, err
}

// visibleScopes lists what the caller can see, of one scope or of all.
func visibleScopes(t *bus.Tx, c bus.Caller, scope, channelID string) ([]store.MemoryScope, error) {
	channelID, err := channelOf(t, c, channelID)
	all := []store.MemoryScope{
		{Scope: abi.ScopeAgent, OwnerAgentID: c.AgentID},
		{Scope: abi.ScopeChannel, ChannelID: channelID},
		{Scope: abi.ScopeWorkspace},
	}
	return slices.DeleteFunc(all, func(s store.MemoryScope) bool {
		return scope != "" && s.Scope != scope || s.Scope == abi.ScopeChannel && channelID == ""
	}), err
}

func memoryOf(t *bus.Tx, row store.Memory) abi.Memory {
	row.Tags = parseList[string](t, row.MemoryID, row.TagsJSON)
	return row.Memory
}

func (s slot) newMemory(t *bus.Tx, c bus.Caller, value string) abi.Memory {
	return abi.Memory{
		MemoryID: uuid.NewString(), Scope: s.Scope, Key: s.key, Value: value,
		OwnerAgentID: orNil(s.OwnerAgentID), ChannelID: orNil(s.ChannelID), AuthorAgentID: c.AgentID, CreatedAt: now(t),
	}
}

func putMemory(t *bus.Tx, m abi.Memory, labels abi.MemoryLabels) abi.Memory {
	m.Tags = jstext.Clean(labels.Tags, jstext.Trim)
	m.Confidence = labels.Confidence
	m.Layer = labels.Layer
	m.UpdatedAt = now(t)
	t.Memories().Put(store.Memory{Memory: m, TagsJSON: encodeList(m.Tags)})
	return m
}

// SetMemory implements set_memory.
func SetMemory(t *bus.Tx, c bus.Caller, in *abi.SetMemoryInput) (result abi.SetMemoryResult, err error) {
	s, err := openSlot(t, c, in.MemorySlot)
	if err != nil {
		return result, err
	}
	entry := s.newMemory(t, c, jstext.Trim(in.Value))
	known := false
	if err := t.Memories().ScanKey(s.MemoryScope, s.key, func(row store.Memory) bool {
		result.Conflicts++
		if !known && row.Value == entry.Value {
			entry = row.Memory
			known = true
		}
		return true
	}); err != nil {
		return result, err
	}
	if !known {
		result.Conflicts++
	}
	result.Entry = putMemory(t, entry, in.MemoryLabels)
	return result, memoryChanged(t, c, "set_memory", s, &result.Entry)
}

// DeleteMemory implements delete_memory.
func DeleteMemory(t *bus.Tx, c bus.Caller, in *abi.DeleteMemoryInput) (result abi.ArchiveResult, err error) {
	s, err := openSlot(t, c, in.MemorySlot)
	if err != nil {
		return result, err
	}
	result.ArchivedCount, err = t.Memories().ArchiveKey(s.MemoryScope, s.key, "deleted", t.Now)
	if result.ArchivedCount == 0 {
		return result, err
	}
	return result, memoryChanged(t, c, "delete_memory", s, nil)
}

// ResolveMemory implements resolve_memory.
func ResolveMemory(t *bus.Tx, c bus.Caller, in *abi.ResolveMemoryInput) (result abi.ResolveMemoryResult, err error) {
	s, err := openSlot(t, c, in.MemorySlot)
	if err != nil {
		return result, err
	}
	result.ArchivedCount, err = t.Memories().ArchiveKey(s.MemoryScope, s.key, "resolved", t.Now)
	if err != nil {
		return result, err
	}
	result.Entry = putMemory(t, s.newMemory(t, c, jstext.Trim(in.ChosenValue)), in.MemoryLabels)
	return result, memoryChanged(t, c, "resolve_memory", s, &result.Entry)
}

// GetMemory implements get_memory.
func GetMemory(t *bus.Tx, c bus.Caller, in *abi.GetMemoryInput) (result abi.GetMemoryResult, err error) {
	scopes := []string{abi.ScopeAgent, abi.ScopeChannel, abi.ScopeWorkspace}
	if in.Scope != "" {
		scopes = []string{in.Scope}
	} else if jstext.Trim(in.ChannelID) == "" {
		scopes = []string{abi.ScopeAgent, abi.ScopeWorkspace}
	}
	r := newReply(&result.Truncation)
	for _, scope := range scopes {
		s, err := openSlot(t, c, abi.MemorySlot{Scope: scope, Key: in.Key, ChannelID: in.ChannelID})
		if err == nil {
			err = t.Memories().ScanKey(s.MemoryScope, s.key, func(row store.Memory) bool {
				return add(r, &result.Entries, memoryOf(t, row), 0)
			})
		}
		if err != nil || len(result.Entries) > 0 || in.Scope != "" {
			result.ResolvedScope = &scope
			result.Conflicts = len(result.Entries) > 1
			return result, err
		}
	}
	return result, nil
}

// ListMemories implements list_memories.
func ListMemories(t *bus.Tx, c bus.Caller, in *abi.ListMemoriesInput) (abi.MemoriesResult, error) {
	return findMemories(t, c, in.MemoryFilter, in.Limit, func(store.Memory) bool { return true })
}

// SearchMemory implements search_memory.
func SearchMemory(t *bus.Tx, c bus.Caller, in *abi.SearchMemoryInput) (abi.MemoriesResult, error) {
	query := jstext.Fold(in.Query)
	if query == "" {
		_, err := channelOf(t, c, in.ChannelID)
		return abi.MemoriesResult{}, err
	}
	return findMemories(t, c, in.MemoryFilter, in.Limit, func(row store.Memory) bool {
		return strings.Contains(jstext.Lower(row.Key+"\n"+row.Value), query)
	})
}

func findMemories(t *bus.Tx, c bus.Caller, filter abi.MemoryFilter, limit int, keep func(store.Memory) bool) (abi.MemoriesResult, error) {
	var result abi.MemoriesResult
	scopes, err := visibleScopes(t, c, filter.Scope, filter.ChannelID)
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation)
	tags := jstext.Clean(filter.Tags, jstext.Trim)
	err = t.Memories().Scan(scopes, func(row store.Memory) bool {
		if !keep(row) {
			return true
		}
		entry := memoryOf(t, row)
		return !hasAll(entry.Tags, tags) || add(r, &result.Entries, entry, limit)
	})
	return result, err
}

func countMemories(t *bus.Tx, scopes []store.MemoryScope) (_ abi.MemoryCounts, err error) {
	n := map[string]int64{}
	for i := 0; i < len(scopes) && err == nil; i++ {
		n[scopes[i].Scope], err = t.Memories().Count(scopes[i])
	}
	return abi.MemoryCounts{Agent: n[abi.ScopeAgent], Channel: n[abi.ScopeChannel], Workspace: n[abi.ScopeWorkspace]}, err
}

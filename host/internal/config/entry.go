package config

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// Entry is what the operator says about one use of a plugin.
type Entry struct {
	// Plugin is the id of the plugin to run. The default is the entry's name.
	Plugin   string `json:"plugin,omitzero" check:"slug"`
	Enabled  *bool  `json:"enabled,omitzero"`
	Replicas int    `json:"replicas,omitzero" check:"min=1,max=100000"`
	// Config and Env are handed to on_start.
	Config json.RawMessage   `json:"config,omitzero"`
	Env    map[string]string `json:"env,omitzero"`
	// Agent overrides the manifest's, field by field.
	Agent abi.AgentSettings `json:"agent,omitzero"`
	// Permissions, if given, is the grant, whatever the manifest asks for.
	Permissions *abi.Permissions `json:"permissions,omitzero"`
	// Secrets, if given, replace the manifest's.
	Secrets []abi.Secret `json:"secrets,omitzero" check:"items=16"`
	// Tools, if given, names those of the manifest's that it offers.
	Tools []string `json:"tools,omitzero" check:"items=64,name"`
	// Audit is "full" to have every operation recorded.
	Audit string `json:"audit,omitzero" check:"enum=standard|full"`
	// Limits win over the manifest's.
	Limits abi.Limits `json:"limits,omitzero"`
}

// IsEnabled is true unless the entry says otherwise.
func (e *Entry) IsEnabled() bool { return e.Enabled == nil || *e.Enabled }

// AgentIDs names the agents of the entry called id.
func (e *Entry) AgentIDs(id string) []string {
	if e.Replicas <= 1 {
		return []string{id}
	}
	ids := make([]string, e.Replicas)
	for i := range ids {
		ids[i] = id + "-" + strconv.Itoa(i+1)
	}
	return ids
}

// Entry reads one of plugins.entries. After an error it has the keys that are sound: such an
// entry does not run, but which agents it means, and what it grants and revokes, still count.
func (c *Config) Entry(id string) (entry Entry, err error) {
	text := c.Plugins.Entries[id]
	bad, ok := errors.AsType[*shape.Error](shape.Decode(text, &entry))
	if !ok {
		return entry, nil
	}
	bad.Path, bad.Problem = strings.TrimSuffix("plugins.entries."+id+"."+bad.Path, "."), strings.TrimPrefix(bad.Problem, "the JSON ")
	entry = Entry{}
	_ = shape.Decode(soundPart(text, nil), &entry) // each key has passed by itself
	if entry.Permissions == nil && c.PermissionsAreFaulty(id) {
		entry.Permissions = new(abi.Permissions)
	}
	return entry, bad
}

// PermissionsAreFaulty reports that an entry has permissions, and that not all of them can be read.
func (c *Config) PermissionsAreFaulty(id string) bool {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(c.Plugins.Entries[id], &keys) // an entry that is no object has none
	permissions, has := keys["permissions"]
	return has && !isSound(permissions, []string{"permissions"})
}

// soundPart returns the value at a path of an entry without its faulty members, or nil if nothing of it is sound.
func soundPart(value json.RawMessage, path []string) json.RawMessage {
	if isSound(value, path) {
		return value
	}
	const maxDepth = 4 // that of permissions.read.NAME.path
	var members map[string]json.RawMessage
	if len(path) == maxDepth || json.Unmarshal(value, &members) != nil {
		return nil
	}
	for key, member := range members {
		if members[key] = soundPart(member, append(path[:len(path):len(path)], key)); members[key] == nil {
			delete(members, key)
		}
	}
	if rest := shape.Encode(members); isSound(rest, path) {
		return rest
	}
	return nil
}

// isSound reports whether an entry with nothing but this value at this path is valid.
func isSound(value json.RawMessage, path []string) bool {
	for i := len(path) - 1; i >= 0; i-- {
		value = shape.Encode(map[string]json.RawMessage{path[i]: value})
	}
	return shape.Decode(value, new(Entry)) == nil
}

package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// Entry holds the operator's settings for one use of a plugin.
type Entry struct {
	// Plugin is the id of the plugin to run. The default is the entry's name.
	Plugin   string `json:"plugin,omitzero" check:"slug"`
	Enabled  *bool  `json:"enabled,omitzero"`
	Replicas int    `json:"replicas,omitzero" check:"min=1,max=100000"`
	// Config and Env are handed to on_start.
	Config json.RawMessage   `json:"config,omitzero"`
	Env    map[string]string `json:"env,omitzero"`
	// Agent overrides the manifest's agent settings, field by field.
	Agent abi.AgentSettings `json:"agent,omitzero"`
	// Permissions, if given, is the grant, whatever the manifest asks for.
	Permissions *abi.Permissions `json:"permissions,omitzero"`
	// Secrets, if given, replace the manifest's secrets.
	Secrets []abi.Secret `json:"secrets,omitzero" check:"items=16"`
	// Tools, if given, names which of the manifest's tools the plugin offers.
	Tools []string `json:"tools,omitzero" check:"items=64,name"`
	// SteerFrom has globs of the agents whose urgent messages join every running turn.
	SteerFrom []string `json:"steerFrom,omitzero" check:"items=256,name"`
	// Repeatable has globs of the requests that are safe to repeat, as "METHOD URL" or "call_tool NAME".
	Repeatable []string `json:"repeatable,omitzero" check:"items=256,min=1,max=4096"`
	// Journal, if false, turns the journal off.
	Journal *bool `json:"journal,omitzero"`
	// Audit is "full" to have every operation recorded.
	Audit string `json:"audit,omitzero" check:"enum=standard|full"`
	// Limits override the manifest's limits.
	Limits abi.Limits `json:"limits,omitzero"`
}

// IsEnabled reports whether the entry is turned on, which is the default.
func (e *Entry) IsEnabled() bool { return e.Enabled == nil || *e.Enabled }

var repeatablePattern = regexp.MustCompile(`^([A-Z*]+ (https?://|\*)|call_tool )`)

// CheckRepeatable refuses a glob that could match nothing, such as a URL with no method.
func (e *Entry) CheckRepeatable() error {
	for _, pattern := range e.Repeatable {
		if !repeatablePattern.MatchString(pattern) {
			return fmt.Errorf(`repeatable has %q; write it like "POST https://search.example/*" or "call_tool stock.lookup"`, pattern)
		}
	}
	return nil
}

// AgentIDs returns the id of each replica of the entry called id.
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

// Entry reads one of plugins.entries. With an error, it still returns the keys that are valid. Such an entry
// does not run, but the host needs to know which agents it names, and what it grants and revokes.
func (c *Config) Entry(id string) (entry Entry, err error) {
	text := c.Plugins.Entries[id]
	bad, ok := errors.AsType[*shape.Error](shape.Decode(text, &entry))
	if !ok {
		return entry, nil
	}
	bad.Path = strings.TrimSuffix("plugins.entries."+id+"."+bad.Path, ".")
	bad.Problem = strings.TrimPrefix(bad.Problem, "the JSON ")
	entry = Entry{}
	_ = shape.Decode(validPart(text, nil), &entry) // each key has passed by itself
	if entry.Permissions == nil && c.PermissionsAreFaulty(id) {
		entry.Permissions = new(abi.Permissions)
	}
	return entry, bad
}

// PermissionsAreFaulty reports that an entry has permissions, and that not all of them can be read.
func (c *Config) PermissionsAreFaulty(id string) bool {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(c.Plugins.Entries[id], &keys) // an entry that is not an object has no keys
	permissions, has := keys["permissions"]
	return has && !isValid(permissions, []string{"permissions"})
}

// validPart returns the value at a path of an entry without its invalid members, or nil if no part of it is valid.
func validPart(value json.RawMessage, path []string) json.RawMessage {
	if isValid(value, path) {
		return value
	}
	const maxDepth = 4 // the depth of permissions.read.NAME.path
	var members map[string]json.RawMessage
	if len(path) == maxDepth || json.Unmarshal(value, &members) != nil {
		return nil
	}
	for key, member := range members {
		members[key] = validPart(member, append(slices.Clip(path), key))
		if members[key] == nil {
			delete(members, key)
		}
	}
	if rest := shape.Encode(members); isValid(rest, path) {
		return rest
	}
	return nil
}

// isValid reports whether an entry with nothing but this value at this path is valid.
func isValid(value json.RawMessage, path []string) bool {
	for _, key := range slices.Backward(path) {
		value = shape.Encode(map[string]json.RawMessage{key: value})
	}
	return shape.Decode(value, new(Entry)) == nil
}

package config

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/catalog"
	"github.com/macp-host/macp-host/internal/shape"
)

// Entry reads one of plugins.entries. After an error it has the keys that are sound: such an
// entry does not run, but which agents it means, and what it grants and revokes, still count.
func (c *Config) Entry(id string) (entry catalog.Entry, err error) {
	text := c.Plugins.Entries[id]
	bad, ok := errors.AsType[*shape.Error](shape.Decode(text, &entry))
	if !ok {
		return entry, nil
	}
	bad.Path, bad.Problem = strings.TrimSuffix("plugins.entries."+id+"."+bad.Path, "."), strings.TrimPrefix(bad.Problem, "the JSON ")
	entry = catalog.Entry{}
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
	return shape.Decode(value, new(catalog.Entry)) == nil
}

package macp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// changes maps a key to its new value, or to nil if it is deleted.
type changes map[string]json.RawMessage

// recordStateChange remembers an effect that changes state, so that later reads see it. It reports whether the
// effect is such a change.
func (c *Context) recordStateChange(e Effect) bool {
	switch in := e.(type) {
	case StateSetInput:
		c.written[in.Key] = slices.Clone(in.Value) // the caller may reuse its buffer
	case *StateSetInput:
		return c.recordStateChange(*in)
	case StateDeleteInput:
		c.written[in.Key] = nil
	case *StateDeleteInput:
		return c.recordStateChange(*in)
	default:
		return false
	}
	return true
}

// Get decodes a key's value into v with encoding/json. It reports false if the key is absent or its value is null.
// Get sees changes that are not yet committed.
func (c *Context) Get(key string, v any) (found bool, err error) {
	value, known := c.written[key]
	if !known {
		value, known = c.earlier[key]
	}
	if !known {
		result, err := StateGet(StateGetInput{Key: key})
		if err != nil {
			return false, err
		}
		value = result.Value
	}
	return decodeValue(value, v)
}

func decodeValue(value json.RawMessage, v any) (found bool, err error) {
	if value == nil || string(value) == "null" {
		return false, nil
	}
	return true, json.Unmarshal(value, v)
}

// Set stores v under a key in the agent's private, durable state. The value is encoded with encoding/json.
func (c *Context) Set(key string, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	c.Do(StateSetInput{Key: key, Value: value})
	return nil
}

// Delete removes a key.
func (c *Context) Delete(key string) { c.Do(StateDeleteInput{Key: key}) }

// List returns up to limit entries, in key order, whose keys have the prefix and sort after the key after. List
// sees changes that are not yet committed.
func (c *Context) List(prefix, after string, limit int) ([]StateEntry, error) {
	pending := changes{}
	maps.Copy(pending, c.earlier)
	maps.Copy(pending, c.written)

	var entries []StateEntry
	for from := after; len(entries) < limit; {
		page, err := StateList(StateListInput{Prefix: prefix, After: from, Limit: min(limit, 1000)})
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Entries {
			if _, changed := pending[entry.Key]; !changed {
				entries = append(entries, entry)
			}
			from = entry.Key
		}
		if !page.More {
			break
		}
	}
	for key, value := range pending {
		if value != nil && key > after && strings.HasPrefix(key, prefix) {
			entries = append(entries, StateEntry{Key: key, Value: value})
		}
	}
	slices.SortFunc(entries, func(a, b StateEntry) int { return strings.Compare(a.Key, b.Key) })
	if len(entries) > limit {
		entries = entries[:max(limit, 0)]
	}
	return entries, nil
}

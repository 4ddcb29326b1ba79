package catalog

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/schema"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// checkExtensions checks a manifest's schemas, tools and hooks.
func checkExtensions(m abi.Manifest) error {
	if _, err := schema.Compile(m.ConfigSchema); err != nil {
		return fmt.Errorf("configSchema: %w", err)
	}
	for i, tool := range m.Tools {
		if !toolName.MatchString(tool.Name) {
			return fmt.Errorf("tools[%d].name may hold up to 64 letters, digits, - and _, not %q", i, tool.Name)
		} else if slices.ContainsFunc(m.Tools[:i], func(other abi.Tool) bool { return other.Name == tool.Name }) {
			return fmt.Errorf("tools has %q twice", tool.Name)
		} else if _, err := schema.Compile(tool.InputSchema); err != nil {
			return fmt.Errorf("tools[%d].inputSchema: %w", i, err)
		}
	}
	for i, hook := range m.Hooks {
		if slices.ContainsFunc(m.Hooks[:i], func(other abi.Hook) bool { return other.Name == hook.Name }) {
			return fmt.Errorf("hooks has %q twice", hook.Name)
		}
	}
	return nil
}

// settleTools takes the tools that the operator has chosen, or asks for all.
func (t *Resolved) settleTools(offered []abi.Tool, chosen []string) error {
	var names []string
	for _, tool := range offered {
		if names = append(names, tool.Name); chosen == nil || slices.Contains(chosen, tool.Name) {
			t.Tools = append(t.Tools, tool)
		}
	}
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("tools names %q, which the plugin does not have", name)
		}
	}
	if chosen == nil && names != nil {
		t.Requests = append(t.Requests, "offer other agents the tools "+quoteAll(names))
	}
	return nil
}

// Configure holds the operator's config to a manifest's schema, and returns it with the defaults.
func Configure(m abi.Manifest, config json.RawMessage) (json.RawMessage, error) {
	if config == nil || string(config) == "null" {
		config = []byte("{}")
	}
	if m.ConfigSchema == nil {
		return config, nil
	}
	s, err := schema.Compile(m.ConfigSchema)
	if err != nil {
		return nil, fmt.Errorf("configSchema: %w", err)
	}
	config = s.WithDefaults(config)
	return config, s.Check("config", config)
}

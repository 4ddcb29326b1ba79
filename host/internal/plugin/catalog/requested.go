package catalog

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
)

// Requested is the part of a manifest that needs approval.
type Requested struct {
	Channels    []string        `json:"channels,omitzero"`
	ProfileSlug string          `json:"profileSlug,omitzero"`
	Permissions abi.Permissions `json:"permissions,omitzero"`
	Secrets     []abi.Secret    `json:"secrets,omitzero"`
	Limits      abi.Limits      `json:"limits,omitzero"`
	// Watches holds kinds, and Tools names.
	Watches []string `json:"watches,omitzero" check:"items=64,enum=tasks|memory|claims"`
	Tools   []string `json:"tools,omitzero"`
}

// RequestedBy takes them from a manifest.
func RequestedBy(m abi.Manifest) Requested {
	a := Requested{Channels: m.Agent.Channels, ProfileSlug: m.Agent.ProfileSlug, Permissions: m.Permissions, Secrets: m.Secrets, Limits: m.Limits}
	for _, w := range m.Watches {
		a.Watches = append(a.Watches, w.Kind)
	}
	for _, tool := range m.Tools {
		a.Tools = append(a.Tools, tool.Name)
	}
	return a
}

// Beyond returns those of the requests that the asks would not make under the same entry.
func (a Requested) Beyond(requests []string, e config.Entry, project string) []string {
	m := abi.Manifest{Agent: abi.AgentSettings{Channels: a.Channels, ProfileSlug: a.ProfileSlug}, Permissions: a.Permissions, Secrets: a.Secrets, Limits: a.Limits}
	for _, kind := range a.Watches {
		m.Watches = append(m.Watches, abi.WatchInput{Kind: kind})
	}
	for _, name := range a.Tools {
		m.Tools = append(m.Tools, abi.Tool{Name: name})
	}
	approved, _ := Resolve(m, e, project)
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool { return slices.Contains(approved.Requests, request) })
}

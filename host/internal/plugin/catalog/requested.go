package catalog

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
)

// Requested is the part of a manifest that needs approval. The lock file records it.
type Requested struct {
	Channels    []string        `json:"channels,omitzero"`
	ProfileSlug string          `json:"profileSlug,omitzero"`
	Permissions abi.Permissions `json:"permissions,omitzero"`
	Secrets     []abi.Secret    `json:"secrets,omitzero"`
	Limits      abi.Limits      `json:"limits,omitzero"`
	// Watches holds the kind of each watch, and Tools the name of each tool.
	Watches []string `json:"watches,omitzero" check:"items=64,enum=tasks|memory|claims"`
	Tools   []string `json:"tools,omitzero"`
}

// RequestedBy returns the part of a manifest that needs approval.
func RequestedBy(m abi.Manifest) Requested {
	r := Requested{
		Channels:    m.Agent.Channels,
		ProfileSlug: m.Agent.ProfileSlug,
		Permissions: m.Permissions,
		Secrets:     m.Secrets,
		Limits:      m.Limits,
	}
	for _, w := range m.Watches {
		r.Watches = append(r.Watches, w.Kind)
	}
	for _, tool := range m.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	return r
}

// manifest returns a manifest that asks for r and nothing else.
func (r Requested) manifest() abi.Manifest {
	m := abi.Manifest{
		Agent:       abi.AgentSettings{Channels: r.Channels, ProfileSlug: r.ProfileSlug},
		Permissions: r.Permissions,
		Secrets:     r.Secrets,
		Limits:      r.Limits,
	}
	for _, kind := range r.Watches {
		m.Watches = append(m.Watches, abi.WatchInput{Kind: kind})
	}
	for _, name := range r.Tools {
		m.Tools = append(m.Tools, abi.Tool{Name: name})
	}
	return m
}

// Beyond returns the requests that an approval of r does not cover, under the same entry.
func (r Requested) Beyond(requests []string, e config.Entry, project string) []string {
	approved, _ := Resolve(r.manifest(), e, project)
	return slices.DeleteFunc(slices.Clone(requests), func(request string) bool {
		return slices.Contains(approved.Requests, request)
	})
}

package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/internal/glob"
)

// Resolved is what a plugin runs under.
type Resolved struct {
	Agent abi.AgentSettings
	// Grant has absolute paths, and Origins is its http.
	Grant   abi.Permissions
	Origins egress.Origins
	Secrets []abi.Secret
	Tools   []abi.Tool
	// Limits has every field set.
	Limits abi.Limits
	// Requests says in words what in the terms comes from the manifest alone,
	// and so needs the operator's approval.
	Requests []string
}

// Resolve combines what a manifest asks for with what the operator has said.
// Relative paths are from the project's folder.
func Resolve(m abi.Manifest, e config.Entry, project string) (Resolved, error) {
	terms := Resolved{Secrets: override(e.Secrets, m.Secrets), Agent: abi.AgentSettings{
		Name:               cmp.Or(e.Agent.Name, m.Agent.Name),
		Role:               cmp.Or(e.Agent.Role, m.Agent.Role),
		Channels:           override(e.Agent.Channels, m.Agent.Channels),
		InterestTags:       override(e.Agent.InterestTags, m.Agent.InterestTags),
		MaxPendingMessages: cmp.Or(e.Agent.MaxPendingMessages, m.Agent.MaxPendingMessages),
		ProfileSlug:        cmp.Or(e.Agent.ProfileSlug, m.Agent.ProfileSlug),
	}}
	if e.Permissions != nil {
		terms.Grant = *e.Permissions
	} else {
		terms.Grant = m.Permissions
		terms.Grant.Channels = slices.Clone(terms.Grant.Channels)
	}
	for _, channel := range terms.Agent.Channels {
		switch {
		case glob.Covers(terms.Grant.Channels, channel):
		case e.Permissions != nil:
			return terms, fmt.Errorf("it joins channel %q, which permissions.channels does not grant; grant it, or set agent.channels", channel)
		default:
			// Joining is listening, so to name a channel is to ask for it.
			terms.Grant.Channels = append(terms.Grant.Channels, channel)
		}
	}
	for _, watch := range m.Watches {
		switch part := workspace.Watched[watch.Kind]; {
		case workspace.Allows(&terms.Grant, part, workspace.Read):
		case e.Permissions != nil:
			return terms, fmt.Errorf("it watches %s, which needs permissions.%s: read", watch.Kind, part)
		default:
			*workspace.Level(&terms.Grant.Workspace, part) = workspace.Read
		}
	}
	if err := cmp.Or(terms.settleFolders(project), terms.settleNetwork(e)); err != nil {
		return terms, err
	}
	if e.Permissions == nil {
		terms.Requests = Describe(terms.Grant)
	}
	for i := 0; e.Secrets == nil && i < len(m.Secrets); i++ {
		terms.Requests = append(terms.Requests, describeSecret(m.Secrets[i]))
	}
	if e.Agent.ProfileSlug == "" && m.Agent.ProfileSlug != "" {
		terms.Requests = append(terms.Requests, fmt.Sprintf("take the profile %q, and so its tasks", m.Agent.ProfileSlug))
	}
	terms.settleLimits(m.Limits, e.Limits)
	return terms, terms.settleTools(m.Tools, e.Tools)
}

func override[T any](operators, manifests []T) []T {
	if operators != nil {
		return operators
	}
	return manifests
}

package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
)

// Beyond names one thing that the terms allow and the others do not. It is empty if there is none.
func (t *Resolved) Beyond(others *Resolved) string {
	if right := t.GrantBeyond(others); right != "" {
		return right
	}
	have, left := t.Limits, others.Limits
	if left == (abi.Limits{}) {
		return "" // Settle met a fault before it came to the limits and the tools
	}
	for _, tool := range t.Tools {
		if !slices.ContainsFunc(others.Tools, func(other abi.Tool) bool { return other.Name == tool.Name }) {
			return fmt.Sprintf("offer the tool %q", tool.Name)
		}
	}
	switch {
	case left.StateMB < have.StateMB:
		return fmt.Sprintf("store %d MB", have.StateMB)
	case left.HTTPPerDay < have.HTTPPerDay:
		return fmt.Sprintf("make %d requests a day", have.HTTPPerDay)
	case left.HTTPPerMinute < have.HTTPPerMinute:
		return fmt.Sprintf("make %d requests a minute", have.HTTPPerMinute)
	case slower(left.WritesPerSecond, have.WritesPerSecond):
		return "write as often"
	case slower(left.SendMBPerHour, have.SendMBPerHour):
		return "send as much"
	}
	return ""
}

// GrantBeyond is Beyond, without the limits and the tools on offer.
func (t *Resolved) GrantBeyond(others *Resolved) string {
	allowed := others.rights()
	for _, right := range t.rights() {
		if !slices.Contains(allowed, right) {
			return right
		}
	}
	return ""
}

// slower compares two rates, of which 0 is unlimited.
func slower(a, b *int) bool { return *a != 0 && (*b == 0 || *a < *b) }

// rights describes the grant, the secrets and the profile, one right at a time.
func (t *Resolved) rights() (rights []string) {
	add := func(p abi.Permissions) { rights = append(rights, Describe(p)...) }
	each := func(items []string, alone func(one []string) abi.Permissions) {
		for _, item := range items {
			add(alone([]string{item}))
		}
	}
	g := t.Grant
	each(g.HTTP, func(one []string) abi.Permissions { return abi.Permissions{HTTP: one} })
	each(g.Channels, func(one []string) abi.Permissions { return abi.Permissions{Channels: one} })
	each(g.Direct, func(one []string) abi.Permissions { return abi.Permissions{Direct: one} })
	each(g.Tools, func(one []string) abi.Permissions { return abi.Permissions{Tools: one} })
	each(g.Intercept.Channels, func(one []string) abi.Permissions { return abi.Permissions{Intercept: abi.Intercept{Channels: one}} })
	each(g.Intercept.Agents, func(one []string) abi.Permissions { return abi.Permissions{Intercept: abi.Intercept{Agents: one}} })
	each(g.Intercept.Tools, func(one []string) abi.Permissions { return abi.Permissions{Intercept: abi.Intercept{Tools: one}} })
	add(abi.Permissions{Evict: g.Evict, Runs: g.Runs, Workspace: g.Workspace})

	// To write is to read as well.
	readOnly := g.Workspace
	for _, level := range []*string{&readOnly.Awareness, &readOnly.Files, &readOnly.Memory, &readOnly.Profiles, &readOnly.Goals, &readOnly.Tasks, &readOnly.Vault} {
		if *level == workspace.Write {
			*level = workspace.Read
		}
	}
	add(abi.Permissions{Workspace: readOnly})

	highest := abi.Steering
	if g.MaxPriority != nil {
		highest = *g.MaxPriority
	}
	for priority := range highest + 1 {
		rights = append(rights, fmt.Sprintf("send with the priority %q", priority.String()))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Read)) {
		add(abi.Permissions{Read: map[string]abi.Folder{name: g.Read[name]}})
	}
	for _, s := range t.Secrets {
		rights = append(rights, describeSecret(s))
		if s.IfShort == "show" {
			rights = append(rights, fmt.Sprintf("see the secret in %q", s.Env))
		}
	}
	for _, origin := range t.Origins {
		if origin.ByOperator {
			rights = append(rights, fmt.Sprintf("reach a private address through %q", origin.String()))
		}
	}
	if slug := t.Agent.ProfileSlug; slug != "" {
		rights = append(rights, fmt.Sprintf("take the profile %q", slug))
	}
	return rights
}

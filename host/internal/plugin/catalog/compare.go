package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
)

// Beyond describes one thing that r allows and other does not. It returns "" if there is none.
func (r *Resolved) Beyond(other *Resolved) string {
	if right := r.GrantBeyond(other); right != "" {
		return right
	}
	if other.Limits == (abi.Limits{}) {
		return "" // Resolve failed before it came to the limits and the tools
	}
	for _, tool := range r.Tools {
		if !hasTool(other.Tools, tool.Name) {
			return fmt.Sprintf("offer the tool %q", tool.Name)
		}
	}
	ours, theirs := r.Limits, other.Limits
	switch {
	case theirs.StateMB < ours.StateMB:
		return fmt.Sprintf("store %d MB", ours.StateMB)
	case theirs.HTTPPerDay < ours.HTTPPerDay:
		return fmt.Sprintf("make %d requests a day", ours.HTTPPerDay)
	case theirs.HTTPPerMinute < ours.HTTPPerMinute:
		return fmt.Sprintf("make %d requests a minute", ours.HTTPPerMinute)
	case slower(theirs.WritesPerSecond, ours.WritesPerSecond):
		return "write as often"
	case slower(theirs.SendMBPerHour, ours.SendMBPerHour):
		return "send as much"
	}
	return ""
}

// GrantBeyond describes one right that r has and other lacks, or returns "". It ignores limits and offered tools.
func (r *Resolved) GrantBeyond(other *Resolved) string {
	allowed := other.rights()
	for _, right := range r.rights() {
		if !slices.Contains(allowed, right) {
			return right
		}
	}
	return ""
}

// slower reports whether rate a is below rate b. A rate of 0 is unlimited.
func slower(a, b *int) bool { return *a != 0 && (*b == 0 || *a < *b) }

// rights describes the grant, the secrets and the profile, with a phrase for each single right.
func (r *Resolved) rights() (rights []string) {
	g := r.Grant
	for _, single := range splitLists(g) {
		rights = append(rights, Describe(single)...)
	}
	rights = append(rights, Describe(abi.Permissions{Evict: g.Evict, Runs: g.Runs, Workspace: g.Workspace})...)
	// The right to write includes the right to read.
	rights = append(rights, describeWorkspace(readOnly(g.Workspace))...)

	highest := abi.Steering
	if g.MaxPriority != nil {
		highest = *g.MaxPriority
	}
	for priority := range highest + 1 {
		rights = append(rights, fmt.Sprintf("send with the priority %q", priority.String()))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Read)) {
		single := abi.Permissions{Read: map[string]abi.Folder{name: g.Read[name]}}
		rights = append(rights, Describe(single)...)
	}
	for _, s := range r.Secrets {
		rights = append(rights, describeSecret(s))
		if s.IfShort == "show" {
			rights = append(rights, fmt.Sprintf("see the secret in %q", s.Env))
		}
	}
	for _, origin := range r.Origins {
		if origin.ByOperator {
			rights = append(rights, fmt.Sprintf("reach a private address through %q", origin.String()))
		}
	}
	if slug := r.Agent.ProfileSlug; slug != "" {
		rights = append(rights, fmt.Sprintf("take the profile %q", slug))
	}
	return rights
}

// splitLists returns a grant for each item in the lists of g, with that item alone.
func splitLists(g abi.Permissions) (singles []abi.Permissions) {
	for _, origin := range g.HTTP {
		singles = append(singles, abi.Permissions{HTTP: []string{origin}})
	}
	for _, channel := range g.Channels {
		singles = append(singles, abi.Permissions{Channels: []string{channel}})
	}
	for _, agent := range g.Direct {
		singles = append(singles, abi.Permissions{Direct: []string{agent}})
	}
	for _, tool := range g.Tools {
		singles = append(singles, abi.Permissions{Tools: []string{tool}})
	}
	for _, channel := range g.Intercept.Channels {
		singles = append(singles, abi.Permissions{Intercept: abi.Intercept{Channels: []string{channel}}})
	}
	for _, agent := range g.Intercept.Agents {
		singles = append(singles, abi.Permissions{Intercept: abi.Intercept{Agents: []string{agent}}})
	}
	for _, tool := range g.Intercept.Tools {
		singles = append(singles, abi.Permissions{Intercept: abi.Intercept{Tools: []string{tool}}})
	}
	return singles
}

// readOnly lowers each right to write in the workspace to a right to read.
func readOnly(w abi.WorkspaceAccess) abi.WorkspaceAccess {
	for _, level := range []*string{&w.Awareness, &w.Files, &w.Memory, &w.Profiles, &w.Goals, &w.Tasks, &w.Vault} {
		if *level == workspace.Write {
			*level = workspace.Read
		}
	}
	return w
}

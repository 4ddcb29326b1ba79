package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/config"
)

// Describe returns a phrase for each thing that a grant allows, to show to the operator.
func Describe(p abi.Permissions) (requests []string) {
	if len(p.Channels) > 0 {
		requests = append(requests, "read and write the channels "+quoteAll(p.Channels))
	}
	if len(p.Direct) > 0 {
		requests = append(requests, "write first to the agents "+quoteAll(p.Direct))
	}
	if p.MaxPriority != nil && *p.MaxPriority > abi.Steering {
		requests = append(requests, "send interrupts, which pass every budget")
	}
	if p.Evict {
		requests = append(requests, "evict others' mail from a full queue")
	}
	requests = append(requests, describeWorkspace(p.Workspace)...)
	for _, list := range []struct {
		action string
		globs  []string
	}{
		{"call the tools ", p.Tools},
		{"see, change and block what is sent to the channels ", p.Intercept.Channels},
		{"see, change and block the direct messages from and to ", p.Intercept.Agents},
		{"see, change and block the calls of the tools ", p.Intercept.Tools},
	} {
		if len(list.globs) > 0 {
			requests = append(requests, list.action+quoteAll(list.globs))
		}
	}
	if p.Runs {
		requests = append(requests, "take part in the runs that name it")
	}
	if len(p.HTTP) > 0 {
		requests = append(requests, "send requests to "+quoteAll(p.HTTP))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Read)) {
		if folder := p.Read[name]; folder.Include == nil {
			requests = append(requests, fmt.Sprintf("read every file under %q", folder.Path))
		} else {
			requests = append(requests, fmt.Sprintf("read the files %s under %q", quoteAll(folder.Include), folder.Path))
		}
	}
	return requests
}

func describeWorkspace(access abi.WorkspaceAccess) (requests []string) {
	for _, part := range []struct{ level, read, write string }{
		{access.Awareness, "see who is on the bus", "see who is on the bus, and set its own status"},
		{access.Files, "see file claims", "see and make file claims"},
		{access.Memory, "read shared memory", "read and change shared memory"},
		{access.Profiles, "read profiles", "read and replace profiles"},
		{access.Goals, "read goals", "read, create and change goals"},
		{access.Tasks, "read tasks", "read, dispatch, take, cancel and archive tasks"},
		{access.Vault, "read the vault", "replace the vault, and so read any text file under the vault's roots"},
	} {
		switch part.level {
		case workspace.Read:
			requests = append(requests, part.read)
		case workspace.Write:
			requests = append(requests, part.write)
		}
	}
	return requests
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// GrantedBy describes what an entry grants, whatever its plugin asks for.
func GrantedBy(e config.Entry) (given []string) {
	if e.Permissions != nil {
		given = Describe(*e.Permissions)
	}
	for _, s := range e.Secrets {
		given = append(given, describeSecret(s))
	}
	return given
}

func describeSecret(s abi.Secret) string {
	return fmt.Sprintf("have the secret in your variable %q sent to %q", s.Env, s.Origin)
}

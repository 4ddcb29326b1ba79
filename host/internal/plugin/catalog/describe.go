package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Describe says in words what a grant allows.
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
	for _, part := range []struct{ level, read, write string }{
		{p.Workspace.Awareness, "see who is on the bus", "see who is on the bus, and set its own status"},
		{p.Workspace.Files, "see file claims", "see and make file claims"},
		{p.Workspace.Memory, "read shared memory", "read and change shared memory"},
		{p.Workspace.Profiles, "read profiles", "read and replace profiles"},
		{p.Workspace.Goals, "read goals", "read, create and change goals"},
		{p.Workspace.Tasks, "read tasks", "read, dispatch, take, cancel and archive tasks"},
		{p.Workspace.Vault, "read the vault", "replace the vault, and so read any text file under the vault's roots"},
	} {
		switch part.level {
		case workspace.Read:
			requests = append(requests, part.read)
		case workspace.Write:
			requests = append(requests, part.write)
		}
	}
	for _, list := range []struct {
		deed  string
		globs []string
	}{
		{"call the tools ", p.Tools},
		{"see, change and block what is sent to the channels ", p.Intercept.Channels},
		{"see, change and block the direct messages from and to ", p.Intercept.Agents},
		{"see, change and block the calls of the tools ", p.Intercept.Tools},
	} {
		if len(list.globs) > 0 {
			requests = append(requests, list.deed+quoteAll(list.globs))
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

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

func (t *Resolved) settleLimits(asked, set abi.Limits) {
	settle := func(key string, asked, set, standard int) int {
		if set == 0 && asked > standard {
			t.Requests = append(t.Requests, fmt.Sprintf("raise limits.%s from %d to %d", key, standard, asked))
		}
		return cmp.Or(set, asked, standard)
	}
	// A rate may be 0, for no limit.
	settleRate := func(key string, asked, set *int, standard int) *int {
		if set == nil && asked != nil && *asked == 0 {
			t.Requests = append(t.Requests, "lift limits."+key)
		} else if set == nil && asked != nil {
			settle(key, *asked, 0, standard)
		}
		return cmp.Or(set, asked, &standard)
	}
	t.Limits = abi.Limits{
		MemoryMB:        settle("memoryMB", asked.MemoryMB, set.MemoryMB, 128),
		CPUMs:           settle("cpuMs", asked.CPUMs, set.CPUMs, 10_000),
		TimeoutMs:       settle("timeoutMs", asked.TimeoutMs, set.TimeoutMs, 300_000),
		Batch:           settle("batch", asked.Batch, set.Batch, 64),
		MaxAttempts:     settle("maxAttempts", asked.MaxAttempts, set.MaxAttempts, 5),
		WritesPerSecond: settleRate("writesPerSecond", asked.WritesPerSecond, set.WritesPerSecond, store.DefaultWritesPerSecond),
		StateMB:         settle("stateMB", asked.StateMB, set.StateMB, store.DefaultStateMB),
		SendMBPerHour:   settleRate("sendMBPerHour", asked.SendMBPerHour, set.SendMBPerHour, store.DefaultSendMBPerHour),
		HTTPPerMinute:   settle("httpPerMinute", asked.HTTPPerMinute, set.HTTPPerMinute, 600),
		HTTPPerDay:      settle("httpPerDay", asked.HTTPPerDay, set.HTTPPerDay, 10_000),
	}
}

// GrantedBy says in words what an entry grants, whatever its plugin asks for.
func GrantedBy(e config.Entry) (given []string) {
	if e.Permissions != nil {
		given = Describe(*e.Permissions)
	}
	for _, s := range e.Secrets {
		given = append(given, describeSecret(s))
	}
	return given
}

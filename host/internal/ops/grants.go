package ops

import (
	"reflect"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/internal/glob"
)

// authorize checks that the caller may make a request. Only a direct send needs t.
func authorize(t *bus.Tx, c bus.Caller, r Request) error {
	if r.op.PluginOnly && c.Call == nil {
		return abi.Errorf(abi.ErrForbidden, "only a plugin can call %s", r.op.Name)
	}
	if c.IsOperator() {
		return nil
	}
	if !c.HasGrant() {
		return bus.ErrNoCaller
	}
	if r.op.Writes && c.Call != nil && c.Call.ReadOnly {
		return abi.Errorf(abi.ErrForbidden, "an instance for hooks may not write, and so cannot call %s", r.op.Name)
	}
	return checkGrant(t, c, r)
}

// checkGrant refuses an operation whose kind of grant it does not know.
func checkGrant(t *bus.Tx, c bus.Caller, r Request) error {
	switch r.op.Grant {
	case abi.GrantNone:
		return nil
	case abi.GrantChannels:
		return authorizeChannel(c.Grant, r)
	case abi.GrantDirect:
		return authorizeDirect(t, c, r.input.(*abi.SendDirectInput))
	case abi.GrantHTTP:
		return requireGrant(len(c.Grant.HTTP) > 0, "http", r) // package egress checks the origin
	case abi.GrantTools:
		return requireGrant(len(c.Grant.Tools) > 0, "tools", r) // findTool checks the tool
	case abi.GrantRuns:
		return requireGrant(c.Grant.Runs, "runs", r)
	case abi.GrantRead:
		root := reflect.ValueOf(r.input).Elem().FieldByName("Root").String()
		if _, granted := c.Grant.Read[root]; !granted {
			return missingGrant("read", "root %q is not granted", root)
		}
		return nil
	case abi.GrantWorkspace:
		if watch, ok := r.input.(*abi.WatchInput); ok {
			return authorizePart(c.Grant, workspace.Watched[watch.Kind], workspace.Read, r.op.Name)
		}
		if mayReadAny(c.Grant, workspace.Searched) {
			return nil
		}
		return missingGrant("workspace", "%s would find nothing, since none of goals, memory, tasks and vault is granted", r.op.Name)
	}
	return authorizePart(c.Grant, r.op.Grant, levelOf(r.op.Writes), r.op.Name)
}

func requireGrant(granted bool, name string, r Request) error {
	if !granted {
		return missingGrant(name, "%s is not granted", r.op.Name)
	}
	return nil
}

func authorizeChannel(grant *abi.Permissions, r Request) error {
	if channel := *channelOf(r.input); !glob.Covers(grant.Channels, channel) {
		return missingGrant("channels", "channel %q is not granted", channel)
	}
	if send, ok := r.input.(*abi.SendChannelInput); ok {
		return authorizePriority(grant, *send.Priority)
	}
	return nil
}

// Granted names the operations that need a grant, and that authorize lets through for some input.
func Granted(grant *abi.Permissions) (names []string) {
	granted := map[abi.Grant]bool{
		abi.GrantChannels:  len(grant.Channels) > 0,
		abi.GrantDirect:    len(grant.Direct) > 0,
		abi.GrantHTTP:      len(grant.HTTP) > 0,
		abi.GrantTools:     len(grant.Tools) > 0,
		abi.GrantRead:      len(grant.Read) > 0,
		abi.GrantWorkspace: mayReadAny(grant, workspace.Searched),
		abi.GrantRuns:      grant.Runs,
	}
	for _, op := range abi.Operations() {
		ok := granted[op.Grant] || workspace.Allows(grant, op.Grant, levelOf(op.Writes))
		if op.Name == "watch" {
			ok = mayReadAny(grant, workspace.Watched)
		}
		if ok {
			names = append(names, op.Name)
		}
	}
	return names
}

func mayReadAny(grant *abi.Permissions, parts map[string]abi.Grant) bool {
	for _, part := range parts {
		if workspace.Allows(grant, part, workspace.Read) {
			return true
		}
	}
	return false
}

func levelOf(writes bool) string {
	if writes {
		return workspace.Write
	}
	return workspace.Read
}

func authorizePart(grant *abi.Permissions, part abi.Grant, level, op string) error {
	if workspace.Allows(grant, part, level) {
		return nil
	}
	return abi.Errorf(abi.ErrForbidden, "%s is not granted; it needs permissions.%s: %s", op, part, level).With("grant", string(part))
}

func authorizeDirect(t *bus.Tx, c bus.Caller, in *abi.SendDirectInput) (err error) {
	allowed := glob.Covers(c.Grant.Direct, in.DestinationAgentID)
	if !allowed && in.ReplyTo != "" {
		allowed, err = t.Received(c, in.ReplyTo, in.DestinationAgentID)
		if err != nil {
			return err
		}
	}
	if !allowed {
		return missingGrant("direct", "writing to %q, other than in reply, is not granted", in.DestinationAgentID)
	}
	return authorizePriority(c.Grant, *in.Priority)
}

func authorizePriority(grant *abi.Permissions, priority abi.Priority) error {
	highest := abi.Steering
	if grant.MaxPriority != nil {
		highest = *grant.MaxPriority
	}
	if priority > highest {
		return missingGrant("maxPriority", "priority %q is not granted", priority.String())
	}
	return nil
}

func missingGrant(grant, format, subject string) error {
	return abi.Errorf(abi.ErrForbidden, format+"; it needs permissions.%s", subject, grant).With("grant", grant)
}

package ops

import (
	"reflect"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/internal/glob"
)

// authorize holds a request to the caller's grant. An operation whose grant it
// does not know is refused. Only a direct send needs t.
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
	switch r.op.Grant {
	case abi.GrantNone:
		return nil
	case abi.GrantChannels:
		if channel := *channelOf(r.input); !glob.Covers(c.Grant.Channels, channel) {
			return missing("channels", "channel %q is not granted", channel)
		}
		if send, ok := r.input.(*abi.SendChannelInput); ok {
			return authorizePriority(c.Grant, *send.Priority)
		}
		return nil
	case abi.GrantDirect:
		return authorizeDirect(t, c, r.input.(*abi.SendDirectInput))
	case abi.GrantHTTP:
		if len(c.Grant.HTTP) == 0 {
			return missing("http", "%s is not granted", r.op.Name)
		}
		return nil // package egress checks the origin
	case abi.GrantTools:
		// Which tool is meant is known only once it is looked up, among those granted.
		if len(c.Grant.Tools) == 0 {
			return missing("tools", "%s is not granted", r.op.Name)
		}
		return nil
	case abi.GrantRuns:
		if !c.Grant.Runs {
			return missing("runs", "%s is not granted", r.op.Name)
		}
		return nil
	case abi.GrantRead:
		root := reflect.ValueOf(r.input).Elem().FieldByName("Root").String()
		if _, granted := c.Grant.Read[root]; !granted {
			return missing("read", "root %q is not granted", root)
		}
		return nil
	case abi.GrantWorkspace:
		if watch, ok := r.input.(*abi.WatchInput); ok {
			return authorizePart(c.Grant, workspace.Watched[watch.Kind], workspace.Read, r.op.Name)
		}
		if mayReadAny(c.Grant, workspace.Searched) {
			return nil
		}
		return missing("workspace", "%s would find nothing, since none of goals, memory, tasks and vault is granted", r.op.Name)
	}
	return authorizePart(c.Grant, r.op.Grant, levelOf(r.op.Writes), r.op.Name)
}

// Granted names the operations that need a grant, and that authorize lets through for some input.
func Granted(grant *abi.Permissions) (names []string) {
	granted := map[abi.Grant]bool{
		abi.GrantChannels: len(grant.Channels) > 0, abi.GrantDirect: len(grant.Direct) > 0, abi.GrantHTTP: len(grant.HTTP) > 0,
		abi.GrantTools: len(grant.Tools) > 0, abi.GrantRead: len(grant.Read) > 0, abi.GrantWorkspace: mayReadAny(grant, workspace.Searched),
		abi.GrantRuns: grant.Runs,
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
		if allowed, err = t.Received(c, in.ReplyTo, in.DestinationAgentID); err != nil {
			return err
		}
	}
	if !allowed {
		return missing("direct", "writing to %q, other than in reply, is not granted", in.DestinationAgentID)
	}
	return authorizePriority(c.Grant, *in.Priority)
}

func authorizePriority(grant *abi.Permissions, priority abi.Priority) error {
	highest := abi.Steering
	if grant.MaxPriority != nil {
		highest = *grant.MaxPriority
	}
	if priority > highest {
		return missing("maxPriority", "priority %q is not granted", priority.String())
	}
	return nil
}

func missing(grant, format, subject string) error {
	return abi.Errorf(abi.ErrForbidden, format+"; it needs permissions.%s", subject, grant).With("grant", grant)
}

package workspace

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/jstext"
)

// The levels of access to a part of the workspace.
const (
	Read  = "read"
	Write = "write"
)

// Level points to a grant's access to one part, and is nil for a grant that is not a part of the workspace.
func Level(access *abi.WorkspaceAccess, part abi.Grant) *string {
	switch part {
	case abi.GrantAwareness:
		return &access.Awareness
	case abi.GrantFiles:
		return &access.Files
	case abi.GrantMemory:
		return &access.Memory
	case abi.GrantProfiles:
		return &access.Profiles
	case abi.GrantGoals:
		return &access.Goals
	case abi.GrantTasks:
		return &access.Tasks
	case abi.GrantVault:
		return &access.Vault
	}
	return nil
}

// Allows reports whether a grant gives a level of access.
func Allows(grant *abi.Permissions, part abi.Grant, level string) bool {
	granted := Level(&grant.Workspace, part)
	return granted != nil && slices.Contains([]string{level, Write}, *granted)
}

// mayRead reports whether the caller may read a part of the workspace.
func mayRead(c bus.Caller, part abi.Grant) bool {
	return c.IsOperator() || c.HasGrant() && Allows(c.Grant, part, Read)
}

// Watched maps each kind of watch to the part that it reads.
var Watched = map[string]abi.Grant{abi.WatchTasks: abi.GrantTasks, abi.WatchMemory: abi.GrantMemory, abi.WatchClaims: abi.GrantFiles}

// channelOf trims a channel's id, and unless it is empty checks that the caller is a member.
func channelOf(t *bus.Tx, c bus.Caller, channelID string) (string, error) {
	channelID = jstext.Trim(channelID)
	if channelID == "" {
		return "", nil
	}
	member, err := t.Channels().IsMember(channelID, c.AgentID, c.SessionID)
	if !member && err == nil {
		err = bus.NotMember(c, channelID)
	}
	return channelID, err
}

package store

import "time"

// Channels holds channels and their members.
type Channels interface {
	// IsOpen reports whether the channel exists and is active.
	IsOpen(channelID string) (bool, error)
	// Members returns the ids of the members that have an active session, sorted.
	Members(channelID string) ([]string, error)
	// IsMember reports whether the agent joined the channel in that session.
	IsMember(channelID, agentID, sessionID string) (bool, error)
	// OfAgent returns the ids of an agent's channels, sorted.
	OfAgent(agentID string) ([]string, error)
	// Join adds a member, and creates the channel if needed.
	Join(channelID, agentID, sessionID string, now time.Time)
	Leave(channelID, agentID string)
	LeaveAll(agentID string)
}

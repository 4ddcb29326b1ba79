package store

import "github.com/macp-host/macp-host/abi"

// Profiles holds agent profiles.
type Profiles interface {
	Get(slug string) (*Profile, error)
	// Scan visits the profiles in order of slug.
	Scan(visit func(Profile) bool) error
	// Put creates or replaces a profile. A replaced profile keeps its first author.
	Put(p Profile, authorAgentID string)
}

// Profile is a stored profile, with its lists not yet decoded.
type Profile struct {
	abi.Profile
	SkillsJSON, MemoryKeysJSON, VaultPathsJSON string
}

package abi

// Profile describes a kind of worker. Its slug decides who may take a task. The other fields are for agents to
// read.
type Profile struct {
	Slug        string   `json:"slug"`
	Name        string   `json:"name"`
	Role        string   `json:"role"`
	ContextPack string   `json:"contextPack"`
	Skills      []Skill  `json:"skills"`
	MemoryKeys  []string `json:"memoryKeys"`
	VaultPaths  []string `json:"vaultPaths"`
	UpdatedAt   string   `json:"updatedAt"`
}

// Skill is something that a profile can do. A skill with no id or no name is dropped.
type Skill struct {
	// Stored in lower case.
	ID   string `json:"id" check:"max=256"`
	Name string `json:"name" check:"max=256"`
	// Stored in lower case.
	Tags []string `json:"tags,omitzero" check:"items=32,max=256"`
}

// RegisterProfileInput is the input of register_profile.
type RegisterProfileInput struct {
	// Stored, and always compared, in lower case.
	Slug string `json:"slug" check:"required,nonblank,max=256"`
	Name string `json:"name" check:"required,nonblank,max=256"`
	Role string `json:"role" check:"required,nonblank,max=256"`
	// What an agent of this profile should know.
	ContextPack string   `json:"contextPack,omitzero" check:"max=262144"`
	Skills      []Skill  `json:"skills,omitzero" check:"items=64"`
	MemoryKeys  []string `json:"memoryKeys,omitzero" check:"items=256,max=1024"`
	VaultPaths  []string `json:"vaultPaths,omitzero" check:"items=256,max=1024"`
}

// GetProfileInput is the input of get_profile.
type GetProfileInput struct {
	Slug string `json:"slug" check:"required,nonblank,max=256"`
}

// ProfileResult is the result of register_profile and get_profile.
type ProfileResult struct {
	Profile Profile `json:"profile"`
}

// FindProfilesInput is the input of find_profiles.
type FindProfilesInput struct {
	SkillTag string `json:"skillTag" check:"required,nonblank,max=256"`
}

// ProfilesResult is the result of list_profiles and find_profiles.
type ProfilesResult struct {
	// Sorted by slug.
	Profiles []Profile `json:"profiles"`
	Truncation
}

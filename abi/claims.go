package abi

// Claim is an agent's word that it is working on a path. It is advisory, and
// live until it is released or expires.
type Claim struct {
	// Shared by the paths that were claimed together.
	ClaimID   string `json:"claimId"`
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId"`
	// A path or a glob, as it was given.
	FilePath  string `json:"filePath"`
	ClaimedAt string `json:"claimedAt"`
	ExpiresAt string `json:"expiresAt"`
	Reason    string `json:"reason,omitzero"`
}

// ClaimFilesInput is the input of claim_files.
type ClaimFilesInput struct {
	// Paths or globs, such as `src/**/*.go`.
	Files      []string `json:"files" check:"required,items=1000,max=1024"`
	TTLSeconds int64    `json:"ttlSeconds,omitzero" check:"min=1,default=1800"`
	Reason     string   `json:"reason,omitzero" check:"max=4096"`
	// On any conflict, claim nothing and fail with `MACP_ERR_WRONG_STATE`.
	Exclusive bool `json:"exclusive,omitzero"`
}

// ClaimFilesResult is the result of claim_files.
type ClaimFilesResult struct {
	ClaimID string `json:"claimId"`
	// The new claims, by path.
	Claims []Claim `json:"claims"`
	// Other agents' live claims that could match a path in common with these.
	Conflicts []Claim `json:"conflicts"`
	Truncation
}

// ReleaseFilesInput is the input of release_files.
type ReleaseFilesInput struct {
	// Each as it was claimed.
	Files  []string `json:"files" check:"required,items=1000,max=1024"`
	Reason string   `json:"reason,omitzero" check:"max=4096,default=released"`
}

// ReleaseFilesResult is the result of release_files.
type ReleaseFilesResult struct {
	// Those that the caller held.
	ReleasedFiles []string `json:"releasedFiles"`
}

// ListLocksInput is the input of list_locks.
type ListLocksInput struct {
	AgentID string `json:"agentId,omitzero" check:"max=256"`
	// Only claims on exactly these. An empty list matches nothing.
	Files []string `json:"files,omitzero" check:"items=1000,max=1024"`
	// Match `files` as `claim_files` finds conflicts, and not exactly.
	Overlapping bool `json:"overlapping,omitzero"`
}

// ListLocksResult is the result of list_locks.
type ListLocksResult struct {
	// By path, then age.
	Claims []Claim `json:"claims"`
	Truncation
}

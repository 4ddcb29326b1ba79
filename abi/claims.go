package abi

// Claim announces that an agent is working on a path. A claim is advisory, and stays live until it is released or
// expires.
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
	// The new claims, sorted by path.
	Claims []Claim `json:"claims"`
	// Other agents' live claims that could match the same path as a new claim.
	Conflicts []Claim `json:"conflicts"`
	Truncation
}

// ReleaseFilesInput is the input of release_files.
type ReleaseFilesInput struct {
	// The paths or globs, exactly as they were claimed.
	Files  []string `json:"files" check:"required,items=1000,max=1024"`
	Reason string   `json:"reason,omitzero" check:"max=4096,default=released"`
}

// ReleaseFilesResult is the result of release_files.
type ReleaseFilesResult struct {
	// The paths or globs on which the caller held a claim.
	ReleasedFiles []string `json:"releasedFiles"`
}

// ListLocksInput is the input of list_locks.
type ListLocksInput struct {
	AgentID string `json:"agentId,omitzero" check:"max=256"`
	// List only the claims on exactly these paths or globs. An empty list matches nothing.
	Files []string `json:"files,omitzero" check:"items=1000,max=1024"`
	// Match any claim that overlaps `files`, as `claim_files` does to find conflicts.
	Overlapping bool `json:"overlapping,omitzero"`
}

// ListLocksResult is the result of list_locks.
type ListLocksResult struct {
	// Sorted by path, and then by age.
	Claims []Claim `json:"claims"`
	Truncation
}

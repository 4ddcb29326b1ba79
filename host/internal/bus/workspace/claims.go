package workspace

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/jstext"
)

// endOfTime is the first second that does not sort as text.
var endOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

// ClaimFiles implements claim_files.
func ClaimFiles(t *bus.Tx, c bus.Caller, in *abi.ClaimFilesInput) (result abi.ClaimFilesResult, err error) {
	files, err := cleanFiles(in.Files)
	if err != nil {
		return result, err
	}
	if in.TTLSeconds >= endOfTime-t.Now.Unix() {
		return result, invalid("ttlSeconds", "must end before the year 10000")
	}
	slices.Sort(files)
	result.ClaimID = uuid.NewString()
	claim := abi.Claim{
		ClaimID: result.ClaimID, AgentID: c.AgentID, SessionID: c.SessionID, Reason: in.Reason, ClaimedAt: now(t),
		ExpiresAt: store.FormatTime(time.Unix(t.Now.Unix()+in.TTLSeconds, int64(t.Now.Nanosecond()))),
	}
	r := newReply(&result.Truncation)
	if in.Exclusive {
		err = refuseConflicts(t, c, files)
	} else {
		wanted := glob.NewPaths(files, glob.NewBudget())
		err = scanConflicts(t, c, wanted, func(other abi.Claim) bool { return add(r, &result.Conflicts, other, 0) })
	}
	if err != nil {
		return result, err
	}
	var made []abi.Claim
	for _, claim.FilePath = range files {
		if _, err := release(t, c, claim.FilePath, "superseded", t.Now); err != nil {
			return result, err
		}
		t.Claims().Put(claim)
		made = append(made, claim)
		add(r, &result.Claims, claim, 0)
	}
	return result, claimsChanged(t, c, "claim_files", made)
}

// scanConflicts visits other agents' live claims that overlap the wanted paths.
func scanConflicts(t *bus.Tx, c bus.Caller, wanted *glob.Paths, visit func(abi.Claim) bool) error {
	return t.Claims().Scan(store.ClaimQuery{LiveAt: t.Now}, func(other abi.Claim) bool {
		if other.AgentID == c.AgentID || !wanted.Overlaps(other.FilePath) {
			return true
		}
		return visit(other)
	})
}

// refuseConflicts fails if another agent's live claim overlaps the files.
func refuseConflicts(t *bus.Tx, c bus.Caller, files []string) error {
	wanted := glob.NewPaths(files, glob.NewBudget())
	var other *abi.Claim
	err := scanConflicts(t, c, wanted, func(claim abi.Claim) bool {
		other = &claim
		return false
	})
	if err != nil || other == nil {
		return err
	}
	if wanted.Spent() {
		return abi.Errorf(abi.ErrTooLarge, "files has too many globs to compare with the live claims; claim fewer at once").
			With("field", "files")
	}
	return abi.Errorf(abi.ErrWrongState, "%q holds %q until %s; nothing was claimed", other.AgentID, other.FilePath, other.ExpiresAt).
		With("agentId", other.AgentID).With("filePath", other.FilePath).With("expiresAt", other.ExpiresAt).With("claimId", other.ClaimID)
}

// ReleaseFiles implements release_files.
func ReleaseFiles(t *bus.Tx, c bus.Caller, in *abi.ReleaseFilesInput) (result abi.ReleaseFilesResult, err error) {
	files, err := cleanFiles(in.Files)
	if err != nil {
		return result, err
	}
	var all []abi.Claim
	for _, path := range files {
		released, err := release(t, c, path, in.Reason, t.Now)
		if err != nil {
			return result, err
		}
		if len(released) > 0 {
			result.ReleasedFiles = append(result.ReleasedFiles, path)
			all = append(all, released...)
		}
	}
	return result, claimsChanged(t, c, "release_files", all)
}

// release releases the caller's claims on a path, or all of its claims if the path is empty.
// They all belong to its current session, since claims move to a new session.
func release(t *bus.Tx, c bus.Caller, path, reason string, liveAt time.Time) (released []abi.Claim, err error) {
	err = t.Claims().Scan(store.ClaimQuery{AgentID: c.AgentID, Path: path, LiveAt: liveAt}, func(claim abi.Claim) bool {
		released = append(released, claim)
		return true
	})
	for _, claim := range released {
		t.Claims().Release(claim.ClaimID, claim.FilePath, reason, t.Now)
	}
	return released, err
}

func cleanFiles(files []string) ([]string, error) {
	files = jstext.Clean(files, jstext.Trim)
	if len(files) == 0 {
		return nil, invalid("files", "must hold a path")
	}
	return files, nil
}

// ListLocks implements list_locks.
func ListLocks(t *bus.Tx, _ bus.Caller, in *abi.ListLocksInput) (result abi.ListLocksResult, err error) {
	r := newReply(&result.Truncation)
	files := jstext.Clean(in.Files, jstext.Trim)
	q := store.ClaimQuery{LiveAt: t.Now, AgentID: jstext.Trim(in.AgentID)}
	list := func(claim abi.Claim) bool { return add(r, &result.Claims, claim, 0) }
	switch {
	case in.Files == nil:
		err = t.Claims().Scan(q, list)
	case in.Overlapping:
		wanted := glob.NewPaths(files, glob.NewBudget())
		err = t.Claims().Scan(q, func(claim abi.Claim) bool { return !wanted.Overlaps(claim.FilePath) || list(claim) })
	default:
		slices.Sort(files)
		for i := 0; i < len(files) && err == nil; i++ {
			q.Path = files[i]
			err = t.Claims().Scan(q, list)
		}
	}
	return result, err
}

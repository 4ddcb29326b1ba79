package workspace_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

func (a agent) locks(input ...any) []string {
	a.Helper()
	return holders(do[abi.ListLocksResult](a, "list_locks", input...).Claims)
}

func TestD5_ClaimsReportConflicts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	ann.do("claim_files", `{"files":["src/**/*.go"," ./a.go ","src/*.md"]}`)
	result := do[abi.ClaimFilesResult](bob, "claim_files", `{"files":["src/x/b.go","a.go","","a.go"]}`)
	assert.Equal(t, []string{"bob a.go", "bob src/x/b.go"}, holders(result.Claims))
	assert.Equal(t, []string{"ann ./a.go", "ann src/**/*.go"}, holders(result.Conflicts))
	assert.Equal(t, []string{"bob src/x/b.go"}, holders(do[abi.ClaimFilesResult](ann, "claim_files", `{"files":["src/?/*"]}`).Conflicts))

	assert.Equal(t, []string{"ann ./a.go"}, bob.locks(`{"files":[" ./a.go"]}`))
	assert.Equal(t, []string{"ann ./a.go", "bob a.go"}, bob.locks(`{"files":["a.go"],"overlapping":true}`))
	assert.Empty(t, bob.locks(`{"files":[]}`))
}

func TestExclusiveClaimIsAllOrNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").do("claim_files", `{"files":["src/*.go"],"ttlSeconds":60}`)
	bob := w.register("bob").do("claim_files", `{"files":["mine"]}`)
	const wanted = `{"files":["mine","free","src/a.*"],"exclusive":true}`
	assert.Subset(t, bob.refused(abi.ErrWrongState, "claim_files", wanted),
		map[string]string{"agentId": "ann", "filePath": "src/*.go", "expiresAt": "2026-06-01T09:01:07.013Z"})
	bob.do("claim_files", `{"files":["src/*.md"],"exclusive":true}`)
	ann.do("claim_files", `{"files":["src/own.go"],"exclusive":true,"ttlSeconds":60}`)
	w.advance(time.Minute)
	bob.do("claim_files", wanted)
}

func TestClaimLastsUntilItsSecondBegins(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").do("claim_files", `{"files":["a"],"ttlSeconds":2}`)
	w.setClock("2026-06-01T09:00:08.999Z")
	assert.Len(t, ann.locks(), 1)
	w.setClock("2026-06-01T09:00:09.000Z")
	assert.Empty(t, ann.locks())
	assert.JSONEq(t, `{"releasedFiles":[]}`, ann.json("release_files", `{"files":["a"]}`))
	assert.Equal(t, "2976",
		do[abi.ClaimFilesResult](ann, "claim_files", `{"files":["a"],"ttlSeconds":29980000000}`).Claims[0].ExpiresAt[:4])
}

func TestClaimIsSupersededReleasedAndOutlivesDeregister(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob").do("claim_files", `{"files":["b"]}`)
	ann.do("claim_files", `{"files":["a","c"]}`).do("claim_files", `{"files":["a"]}`)
	assert.JSONEq(t, `{"releasedFiles":["c","a"]}`, ann.json("release_files", `{"files":["c","b"," a"],"reason":"done"}`))
	assert.Equal(t, "b| a|superseded c|done a|done",
		w.sql.Value(`SELECT file_path, release_reason FROM macp_ext_file_claims ORDER BY rowid`))
	assert.Equal(t, []string{"bob b"}, bob.do("deregister").locks())
}

func TestManyOrdinaryGlobsGiveNoFalseConflict(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	globs := func(format string) []byte {
		files := make([]string, 1000)
		for i := range files {
			files[i] = fmt.Sprintf(format, i)
		}
		return shape.Encode(files)
	}
	w.register("ann").do("claim_files", `{"files":%s}`, globs("services/billing/internal/pkg%d/*.md"))
	bob := w.register("bob").do("claim_files", `{"files":%s,"exclusive":true}`, globs("services/billing/internal/pkg%d/*.go"))
	bob.refused(abi.ErrTooLarge, "claim_files", `{"files":%s,"exclusive":true}`, globs("*/billing/internal/other%d/*"))
	bob.refused(abi.ErrWrongState, "claim_files", `{"files":["."],"exclusive":true}`)
}

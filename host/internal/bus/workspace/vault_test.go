package workspace_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
)

func (a agent) index(files map[string]string) abi.RegisterVaultResult {
	a.Helper()
	return do[abi.RegisterVaultResult](a, "register_vault", `{"path":%q}`, testenv.WriteFiles(a, a.root, files))
}

func (a agent) doc(path string) abi.FullDoc {
	a.Helper()
	return do[abi.GetVaultDocResult](a, "get_vault_doc", `{"path":%q}`, path).Doc
}

func TestIndexing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	require.NoError(t, os.Symlink("a.md", filepath.Join(w.root, "link.md")))
	result := ann.index(map[string]string{
		"a.md": "\uFEFF## Saved on Windows \r\ntext", "ops/Run_Book-v2.TXT": "##\n# Not the first",
		"ops.rst": "caf\xe9 \xe2\x82", ".notes.mdx": "```\n  #x",
		".md": "no extension", "logo.svg": "", "wide.txt": "\xff\xfeh\x00i\x00",
		"big.md": strings.Repeat("x", 1<<20+1), "full.md": strings.Repeat("x", 1<<20),
		".git/a.md": "", "ops/node_modules/a.md": "",
	})
	assert.Equal(t, []string{".git", "big.md", "link.md", "ops/node_modules", "wide.txt"},
		each(result.Skipped, func(s abi.SkippedFile) string { return s.Path }))
	assert.Contains(t, result.Skipped[4].Reason, "UTF-16")
	assert.Equal(t, ".notes.mdx|x a.md|Saved on Windows full.md|full ops/Run_Book-v2.TXT|Run_Book-v2 ops.rst|ops",
		w.sql.Value(`SELECT doc_path, title FROM macp_ext_vault_docs ORDER BY rowid`))
	assert.Equal(t, 5, result.IndexedDocs)
	assert.Equal(t, []string{"ops", "run", "book", "v2"}, ann.doc(" ops/Run_Book-v2.TXT").Tags)
	assert.Equal(t, "caf\uFFFD \uFFFD", ann.doc("ops.rst").Content)
	assert.True(t, strings.HasPrefix(ann.doc("a.md").Content, "\uFEFF"))
	assert.Equal(t, filepath.Join(w.root, "a.md"), ann.doc("a.md").SourcePath)

	require.NoError(t, os.Chtimes(filepath.Join(w.root, "ops", "Run_Book-v2.TXT"), time.Time{}, time.UnixMilli(1500)))
	require.NoError(t, os.WriteFile(filepath.Join(w.root, "ops", "abc.md"), []byte("abc"), 0o644))
	ann.do("register_vault", `{"path":%q}`, filepath.Join(w.root, "ops"))
	assert.Equal(t, []string{"Run_Book-v2.TXT", "abc.md"}, paths(do[abi.DocsResult](ann, "list_vault_docs").Docs))
	assert.Equal(t, "1970-01-01T00:00:01.500Z", ann.doc("Run_Book-v2.TXT").UpdatedAt)
	assert.Equal(t, "ba7816bf", w.sql.Value(`SELECT substr(content_hash, 1, 8) FROM macp_ext_vault_docs WHERE content = 'abc'`))
}

func TestD14_VaultStaysInsideItsRootsAndLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, outside := w.register("ann"), testenv.WriteFiles(t, w.root+"-sibling", map[string]string{"secret.md": "x"})
	ann.index(map[string]string{"a.md": "x", "b.md": strings.Repeat("x", 1<<20), ".private/a.md": "x"})
	require.NoError(t, os.Symlink(outside, filepath.Join(w.root, "out")))
	refused := func(code abi.Code, path string) {
		t.Helper()
		assert.Equal(t, "path", ann.refused(code, "register_vault", `{"path":%q}`, path)["field"])
	}
	for _, path := range []string{outside, w.root + "/..", w.root + "/out"} {
		refused(abi.ErrForbidden, path)
	}
	refused(abi.ErrInvalid, w.root+"/a.md")
	w.dispatcher.Vault.MaxFiles = 1
	refused(abi.ErrInvalid, w.root)
	w.dispatcher.Vault.MaxFiles = 0
	w.dispatcher.Vault.MaxTotalMB = 1
	refused(abi.ErrInvalid, w.root)
	ann.do("register_vault", `{"path":%q}`, w.root+"/.private")

	ann = ann.withToken(abi.Permissions{Workspace: abi.WorkspaceAccess{Vault: "write"}})
	for _, path := range []string{w.root + "/.private", outside + "/missing", w.root + "/out/missing"} {
		refused(abi.ErrForbidden, path)
	}
	refused(abi.ErrInvalid, w.root+"/missing")
}

func TestScores(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	files := map[string]string{
		"both.md": "LONGER ab ab", "long.md": "longer", "none.md": "", "x/short.md": "ab", "x/tie.md": "ab", "z-newer.md": "ab",
	}
	for name := range files {
		testenv.WriteFiles(t, w.root, map[string]string{name: files[name]})
		require.NoError(t, os.Chtimes(filepath.Join(w.root, name), time.Time{}, time.Unix(int64(strings.Count(name, "z")), 0)))
	}
	ann.index(nil)
	search := func(input string) []string { return paths(do[abi.DocsResult](ann, "search_vault", input).Docs) }
	ranked := []string{"both.md", "long.md", "z-newer.md", "x/short.md", "x/tie.md"}
	assert.Equal(t, ranked, search(`{"query":" ab\u00a0Longer "}`))
	assert.Equal(t, ranked[:2], search(`{"query":"ab longer","limit":2}`))
	assert.Equal(t, "long.md", search(`{"query":"ab ab ab ab longer","limit":9007199254740991}`)[4], "a repeat in the query counts again")
	assert.Equal(t, ranked[3:4], search(`{"query":"ab","tags":["X"],"limit":1}`))
	assert.Empty(t, search(`{"query":" "}`))
	var words string
	for r := range rune(129) {
		words += " " + string(0x4e00+r)
	}
	assert.Equal(t, "query", ann.refused(abi.ErrTooLarge, "search_vault", `{"query":%q}`, words)["field"])
}

func TestD15_Snippets(t *testing.T) {
	t.Parallel()
	ann, repeat := newWorld(t).register("ann"), strings.Repeat
	for source, want := range map[string]string{
		"a Word here":             "a Word here",
		repeat("x", 201):          repeat("x", 197) + "...",
		"word" + repeat("x", 137): "...word" + repeat("x", 136) + "...",
		repeat("İ", 100) + "word": "..." + repeat("İ", 60) + "word...",
		repeat("😀", 40) + "xword" + "y" + repeat("😀", 80): "..." + repeat("😀", 29) + "xwordy" + repeat("😀", 67) + "...",
	} {
		ann.do("resolve_memory", `{"scope":"agent","key":"😀","chosenValue":%q}`, source)
		hit := do[abi.QueryContextResult](ann, "query_context", `{"query":"word 😀"}`).Results[0]
		assert.Equal(t, want, hit.Snippet)
		assert.Equal(t, 2+4*strings.Count(strings.ToLower(source), "word"), hit.Score)
	}
}

func TestSearchEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.register("ann").index(map[string]string{"a.md": "", "b.md": ""})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	visited := 0
	err := w.dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
		return t.Search().Passages(store.KindDoc, nil, func(store.Passage) bool {
			visited++
			cancel()
			return true
		})
	})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, visited)
}

package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testwasm"
)

const greedy = `{
	"id": "greedy", "version": "1", "abi": 1, "entry": "out/p.wasm",
	"agent": {"channels": ["ops"], "profileSlug": "dev"},
	"permissions": {
		"direct": ["a*"], "maxPriority": "interrupt", "evict": true, "workspace": {"tasks": "write"},
		"http": ["https://*.example.com"], "read": {"docs": {"path": "link", "include": ["**/*.md"]}}
	},
	"secrets": [{"env": "KEY", "origin": "https://API.example.org:443", "header": "X-Key", "prefix": "k "}],
	"limits": {"cpuMs": 20000, "stateMB": 65, "sendMBPerHour": 0, "httpPerMinute": 601, "httpPerDay": 5},
	"timers": [{"name": "t", "everyMs": 5}], "watches": [{"kind": "memory"}]
}`

func TestAllThatAManifestAsksIsSpelledOut(t *testing.T) {
	project, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.Symlink("..", filepath.Join(project, "link")))
	m, err := ParseManifest([]byte(greedy))
	require.NoError(t, err)
	resolved, err := Resolve(m, config.Entry{}, project)
	require.NoError(t, err)
	secret := `have the secret in your variable "KEY" sent to "https://API.example.org:443"`
	assert.Subset(t, resolved.Requests, []string{
		`send requests to "https://*.example.com", "https://api.example.org"`, secret,
		fmt.Sprintf(`read the files "**/*.md" under %q`, filepath.Dir(project)),
		"raise limits.cpuMs from 10000 to 20000", "raise limits.stateMB from 64 to 65",
		"lift limits.sendMBPerHour", "raise limits.httpPerMinute from 600 to 601",
	})
	assert.Equal(t, "link", m.Permissions.Read["docs"].Path, "the manifest is left as it was")

	m.Agent, m.Watches, m.Limits = abi.AgentSettings{}, nil, abi.Limits{}
	_, err = Resolve(m, config.Entry{Permissions: &abi.Permissions{}}, project)
	require.ErrorContains(t, err, "secret KEY is for https://api.example.org, which permissions.http does not grant")
	resolved, err = Resolve(m, config.Entry{Permissions: &abi.Permissions{HTTP: []string{"https://api.example.org"}}}, project)
	require.NoError(t, err)
	assert.Equal(t, []string{secret}, resolved.Requests, "to grant an origin is not to hand it a secret")

	for value, want := range map[string]string{" ": "KEY is not set", "a\nb": "line break"} {
		_, _, err = resolved.ReadSecrets(nil, func(string) string { return value })
		assert.ErrorContains(t, err, want)
	}
}

func TestBadGrantsAndSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`"permissions": {"read": {"a": {"path": ".", "include": []}}}`:               "include is empty",
		`"permissions": {"read": {"a": {"path": ".", "include": ["*.md/../**"]}}}`:   "must be from the folder",
		`"permissions": {"http": ["example.com"]}`:                                   "is not an origin",
		`"permissions": {"read": {"a": null}}`:                                       "read.a.path is required",
		`"permissions": {"read": {"a": {}}}`:                                         "read.a.path is required",
		`"permissions": {"read": {"A b": {"path": "."}}}`:                            "may hold only",
		`"secrets": [{"env": "K", "origin": "https://*.example.com"}]`:               "one origin",
		`"secrets": [{"env": "PGPASSWORD", "origin": "https://a.example"}]`:          "the host's own variable",
		`"secrets": [{"env": "https_proxy", "origin": "https://a.example"}]`:         "the host's own variable",
		`"secrets": [{"env": "MACP_API_KEY", "origin": "https://a.example"}]`:        "the host's own variable",
		`"secrets": [{"env": "K", "origin": "https://a.example", "header": "Host"}]`: "cannot go in the header",
	} {
		_, err := ParseManifest([]byte(`{"id": "p", ` + text + `}`))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzManifest(f *testing.F) {
	section := func(content string) []byte {
		return []byte(testwasm.Header + "\x00" + testwasm.Sized(testwasm.Sized(abi.ManifestSection)+content))
	}
	f.Add([]byte(greedy))
	f.Add([]byte(`{"id":"a","permissions":{"read":{"a":{"path":"/"}}}}`))
	f.Add(section(`{"id":"a"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		// As a whole module, and as the text of the section.
		for _, wasm := range [][]byte{data, section(string(data))} {
			p := Package{Code: wasm, Manifest: abi.Manifest{ID: "bare"}}
			if p.readEmbeddedManifest() != nil {
				continue
			}
			m := p.Manifest
			require.NoError(t, shape.CheckSlug("id", m.ID))
			require.True(t, filepath.IsLocal(m.Entry))
			resolved, err := Resolve(m, config.Entry{}, ".")
			require.NoError(t, err)
			prompt := strings.Join(resolved.Requests, "")
			require.False(t, strings.ContainsFunc(prompt, unicode.IsControl), "a request could forge the prompt")
			if len(resolved.Requests) == 0 {
				g := resolved.Grant
				require.Zero(t, len(g.Channels)+len(g.Direct)+len(g.HTTP)+len(g.Read))
				require.Zero(t, len(resolved.Secrets)+len(resolved.Agent.ProfileSlug))
				require.True(t, !g.Evict && g.Workspace == abi.WorkspaceAccess{})
				require.True(t, resolved.Limits.MemoryMB <= 128 && *resolved.Limits.SendMBPerHour > 0)
			}
			again, err := ParseManifest(shape.Encode(m))
			require.NoError(t, err)
			require.Equal(t, shape.Encode(m), shape.Encode(again))
		}
	})
}

func TestManifestMayHaveOpenClawsDescriptiveKeys(t *testing.T) {
	m, err := ParseManifest([]byte(`{
		"id": "notes", "name": "Team notes", "categories": ["memory"], "catalog": {"featured": true},
		"uiHints": {"folder": {"label": "Folder"}}, "configGroups": [{"id": "main", "title": "Main", "properties": ["folder"]}]
	}`))
	require.NoError(t, err)
	assert.Contains(t, string(shape.Encode(m)), `"name":"Team notes"`)
	_, err = ParseManifest([]byte(`{"id": "notes", "skills": ["./skills"]}`))
	assert.ErrorContains(t, err, "skills is not a known key", "a key that promises behaviour is not ignored")
}

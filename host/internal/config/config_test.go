package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testenv"
)

type values = map[string]string

// load takes flags and variables in one map, since their names cannot clash.
func load(dir string, given values) (*Config, error) {
	lookup := func(name string) string { return given[name] }
	return Load(Sources{WorkDir: dir, Flag: lookup, Getenv: lookup})
}

func mustLoad(t *testing.T, dir string, given values) *Config {
	t.Helper()
	c, err := load(dir, given)
	require.NoError(t, err)
	return c
}

func TestDefaults(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "My Project (2)")
	c := mustLoad(t, dir, values{"MACP_DB_PATH": " "})
	assert.Equal(t, []string{filepath.Join(dir, ".macp", "my-project-2.macp.db"), "my-project-2", "full", "127.0.0.1:3001"},
		[]string{c.DBPath, c.DefaultChannel, c.Durability, string(c.Listen)})

	for _, blank := range []string{"", "# nothing yet\n", "---\n"} {
		assert.Equal(t, "full", mustLoad(t, testenv.WriteFiles(t, t.TempDir(), values{"macp.yaml": blank}), nil).Durability)
	}

	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	assert.Equal(t, filepath.Join(home, ".macp", "projects", "ferry.macp.db"), mustLoad(t, dir, values{"MACP_PROJECT_ID": "Ferry"}).DBPath)
}

func TestPrecedenceAndRelativePaths(t *testing.T) {
	root := testenv.WriteFiles(t, t.TempDir(), values{
		"a/b/file.txt":      "",
		".macp/config.json": `{"version":1,"packageName":"macp-mcp","projectId":"json","defaultChannel":"json","dbPath":"json.db"}`,
	})
	below := filepath.Join(root, "a", "b")
	assert.Equal(t, filepath.Join(root, ".macp", "json.db"), mustLoad(t, below, nil).DBPath)

	testenv.WriteFiles(t, root, values{
		"macp.yaml":       "dbPath: data/yaml.db\ndefaultChannel:\nshutdownGrace: 1m\ntls: {cert: c.pem, key: k.pem}",
		"else/other.yaml": "listen: ':1'",
	})
	c := mustLoad(t, below, nil)
	assert.Equal(t, []string{filepath.Join(root, "data", "yaml.db"), "json", filepath.Join(root, "c.pem")},
		[]string{c.DBPath, c.DefaultChannel, c.TLS.Cert})
	assert.EqualValues(t, time.Minute, c.ShutdownGrace)
	assert.Equal(t, filepath.Join(below, "env.db"), mustLoad(t, below, values{"MACP_DB_PATH": "env.db"}).DBPath)
	assert.Equal(t, filepath.Join(below, "flag.db"), mustLoad(t, below, values{"MACP_DB_PATH": "env.db", "db": "flag.db"}).DBPath)
	assert.Equal(t, c.DBPath, mustLoad(t, t.TempDir(), values{"MACP_PROJECT_ROOT": below}).DBPath)
	assert.EqualValues(t, ":1", mustLoad(t, root, values{"config": "else/other.yaml"}).Listen)
}

const entries = `# A comment.
plugins:
  entries:
    triage:
      replicas: 2
      config: {model: gpt-5, a.b: {1: ünï}, since: 2026-01-02}
      env: {URL: "https://tickets.example", V: 1.10, DEBUG: true}
      permissions: {channels: [ops], maxPriority: interrupt}
      limits: {memoryMB: 64, writesPerSecond: 0}
    bare:
`

func TestEntriesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(entries)
	for _, text := range []string{entries, "\uFEFF" + strings.ReplaceAll(entries, "\n", "\r\n"), utf16} {
		c := mustLoad(t, testenv.WriteFiles(t, t.TempDir(), values{"macp.yaml": text}), nil)
		require.Contains(t, c.Plugins.Entries, "bare")
		triage, err := c.Entry("triage")
		require.NoError(t, err)
		assert.JSONEq(t, `{"model":"gpt-5","a.b":{"1":"ünï"},"since":"2026-01-02"}`, string(triage.Config))
		assert.Equal(t, values{"URL": "https://tickets.example", "V": "1.10", "DEBUG": "true"}, triage.Env)
		assert.Equal(t, &abi.Permissions{Channels: []string{"ops"}, MaxPriority: new(abi.Interrupt)}, triage.Permissions)
		assert.Equal(t, abi.Limits{MemoryMB: 64, WritesPerSecond: new(0)}, triage.Limits)
	}
}

func TestErrorsNameTheKeyAndTheFile(t *testing.T) {
	for text, want := range (values{
		"lisen: x":                             `lisen is not a known key; the nearest is "listen"`,
		"zzz: x":                               "of dbPath, projectId, ",
		"logLevel: info\n---\nlisten: x":       "would not be read",
		"db: x":                                `the nearest is "dbPath"`,
		"listen: 3001":                         "listen must be a host and a port",
		"durability: fast":                     "durability must be one of full, normal",
		"shutdownGrace: 5":                     "shutdownGrace must be a duration",
		"tls: {cert: c}":                       "tls.key is required",
		"plugins: {load: {paths: x}}":          "plugins.load.paths must be a list",
		"schedules: {a: {cron: daily, to: b}}": `schedules.a: cron "daily" is not an expression`,
		"schedules: {a: {cron: '0 0 30 2 *', to: b}}":               "never comes",
		"schedules: {a: {cron: '@daily', timezone: Berlin, to: b}}": `timezone "Berlin"`,
		"schedules: {a: {cron: '@daily'}}":                          "it needs either to",
		"webhooks: {a: {to: b}}":                                    "webhooks.a.secretEnv is required",
		"webhooks: {a: }":                                           "webhooks.a: secretEnv is required",
		"plugins:\n\tentries: {}":                                   "has a tab",
		"listen: a:1\nlisten: b:2":                                  "already defined",
		"- a list":                                                  "line 1",
	}) {
		dir := testenv.WriteFiles(t, t.TempDir(), values{"macp.yaml": text})
		_, err := load(dir, nil)
		require.ErrorContains(t, err, filepath.Join(dir, "macp.yaml")+": ")
		assert.ErrorContains(t, err, want)
	}
	for want, given := range map[string]values{
		"MACP_DURABILITY must be one of": {"MACP_DURABILITY": "x"},
		"--listen must be a host":        {"listen": "x"},
		"missing.yaml":                   {"config": "missing.yaml"},
	} {
		_, err := load(t.TempDir(), given)
		assert.ErrorContains(t, err, want)
	}
	_, err := load(t.TempDir(), values{"db": "mysql://user:secret@db/bus"})
	assert.ErrorContains(t, err, "must look like postgres://")
}

func TestBadEntryIsAnErrorOfThatEntryAlone(t *testing.T) {
	c := mustLoad(t, testenv.WriteFiles(t, t.TempDir(), values{"macp.yaml": `plugins:
  entries:
    typo: {plugin: other, replicas: 2, limits: {memoryMb: 1}}
    list: {permissions: {direct: bob}}
    word: yes
    good: {config: {x: .nan}}
`}), nil)
	for id, want := range (values{
		"typo": `plugins.entries.typo.limits.memoryMb is not a known key; the nearest is "memoryMB"`,
		"list": "plugins.entries.list.permissions.direct must be a list", "word": "plugins.entries.word must be an object",
	}) {
		_, err := c.Entry(id)
		assert.EqualError(t, err, want)
	}
	typo, _ := c.Entry("typo")
	assert.Equal(t, "other [typo-1 typo-2]", fmt.Sprint(typo.Plugin, " ", typo.AgentIDs("typo")))
	good, err := c.Entry("good")
	require.NoError(t, err)
	assert.JSONEq(t, `{"x":".nan"}`, string(good.Config))
}

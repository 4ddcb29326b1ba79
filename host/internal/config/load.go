package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"

	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/shape"
)

// Setting is a key that has a flag and a variable.
type Setting struct{ Key, Flag, Variable string }

// Settings lists them.
var Settings = []Setting{
	{"dbPath", "db", "MACP_DB_PATH"},
	{"projectId", "project-id", "MACP_PROJECT_ID"},
	{"defaultChannel", "", "MACP_DEFAULT_CHANNEL"},
	{"durability", "durability", "MACP_DURABILITY"},
	{"cacheDir", "", "MACP_CACHE_DIR"},
	{"logLevel", "log-level", "MACP_LOG_LEVEL"},
	{"logFormat", "log-format", "MACP_LOG_FORMAT"},
	{"retention", "retention", "MACP_RETENTION"},
	{"listen", "listen", "MACP_LISTEN"},
	{"shutdownGrace", "shutdown-grace", "MACP_SHUTDOWN_GRACE"},
	{"assistantLease", "assistant-lease", "MACP_ASSISTANT_LEASE"},
}

// Sources is where settings come from. Blank means unset.
type Sources struct {
	WorkDir string
	// Flag returns the value of a flag that was given, "config" among them.
	Flag   func(name string) string
	Getenv func(name string) string
	// SkipProjectFile leaves out .macp/config.json.
	SkipProjectFile bool
	// PreferOwnBus settles which bus a copy of a project has, if its .macp/config.json names the original's.
	PreferOwnBus bool
}

// FlagError is a bad value on the command line, which is wrong usage.
type FlagError struct{ error }

// Load reads and checks each source by itself, so that an error names where
// the value stands, and then merges them.
func Load(src Sources) (*Config, error) {
	env := func(name string) string { return strings.TrimSpace(src.Getenv(name)) }
	start := filepath.Clean(src.WorkDir)
	if given := env("MACP_PROJECT_ROOT"); given != "" {
		var err error
		if start, err = namedRoot(resolve(src.WorkDir, given), src.WorkDir); err != nil {
			return nil, err
		}
	}
	named := resolve(src.WorkDir, cmp.Or(src.Flag("config"), env("MACP_CONFIG")))
	found, err := readFiles(start, named, src.SkipProjectFile)
	if err != nil {
		return nil, err
	}
	root := found.root
	given := map[string]any{}
	for _, s := range Settings {
		flag := strings.TrimSpace(src.Flag(s.Flag))
		value := cmp.Or(flag, env(s.Variable))
		if value == "" {
			continue
		}
		if bad, ok := errors.AsType[*shape.Error](check(map[string]any{s.Key: value})); ok && flag != "" {
			return nil, FlagError{fmt.Errorf("--%s %s", s.Flag, bad.Problem)}
		} else if ok {
			return nil, fmt.Errorf("%s %s", s.Variable, bad.Problem)
		}
		given[s.Key] = value
	}
	resolvePaths(given, src.WorkDir)
	if found.twoBuses != nil && given["dbPath"] == nil && given["projectId"] == nil && !src.PreferOwnBus {
		return nil, found.twoBuses
	}

	k := koanf.New(".")
	for _, layer := range append(found.layers, given) {
		if err := k.Load(confmap.Provider(layer, ""), nil); err != nil {
			return nil, err
		}
	}
	c := &Config{Project: root, Private: []string{named, filepath.Join(root, "macp.yaml")}, APIKey: env("MACP_API_KEY")}
	if err := shape.Decode(shape.Encode(k.Raw()), c); err != nil {
		return nil, err
	}
	c.IDFromFolder = c.ProjectID == ""
	if c.IDFromFolder {
		if c.ProjectID, err = findProjectID(root, c.DBPath != ""); err != nil {
			return nil, err
		}
	}
	c.ProjectID = Slug(c.ProjectID)
	c.DefaultChannel = cmp.Or(c.DefaultChannel, c.ProjectID)
	if c.TLS != nil {
		c.Private = append(c.Private, c.TLS.Key)
	}
	if c.Vault.Roots == nil {
		c.Vault.Roots = []string{root}
	}
	name := c.ProjectID + dbSuffix
	if given["projectId"] != nil && given["dbPath"] == nil {
		// A project named from outside is the same one from any folder.
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("finding the project's database: %w", err)
		}
		c.DBPath = filepath.Join(home, ".macp", "projects", name)
	}
	c.DBPath = cmp.Or(c.DBPath, filepath.Join(root, ".macp", name))
	if c.DBName = c.DBPath; pgurl.IsURL(c.DBPath) {
		if c.DBName, err = pgurl.Name(c.DBPath); err != nil {
			return nil, err
		}
		sum := sha256.Sum256([]byte(c.DBName))
		c.DBURL, c.DBPath = c.DBPath, filepath.Join(root, ".macp", fmt.Sprintf("postgres-%x.db", sum[:4]))
		c.Private = append(c.Private, filepath.Join(root, ProjectFile))
	}
	return c, nil
}

var notSlug = regexp.MustCompile(`[^a-z0-9]+`)

// Slug is how the MACP reference makes an id of any text.
func Slug(text string) string {
	return cmp.Or(strings.Trim(notSlug.ReplaceAllString(strings.ToLower(text), "-"), "-"), "macp")
}

func resolve(base, path string) string {
	if path == "" || filepath.IsAbs(path) || pgurl.IsURL(path) {
		return path
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return filepath.Join(base, path)
}

func resolvePaths(layer map[string]any, base string) {
	for _, key := range []string{"dbPath", "cacheDir", "cert", "key"} {
		if path, ok := layer[key].(string); ok {
			layer[key] = resolve(base, path)
		}
	}
	for _, key := range []string{"roots", "paths", "packs", "manifests"} {
		paths, _ := layer[key].([]any)
		for i, path := range paths {
			paths[i] = resolve(base, path.(string))
		}
	}
	for _, key := range []string{"tls", "vault", "plugins", "load", "runs"} {
		if section, ok := layer[key].(map[string]any); ok {
			resolvePaths(section, base)
		}
	}
}

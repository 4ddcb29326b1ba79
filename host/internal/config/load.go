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

// Setting is a key that an environment variable can set. Most have a flag too.
type Setting struct{ Key, Flag, Variable string }

// Settings lists the keys that can be set from outside the settings files.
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

// Sources says where settings come from. A blank value counts as unset.
type Sources struct {
	WorkDir string
	// Flag returns the value of a flag that was given, "config" among them.
	Flag   func(name string) string
	Getenv func(name string) string
	// SkipProjectFile leaves out .macp/config.json.
	SkipProjectFile bool
	// PreferOwnBus makes a copy of a project use its own database, when its .macp/config.json names the original's.
	PreferOwnBus bool
}

// FlagError is a bad value on the command line, which is wrong usage.
type FlagError struct{ error }

func (src Sources) env(name string) string { return strings.TrimSpace(src.Getenv(name)) }

// Load reads and checks each source by itself, so that an error names the source
// of the bad value, and then merges them.
func Load(src Sources) (*Config, error) {
	start, err := src.startDir()
	if err != nil {
		return nil, err
	}
	yamlPath := resolve(src.WorkDir, cmp.Or(src.Flag("config"), src.env("MACP_CONFIG")))
	found, err := readFiles(start, yamlPath, src.SkipProjectFile)
	if err != nil {
		return nil, err
	}
	overrides, err := src.overrides()
	if err != nil {
		return nil, err
	}
	overridesDB := overrides["dbPath"] != nil
	overridesID := overrides["projectId"] != nil
	if found.ambiguousDB != nil && !overridesDB && !overridesID && !src.PreferOwnBus {
		return nil, found.ambiguousDB
	}

	c := &Config{
		Project: found.root,
		Private: []string{yamlPath, filepath.Join(found.root, yamlFile)},
		APIKey:  src.env("MACP_API_KEY"),
	}
	if err := c.merge(append(found.layers, overrides)); err != nil {
		return nil, err
	}
	if err := c.fillDefaults(); err != nil {
		return nil, err
	}
	if overridesID && !overridesDB {
		// A project that a flag or a variable names is the same project from any folder.
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("finding the project's database: %w", err)
		}
		c.DBPath = filepath.Join(home, ".macp", "projects", c.ProjectID+dbSuffix)
	}
	if err := c.resolveDatabase(); err != nil {
		return nil, err
	}
	return c, nil
}

// startDir returns the folder from which the search for settings files goes up.
func (src Sources) startDir() (string, error) {
	named := src.env("MACP_PROJECT_ROOT")
	if named == "" {
		return filepath.Clean(src.WorkDir), nil
	}
	return resolveNamedRoot(resolve(src.WorkDir, named), src.WorkDir)
}

// overrides returns the layer of settings that flags and variables give.
func (src Sources) overrides() (map[string]any, error) {
	layer := map[string]any{}
	for _, s := range Settings {
		flag := strings.TrimSpace(src.Flag(s.Flag))
		value := cmp.Or(flag, src.env(s.Variable))
		if value == "" {
			continue
		}
		err := checkLayer(map[string]any{s.Key: value})
		if bad, ok := errors.AsType[*shape.Error](err); ok {
			if flag != "" {
				return nil, FlagError{fmt.Errorf("--%s %s", s.Flag, bad.Problem)}
			}
			return nil, fmt.Errorf("%s %s", s.Variable, bad.Problem)
		}
		layer[s.Key] = value
	}
	resolvePaths(layer, src.WorkDir)
	return layer, nil
}

// merge decodes layers of settings into c. A later layer overrides an earlier one.
func (c *Config) merge(layers []map[string]any) error {
	k := koanf.New(".")
	for _, layer := range layers {
		if err := k.Load(confmap.Provider(layer, ""), nil); err != nil {
			return err
		}
	}
	return shape.Decode(shape.Encode(k.Raw()), c)
}

// fillDefaults sets the fields that depend on the project's folder or on other settings, apart from the database.
func (c *Config) fillDefaults() error {
	c.IDFromFolder = c.ProjectID == ""
	if c.IDFromFolder {
		id, err := findProjectID(c.Project, c.DBPath != "")
		if err != nil {
			return err
		}
		c.ProjectID = id
	}
	c.ProjectID = Slug(c.ProjectID)
	c.DefaultChannel = cmp.Or(c.DefaultChannel, c.ProjectID)
	if c.TLS != nil {
		c.Private = append(c.Private, c.TLS.Key)
	}
	if c.Vault.Roots == nil {
		c.Vault.Roots = []string{c.Project}
	}
	return nil
}

// resolveDatabase sets DBPath, DBURL and DBName from the dbPath setting, which is a path, a URL or empty.
func (c *Config) resolveDatabase() error {
	folder := filepath.Join(c.Project, ".macp")
	if !pgurl.IsURL(c.DBPath) {
		c.DBPath = cmp.Or(c.DBPath, filepath.Join(folder, c.ProjectID+dbSuffix))
		c.DBName = c.DBPath
		return nil
	}
	name, err := pgurl.Name(c.DBPath)
	if err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(name))
	c.DBName = name
	c.DBURL = c.DBPath
	c.DBPath = filepath.Join(folder, fmt.Sprintf("postgres-%x.db", sum[:4]))
	c.Private = append(c.Private, filepath.Join(c.Project, ProjectFile)) // it may hold the URL's password
	return nil
}

var notSlug = regexp.MustCompile(`[^a-z0-9]+`)

// Slug makes an id of any text, in the same way as the MACP reference.
func Slug(text string) string {
	slug := notSlug.ReplaceAllString(strings.ToLower(text), "-")
	return cmp.Or(strings.Trim(slug, "-"), "macp")
}

// resolve makes a path absolute, from base or from "~/". It leaves an empty path and a PostgreSQL URL as they are.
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

// resolvePaths resolves every path in a checked layer of settings.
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

package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"strings"
	"time"
)

// Config holds the settings, with defaults filled in and paths made absolute.
type Config struct {
	DBPath         string `json:"dbPath"`
	ProjectID      string `json:"projectId"`
	DefaultChannel string `json:"defaultChannel" check:"name"`
	Durability     string `json:"durability" check:"enum=full|normal,default=full"`
	CacheDir       string `json:"cacheDir"`
	LogLevel       string `json:"logLevel" check:"enum=debug|info|warn|error"`
	LogFormat      string `json:"logFormat" check:"enum=text|json"`
	// Retention is how long finished records are kept. Zero means for ever.
	Retention Duration `json:"retention"`

	Listen Address `json:"listen" check:"default=127.0.0.1:3001"`
	TLS    *TLS    `json:"tls"`
	// AllowInsecure lets the host listen on an address other than loopback without TLS.
	AllowInsecure bool `json:"allowInsecure"`
	// AllowedHosts lists the names by which a proxy or the network reaches the host.
	AllowedHosts  []string `json:"allowedHosts" check:"name"`
	ShutdownGrace Duration `json:"shutdownGrace"`
	// AssistantLease is how long an assistant's session outlives its process.
	AssistantLease Duration `json:"assistantLease"`

	Vault   Vault   `json:"vault"`
	Sandbox Sandbox `json:"sandbox"`
	Turns   Turns   `json:"turns"`

	Plugins struct {
		Allow []string `json:"allow" check:"slug"`
		Deny  []string `json:"deny" check:"slug"`
		Load  struct {
			Paths []string `json:"paths" check:"min=1"`
		} `json:"load"`
		// Entries are read one by one by Config.Entry, so that a bad entry stops only its plugin.
		Entries map[string]json.RawMessage `json:"entries"`
	} `json:"plugins"`
	Runs      Runs                `json:"runs"`
	Schedules map[string]Schedule `json:"schedules"`
	Webhooks  map[string]Webhook  `json:"webhooks"`

	// Project is the project's folder.
	Project string `json:"-"`
	// Private lists the files that hold the host's settings and keys.
	Private []string `json:"-"`
	// DBURL is set if dbPath names PostgreSQL. DBPath is then only the prefix for the names of the host's local files.
	DBURL string `json:"-"`
	// DBName names the database in messages. It is the path, or the URL without its password.
	DBName string `json:"-"`
	// APIKey comes only from the environment, to keep it out of committed files.
	APIKey string `json:"-"`

	// IDFromFolder says that no setting gave ProjectID.
	IDFromFolder bool `json:"-"`
}

// Runs says where scenarios and agents come from, and sets the limits for worker processes.
type Runs struct {
	Packs     []string `json:"packs" check:"min=1"`
	Manifests []string `json:"manifests" check:"min=1"`
	// PassEnv lists globs of the variables that workers inherit, beside the usual ones.
	PassEnv    []string `json:"passEnv" check:"name"`
	MaxWorkers int      `json:"maxWorkers" check:"min=1"`
}

// TLS names the PEM files to serve with.
type TLS struct {
	Cert string `json:"cert" check:"required"`
	Key  string `json:"key" check:"required"`
}

// Address is a host and a port.
type Address string

// UnmarshalJSON refuses text that is not a host and a port.
func (a *Address) UnmarshalJSON(data []byte) error {
	*a = Address(strings.Trim(string(data), `"`))
	if _, _, err := net.SplitHostPort(string(*a)); err != nil {
		return errors.New("must be a host and a port, such as 127.0.0.1:3001")
	}
	return nil
}

// Duration is a length of time that is written with its unit.
type Duration time.Duration

// UnmarshalJSON reads text such as "30s".
func (d *Duration) UnmarshalJSON(data []byte) error {
	parsed, err := time.ParseDuration(strings.Trim(string(data), `"`))
	if err != nil || parsed <= 0 {
		return errors.New("must be a duration above zero, such as 30s, 2m or 168h")
	}
	*d = Duration(parsed)
	return nil
}

// Vault says which folders the vault may read, and how much. A zero limit takes its default.
type Vault struct {
	// Roots holds absolute paths. With none, every folder is refused.
	Roots []string `json:"roots" check:"min=1"`
	// MaxFileMB is the size above which a file is skipped.
	MaxFileMB int `json:"maxFileMB" check:"min=1,max=512"`
	// A folder with more than MaxFiles, or more than MaxTotalMB in them, is refused.
	MaxFiles   int `json:"maxFiles" check:"min=1"`
	MaxTotalMB int `json:"maxTotalMB" check:"min=1,max=65536"`
}

// Sandbox holds the limits that all of a host's plugins share. A zero field takes its default.
type Sandbox struct {
	// MemoryMB bounds all instances together.
	MemoryMB int `json:"memoryMB" check:"min=2,max=16777216"`
	// CompileMs and CompileMB bound the compiling of one module.
	CompileMs int `json:"compileMs" check:"min=1,max=86400000"`
	CompileMB int `json:"compileMB" check:"min=16,max=1048576"`
}

// Turns says how long, and in how much room, the journals of finished turns are kept. A field left out takes its default.
type Turns struct {
	Keep   *DurationOrZero `json:"keep"`
	KeepMB int             `json:"keepMB" check:"min=1,max=16777216"`
}

// KeepFor returns Keep or its default.
func (t Turns) KeepFor() time.Duration {
	if t.Keep == nil {
		return 72 * time.Hour
	}
	return time.Duration(*t.Keep)
}

// KeepBytes returns KeepMB or its default, in bytes.
func (t Turns) KeepBytes() int64 { return int64(cmp.Or(t.KeepMB, 1024)) << 20 }

// DurationOrZero is a Duration that may also be 0.
type DurationOrZero time.Duration

// UnmarshalJSON reads text such as "72h", or 0.
func (d *DurationOrZero) UnmarshalJSON(data []byte) error {
	parsed, err := time.ParseDuration(strings.Trim(string(data), `"`))
	if err != nil || parsed < 0 {
		return errors.New("must be 0, or a duration such as 30m or 72h")
	}
	*d = DurationOrZero(parsed)
	return nil
}

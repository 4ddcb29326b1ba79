package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

const maxManifestBytes = 1 << 20

var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ReadManifest reads the manifest in a plugin's folder, and returns its text too.
func ReadManifest(dir string) (abi.Manifest, []byte, error) {
	path := filepath.Join(dir, abi.ManifestFile)
	text, err := textfile.Read(path, maxManifestBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return abi.Manifest{}, nil, fmt.Errorf("%s is not a plugin's folder: it has no %s", dir, abi.ManifestFile)
	}
	if err != nil {
		return abi.Manifest{}, nil, err
	}
	manifest, err := ParseManifest(text)
	if err != nil {
		return manifest, text, fmt.Errorf("%s: %w", path, err)
	}
	return manifest, text, nil
}

// ParseManifest decodes and checks a manifest. Even with an error, the result has its id, if the id itself is valid.
func ParseManifest(text []byte) (abi.Manifest, error) {
	// The version comes first, since a manifest for a later ABI may rightly have keys that are unknown here.
	var head struct {
		ID  string `json:"id" check:"required,slug"`
		ABI int    `json:"abi"`
	}
	if err := shape.DecodeKnown(text, &head); err != nil {
		return abi.Manifest{}, err
	}
	if head.ABI > abi.Version {
		err := fmt.Errorf("it is written for ABI %d and this host has ABI %d", head.ABI, abi.Version)
		return abi.Manifest{ID: head.ID}, WithFix(err, "upgrade macp-host")
	}
	var m abi.Manifest
	if err := shape.Decode(text, &m); err != nil {
		m.ID = head.ID
		return m, err
	}
	return m, checkManifest(m)
}

func checkManifest(m abi.Manifest) error {
	if !filepath.IsLocal(m.Entry) {
		return fmt.Errorf("entry %q must stay inside the plugin's folder", m.Entry)
	}
	// Resolving it now shows the author a bad grant or secret at build time.
	if _, err := Resolve(m, config.Entry{}, "."); err != nil {
		return err
	}
	if _, err := schema.Compile(m.ConfigSchema); err != nil {
		return fmt.Errorf("configSchema: %w", err)
	}
	if err := checkTools(m.Tools); err != nil {
		return err
	}
	for i, hook := range m.Hooks {
		if slices.ContainsFunc(m.Hooks[:i], func(other abi.Hook) bool { return other.Name == hook.Name }) {
			return fmt.Errorf("hooks has %q twice", hook.Name)
		}
	}
	return nil
}

func checkTools(tools []abi.Tool) error {
	for i, tool := range tools {
		if !toolName.MatchString(tool.Name) {
			return fmt.Errorf("tools[%d].name may hold up to 64 letters, digits, - and _, not %q", i, tool.Name)
		}
		if hasTool(tools[:i], tool.Name) {
			return fmt.Errorf("tools has %q twice", tool.Name)
		}
		if _, err := schema.Compile(tool.InputSchema); err != nil {
			return fmt.Errorf("tools[%d].inputSchema: %w", i, err)
		}
	}
	return nil
}

func hasTool(tools []abi.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(tool abi.Tool) bool { return tool.Name == name })
}

// EmbedManifest puts a manifest into a module. The manifest's white space makes no difference to the result.
func EmbedManifest(wasm, manifest []byte) ([]byte, error) {
	module, err := wasmedit.Parse(wasm)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, manifest); err != nil {
		return nil, err
	}
	module.SetCustom(abi.ManifestSection, compact.Bytes())
	return module.Bytes(), nil
}

// Configure checks the operator's config for a plugin against the manifest's schema, and returns it with the defaults.
func Configure(m abi.Manifest, config json.RawMessage) (json.RawMessage, error) {
	if config == nil || string(config) == "null" {
		config = []byte("{}")
	}
	if m.ConfigSchema == nil {
		return config, nil
	}
	s, err := schema.Compile(m.ConfigSchema)
	if err != nil {
		return nil, fmt.Errorf("configSchema: %w", err)
	}
	config = s.WithDefaults(config)
	return config, s.Check("config", config)
}

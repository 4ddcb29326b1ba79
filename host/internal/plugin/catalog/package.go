// Package catalog reads plugins from disk and settles what each may do. It
// runs none of their code.
package catalog

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

const (
	// MaxModuleBytes bounds a .wasm file.
	MaxModuleBytes   = 128 << 20
	maxManifestBytes = 1 << 20
)

// RuntimeWasm names the runtime that runs WebAssembly modules.
const RuntimeWasm = "wasm"

// Package is a plugin's code and its manifest.
type Package struct {
	Path     string
	Manifest abi.Manifest
	// Runtime names the runtime that can run the code.
	Runtime string
	// Wasm has the manifest inside, so that its digest covers both.
	Wasm []byte
	// digest is of Wasm as it was read. Loading asks for it many times, and a module can be large.
	digest string
}

// Read reads a .wasm file or a plugin's folder. Even with an error, the plugin
// has its path and the best guess at its id.
func Read(path string) (Package, error) {
	p := Package{Path: path, Manifest: abi.Manifest{ID: NameOf(path)}, Runtime: RuntimeWasm}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p, errors.New("there is no such file or folder")
	case err != nil:
		return p, err
	case info.IsDir():
		err = p.readFolder()
	default:
		err = p.readModule()
	}
	p.digest = p.Digest()
	return p, err
}

// Digest names the module's bytes.
func (p *Package) Digest() string {
	if p.digest != "" {
		return p.digest
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(p.Wasm))
}

// NameOf is the id that a file or folder suggests.
func NameOf(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	return strings.TrimSuffix(filepath.Base(path), ".wasm")
}

func (p *Package) readFolder() error {
	manifest, text, err := ReadManifest(p.Path)
	if manifest.ID != "" {
		p.Manifest = manifest
	}
	if err != nil {
		return err
	}
	// Through a root, so that a link cannot lead out of the folder either.
	root, err := os.OpenRoot(p.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(manifest.Entry); errors.Is(err, fs.ErrNotExist) {
		return WithFix(fmt.Errorf("%s is not built yet", manifest.Entry), "run: macp-host plugins build %s", plain.ShellWord(p.Path))
	} else if err != nil {
		return fmt.Errorf("%s: entry: %w", abi.ManifestFile, err)
	}
	if p.Wasm, err = textfile.ReadBytes(filepath.Join(p.Path, manifest.Entry), MaxModuleBytes); err == nil {
		p.Wasm, err = EmbedManifest(p.Wasm, text)
	}
	return err
}

// EmbedManifest puts a manifest into a module. How the text was laid out or saved makes no difference.
func EmbedManifest(wasm, manifest []byte) ([]byte, error) {
	module, err := wasmedit.Parse(wasm)
	var compact bytes.Buffer
	if err := cmp.Or(err, json.Compact(&compact, manifest)); err != nil {
		return nil, err
	}
	module.SetCustom(abi.ManifestSection, compact.Bytes())
	return module.Bytes(), nil
}

// Parse reads a module that is not in a file. Name is its id if it has no manifest.
func Parse(name string, wasm []byte) (Package, error) {
	p := Package{Path: name, Manifest: abi.Manifest{ID: NameOf(name)}, Runtime: RuntimeWasm, Wasm: wasm}
	err := p.readSection()
	return p, err
}

func (p *Package) readModule() (err error) {
	if p.Wasm, err = textfile.ReadBytes(p.Path, MaxModuleBytes); err != nil {
		return err
	}
	return p.readSection()
}

func (p *Package) readSection() error {
	module, err := wasmedit.Parse(p.Wasm)
	if err != nil {
		return err
	}
	text, ok := module.Custom(abi.ManifestSection)
	if !ok {
		if err := shape.Check(&p.Manifest); err != nil {
			return fmt.Errorf("it has no manifest, so the file's name is its id: %w", err)
		}
		return nil
	}
	manifest, err := ParseManifest(text)
	if manifest.ID != "" {
		p.Manifest = manifest
	}
	if err != nil {
		return fmt.Errorf("section %s: %w", abi.ManifestSection, err)
	}
	return nil
}

// ReadManifest reads the manifest in a plugin's folder, and returns its text too.
func ReadManifest(dir string) (abi.Manifest, []byte, error) {
	path := filepath.Join(dir, abi.ManifestFile)
	text, err := textfile.Read(path, maxManifestBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return abi.Manifest{}, nil, fmt.Errorf("%s is not a plugin's folder: it has no %s", dir, abi.ManifestFile)
	} else if err != nil {
		return abi.Manifest{}, nil, err
	}
	manifest, err := ParseManifest(text)
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return manifest, text, err
}

// ParseManifest sets the id even with an error, if the id itself is good.
func ParseManifest(text []byte) (m abi.Manifest, err error) {
	// A later ABI's manifest has keys that are unknown here, and that is not its fault.
	var head struct {
		ID  string `json:"id" check:"required,slug"`
		ABI int    `json:"abi"`
	}
	if err := shape.DecodeKnown(text, &head); err != nil {
		return m, err
	}
	if head.ABI > abi.Version {
		err = WithFix(fmt.Errorf("it is written for ABI %d and this host has ABI %d", head.ABI, abi.Version), "upgrade macp-host")
	} else if err = shape.Decode(text, &m); err == nil && !filepath.IsLocal(m.Entry) {
		err = fmt.Errorf("entry %q must stay inside the plugin's folder", m.Entry)
	}
	if err == nil {
		// Now, so that the author hears of it at the build.
		_, err = Resolve(m, config.Entry{}, ".")
		err = cmp.Or(err, checkExtensions(m))
	}
	m.ID = head.ID
	return m, err
}

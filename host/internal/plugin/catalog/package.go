// Package catalog reads plugins from disk ([Read]), and works out what each may do from its
// manifest and the operator's entry ([Resolve]). It runs none of a plugin's code.
package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm/wasmedit"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

// MaxModuleBytes is the size limit for a .wasm file.
const MaxModuleBytes = 128 << 20

// RuntimeWasm names the runtime that runs WebAssembly modules.
const RuntimeWasm = "wasm"

// Package is a plugin's code and its manifest.
type Package struct {
	Path     string
	Manifest abi.Manifest
	// Runtime names the runtime that can run the code.
	Runtime string
	// Code is the module with the manifest inside, so that one digest covers both.
	Code []byte
	// digest caches Digest. Loading a plugin asks for it many times, and a module can be large.
	digest string
}

// Read reads a .wasm file or a plugin's folder. Even with an error, the package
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

// Digest returns the SHA-256 of the module, as the lock file records it.
func (p *Package) Digest() string {
	if p.digest != "" {
		return p.digest
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(p.Code))
}

// NameOf returns the plugin id that the name of a file or folder suggests.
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
	// Looking through an os.Root keeps a symbolic link from leading out of the folder.
	root, err := os.OpenRoot(p.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = root.Stat(manifest.Entry)
	if errors.Is(err, fs.ErrNotExist) {
		notBuilt := fmt.Errorf("%s is not built yet", manifest.Entry)
		return WithFix(notBuilt, "run: macp-host plugins build %s", plain.ShellWord(p.Path))
	}
	if err != nil {
		return fmt.Errorf("%s: entry: %w", abi.ManifestFile, err)
	}
	wasm, err := textfile.ReadBytes(filepath.Join(p.Path, manifest.Entry), MaxModuleBytes)
	if err != nil {
		return err
	}
	p.Code, err = EmbedManifest(wasm, text)
	return err
}

// Parse reads a module from memory. If the module has no manifest, its id comes from name.
func Parse(name string, wasm []byte) (Package, error) {
	p := Package{Path: name, Manifest: abi.Manifest{ID: NameOf(name)}, Runtime: RuntimeWasm, Code: wasm}
	err := p.readEmbeddedManifest()
	return p, err
}

func (p *Package) readModule() (err error) {
	p.Code, err = textfile.ReadBytes(p.Path, MaxModuleBytes)
	if err != nil {
		return err
	}
	return p.readEmbeddedManifest()
}

func (p *Package) readEmbeddedManifest() error {
	module, err := wasmedit.Parse(p.Code)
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

package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
	"github.com/macp-host/macp-host/internal/sources"
)

// Where a plugin is found. Of two with one id, the one found first here is used.
const (
	FromArgument  = "argument"
	FromLoadPath  = "path"
	FromInstalled = "installed"
	FromBundle    = "bundled"
)

// found is a discovered plugin. If err is set, the plugin could not be read.
type found struct {
	catalog.Package
	origin string
	err    error
	// missing reports that it is installed, and its file is not there.
	missing bool
	// shadowed lists the paths of others with its id.
	shadowed []string
}

// digest stays the same for a bundled plugin, whose code is the host's own.
func (plugin *found) digest() string {
	if plugin.origin == FromBundle {
		return FromBundle
	}
	return plugin.Digest()
}

// loadPaths expands load.paths: each is a plugin, or a folder of them.
func loadPaths(cfg *config.Config) (paths []string) {
	isPlugin := func(path string) bool {
		_, err := os.Stat(filepath.Join(path, abi.ManifestFile))
		return err == nil || strings.HasSuffix(path, ".wasm")
	}
	for _, path := range cfg.Plugins.Load.Paths {
		entries, err := os.ReadDir(path)
		if err != nil || isPlugin(path) {
			paths = append(paths, path)
			continue
		}
		for _, entry := range entries {
			if inside := filepath.Join(path, entry.Name()); entry.Name()[0] != '.' && isPlugin(inside) {
				paths = append(paths, inside)
			}
		}
	}
	return paths
}

func (r *Reconciler) discover(cfg *config.Config, lock *lockfile.Lock, args []string) map[string]*found {
	all := map[string]*found{}
	var unidentified []*found
	add := func(plugin *found) {
		switch first := all[plugin.Manifest.ID]; {
		case first == nil:
			all[plugin.Manifest.ID] = plugin
		case !samePath(first.Path, plugin.Path):
			first.shadowed = append(first.shadowed, plugin.Path)
		}
	}
	for i, path := range slices.Concat(args, loadPaths(cfg)) {
		plugin := &found{origin: FromLoadPath}
		if i < len(args) {
			plugin.origin = FromArgument
		}
		plugin.Package, plugin.err = catalog.Read(path)
		plugin.err = catalog.WithFix(plugin.err, "fix or remove %s", path)
		if r.identify(plugin) {
			add(plugin)
		} else {
			unidentified = append(unidentified, plugin)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(lock.Installed)) {
		add(readInstalled(cfg.Project, id))
	}
	for _, plugin := range unidentified {
		add(plugin)
	}
	manifests, _ := fs.Glob(sources.Plugins, "*/"+abi.ManifestFile)
	for _, path := range manifests {
		text, _ := sources.Plugins.ReadFile(path)
		plugin := &found{origin: FromBundle}
		plugin.Runtime = catalog.RuntimeWasm
		plugin.Manifest, plugin.err = catalog.ParseManifest(text)
		plugin.Path = FromBundle + " " + plugin.Manifest.ID
		add(plugin)
	}
	return all
}

// identify reports whether a plugin's id is more than a guess from its file's
// name. A broken build keeps the id that its path had, or it would count as gone.
func (r *Reconciler) identify(plugin *found) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, known := r.idAt[plugin.Path]
	if plugin.err == nil {
		r.idAt[plugin.Path] = plugin.Manifest.ID
	} else if known {
		plugin.Manifest.ID = id
	}
	return plugin.err == nil || known || plugin.Manifest.Entry != ""
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func readInstalled(project, id string) *found {
	plugin := &found{origin: FromInstalled}
	plugin.Package, plugin.err = catalog.Read(lockfile.ModulePath(project, id))
	if _, err := os.Stat(plugin.Path); errors.Is(err, fs.ErrNotExist) {
		plugin.missing = true
		plugin.err = errors.New("it is in macp.lock, and its file is not on this machine")
	} else if plugin.err == nil && plugin.Manifest.ID != id {
		plugin.err = fmt.Errorf("its file now holds the plugin %q", plugin.Manifest.ID)
	}
	plugin.Manifest.ID = id
	plugin.err = catalog.WithFix(plugin.err, "run: macp-host plugins install")
	return plugin
}

package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// Looking, and not being told, works on every file system and with every editor's way of saving.
const lookEvery = 250 * time.Millisecond

// Watcher builds the plugins on the command line and under load.paths when
// their source changes, and reloads whichever have changed.
type Watcher struct {
	fleet *Reconciler
	// seen and handled hold stamps by folder, and under "" that of all modules and settings.
	seen, handled map[string]string
}

// Watcher builds what is stale, so it comes before Admit.
func (f *Reconciler) Watcher(ctx context.Context) *Watcher {
	w := &Watcher{fleet: f, seen: map[string]string{}, handled: map[string]string{}}
	paths, _ := w.look()
	for _, path := range paths {
		w.handled[path] = build.SourceStamp(path)
		if plugin, err := catalog.Read(path); w.handled[path] != "" && (err != nil || build.NewerSource(path, plugin.Manifest.Entry) != "") {
			w.build(ctx, path)
		}
	}
	_, w.handled[""] = w.look()
	return w
}

// look lists the plugins' paths, and stamps the files that a reload would read.
func (w *Watcher) look() (paths []string, stamp string) {
	cfg, err := w.fleet.options.Config()
	if err != nil {
		return w.fleet.options.Args, err.Error()
	}
	paths = slices.Concat(w.fleet.options.Args, loadPaths(cfg))
	files := slices.Clone(cfg.Private)
	for _, path := range paths {
		if manifest, _, err := catalog.ReadManifest(path); err == nil {
			files = append(files, filepath.Join(path, manifest.Entry))
		}
		files = append(files, path, filepath.Join(path, abi.ManifestFile))
	}
	var all strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			fmt.Fprintln(&all, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return paths, all.String()
}

// settled reports a change once, when it has stood for two looks and so is not half saved.
func (w *Watcher) settled(key, stamp string) bool {
	changed := stamp != w.handled[key] && stamp == w.seen[key]
	if w.seen[key] = stamp; changed {
		w.handled[key] = stamp
	}
	return changed
}

func (w *Watcher) build(ctx context.Context, dir string) {
	// A build can run any code, so not that of a plugin which is turned off.
	p, err := w.fleet.plan()
	if err != nil || !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.Path == dir && s.Off == nil && s.Entry.IsEnabled() }) {
		return
	}
	manifest, _, _ := catalog.ReadManifest(dir)
	log := w.fleet.options.Log.With("plugin", cmp.Or(manifest.ID, catalog.NameOf(dir)))
	log.Info("building a plugin", "path", dir)
	if _, err := build.Plugin(ctx, dir, "", w.fleet.options.Progress); err != nil && ctx.Err() == nil {
		log.Error("a plugin did not build, and stays as it was", "error", err)
	}
}

// Run returns when ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
		}
		paths, stamp := w.look()
		for _, path := range paths {
			if source := build.SourceStamp(path); w.settled(path, source) && source != "" {
				w.build(ctx, path)
			}
		}
		if !w.settled("", stamp) {
			continue
		}
		if p, err := w.fleet.plan(); err != nil {
			w.fleet.options.Log.Error("the plugins stay as they were", "error", err)
		} else {
			_ = w.fleet.reloadChanged(ctx, p, false) // each failure is logged where it happens
		}
	}
}

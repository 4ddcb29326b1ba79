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

// Polling, unlike notifications, works on every file system and however an editor saves.
const pollInterval = 250 * time.Millisecond

// Watcher builds the plugins on the command line and under load.paths when
// their source changes, and reloads whichever have changed.
type Watcher struct {
	reconciler *Reconciler
	// seen and handled hold stamps by folder, and under "" that of all modules and settings.
	seen, handled map[string]string
}

// Watcher returns a watcher, after building the plugins that are out of date. Call it before Admit.
func (r *Reconciler) Watcher(ctx context.Context) *Watcher {
	w := &Watcher{reconciler: r, seen: map[string]string{}, handled: map[string]string{}}
	paths, _ := w.scan()
	for _, path := range paths {
		w.handled[path] = build.SourceStamp(path)
		plugin, err := catalog.Read(path)
		if w.handled[path] != "" && (err != nil || build.NewerSource(path, plugin.Manifest.Entry) != "") {
			w.build(ctx, path)
		}
	}
	_, w.handled[""] = w.scan()
	return w
}

// scan lists the plugins' paths, and stamps the files that a reload would read.
func (w *Watcher) scan() (paths []string, stamp string) {
	cfg, err := w.reconciler.options.Config()
	if err != nil {
		return w.reconciler.options.Args, err.Error()
	}
	paths = slices.Concat(w.reconciler.options.Args, loadPaths(cfg))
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

// settled reports a change once, when it has been the same for two scans and so is not half saved.
func (w *Watcher) settled(key, stamp string) bool {
	changed := stamp != w.handled[key] && stamp == w.seen[key]
	w.seen[key] = stamp
	if changed {
		w.handled[key] = stamp
	}
	return changed
}

func (w *Watcher) build(ctx context.Context, dir string) {
	// A build can run any code, so a plugin that is turned off is not built.
	p, err := w.reconciler.plan()
	if err != nil || !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.Path == dir && s.Off == nil && s.Entry.IsEnabled() }) {
		return
	}
	manifest, _, _ := catalog.ReadManifest(dir)
	log := w.reconciler.options.Log.With("plugin", cmp.Or(manifest.ID, catalog.NameOf(dir)))
	log.Info("building a plugin", "path", dir)
	if _, err := build.Plugin(ctx, dir, "", w.reconciler.options.Progress); err != nil && ctx.Err() == nil {
		log.Error("a plugin did not build, and stays as it was", "error", err)
	}
}

// Run watches the files until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		paths, stamp := w.scan()
		for _, path := range paths {
			if source := build.SourceStamp(path); w.settled(path, source) && source != "" {
				w.build(ctx, path)
			}
		}
		if !w.settled("", stamp) {
			continue
		}
		if p, err := w.reconciler.plan(); err != nil {
			w.reconciler.options.Log.Error("the plugins stay as they were", "error", err)
		} else {
			_ = w.reconciler.reloadChanged(ctx, p, false) // each failure is logged where it happens
		}
	}
}

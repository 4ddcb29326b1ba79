package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
)

// turnPlugin is the plugin of a turn's agent, as the project's files have it now. A bundled plugin has no Code.
type turnPlugin struct {
	catalog.Package
	entry config.Entry
	// config is the entry's, with the manifest's defaults.
	config json.RawMessage
}

// findTurnPlugin reads the plugin of --plugin, or else the one at the place from which the agent was last loaded.
func (in *invocation) findTurnPlugin(recording *journal.Recording) (plugin turnPlugin, err error) {
	entryID, entry, err := in.entryOf(recording.Journal.AgentID)
	if err != nil {
		return plugin, err
	}
	plugin.entry = entry
	source := recording.Plugin.Source
	bundledID, isBundled := strings.CutPrefix(source, reconcile.FromBundle+" ")
	switch {
	case in.flag("plugin") != "":
		plugin.Package, err = catalog.Read(in.flag("plugin"))
	case isBundled:
		plugin.Package, err = readBundled(bundledID)
	case recording.Plugin.Managed:
		plugin.Package, err = catalog.Read(lockfile.ModulePath(in.config.Project, cmp.Or(entry.Plugin, entryID)))
	case source == "":
		return plugin, errors.New("the bus does not say where the agent's plugin is")
	case filepath.IsAbs(source):
		plugin.Package, err = catalog.Read(source)
	default:
		plugin.Package, err = catalog.Read(filepath.Join(in.config.Project, source))
	}
	if err != nil {
		return plugin, fmt.Errorf("%s: %w", plugin.Path, err)
	}
	settings, err := catalog.Configure(plugin.Manifest, entry.Config)
	if err == nil {
		plugin.config = settings
	}
	return plugin, err
}

// entryOf returns an agent's entry, which is empty if macp.yaml has none.
func (in *invocation) entryOf(agentID string) (entryID string, entry config.Entry, err error) {
	for id := range in.config.Plugins.Entries {
		entry, err := in.config.Entry(id)
		if slices.Contains(entry.AgentIDs(id), agentID) {
			return id, entry, err
		}
	}
	return agentID, config.Entry{}, nil
}

func readBundled(id string) (plugin catalog.Package, err error) {
	plugin.Path = reconcile.FromBundle + " " + id
	text, err := fs.ReadFile(build.Bundled.Source, id+"/"+abi.ManifestFile)
	if err == nil {
		plugin.Manifest, err = catalog.ParseManifest(text)
	}
	return plugin, err
}

package reconcile

import (
	"context"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

// Adopt makes sure that the plugin at a path runs, as if it were named on the
// command line. It gets what it asks for if its digest is among those approved.
// If not, the error's metadata has the plugin, its digest and its requests.
func (f *Reconciler) Adopt(ctx context.Context, path string, approved []string) (entryID, digest string, err error) {
	f.adopting.Lock()
	defer f.adopting.Unlock()
	for _, a := range f.plugins.Agents() {
		if (a.State.Working() || a.State == lifecycle.Starting) && samePath(a.Path, path) {
			return a.Entry, a.Digest, nil
		}
	}
	s, p, err := f.slotAt(path)
	if err != nil {
		return "", "", refusal(err)
	}
	if s.origin == FromArgument && len(s.pending) > 0 {
		if !f.options.Yes && !slices.Contains(approved, s.digest()) {
			return "", "", abi.Errorf(abi.ErrWrongState, "plugin %s is not approved to %s", s.ID, strings.Join(s.pending, ", and ")).
				With("plugin", s.ID).With("digest", s.digest()).With("requests", strings.Join(s.pending, "\n"))
		}
		f.grant(p, s)
	}
	if !slices.Contains(f.args(), path) && s.origin == FromArgument {
		f.mu.Lock()
		f.adopted = append(f.adopted, path)
		f.mu.Unlock()
	}
	return s.ID, s.digest(), f.apply(ctx, p, []*slot{s})
}

// slotAt never lets the plugin take the place of another with its id.
func (f *Reconciler) slotAt(path string) (*slot, *plan, error) {
	plugin, err := catalog.Read(path)
	if err != nil {
		return nil, nil, err
	}
	id := plugin.Manifest.ID
	p, err := f.plan()
	if err != nil {
		return nil, nil, err
	}
	if known := p.named(id); len(known) == 0 || known[0].idle {
		if p, err = f.plan(path); err != nil {
			return nil, nil, err
		}
	}
	slots := p.named(id)
	if len(slots) == 0 || slots[0].digest() != plugin.Digest() {
		return nil, nil, abi.Errorf(abi.ErrWrongState, "this host already has another plugin or entry %q; give one of the two another id", id)
	}
	return slots[0], p, nil
}

// args lists the plugins of the command line, and those that were adopted.
func (f *Reconciler) args() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Concat(f.options.Args, f.adopted)
}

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
func (r *Reconciler) Adopt(ctx context.Context, path string, approved []string) (entryID, digest string, err error) {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	for _, a := range r.plugins.Agents() {
		if (a.State.Working() || a.State == lifecycle.Starting) && samePath(a.Path, path) {
			return a.Entry, a.Digest, nil
		}
	}
	s, p, err := r.slotAt(path)
	if err != nil {
		return "", "", asABIError(err)
	}
	if s.origin == FromArgument && len(s.pending) > 0 {
		if !r.options.Yes && !slices.Contains(approved, s.digest()) {
			return "", "", abi.Errorf(abi.ErrWrongState, "plugin %s is not approved to %s", s.ID, strings.Join(s.pending, ", and ")).
				With("plugin", s.ID).With("digest", s.digest()).With("requests", strings.Join(s.pending, "\n"))
		}
		r.grant(p, s)
	}
	if !slices.Contains(r.args(), path) && s.origin == FromArgument {
		r.mu.Lock()
		r.adopted = append(r.adopted, path)
		r.mu.Unlock()
	}
	return s.ID, s.digest(), r.apply(ctx, p, []*slot{s})
}

// slotAt returns the slot of the plugin at a path. It never lets that plugin replace another with the same id.
func (r *Reconciler) slotAt(path string) (*slot, *plan, error) {
	plugin, err := catalog.Read(path)
	if err != nil {
		return nil, nil, err
	}
	id := plugin.Manifest.ID
	p, err := r.plan()
	if err != nil {
		return nil, nil, err
	}
	if known := p.named(id); len(known) == 0 || known[0].idle {
		p, err = r.plan(path)
		if err != nil {
			return nil, nil, err
		}
	}
	slots := p.named(id)
	if len(slots) == 0 || slots[0].digest() != plugin.Digest() {
		const format = "this host already has another plugin or entry %q; give one of the two another id"
		return nil, nil, abi.Errorf(abi.ErrWrongState, format, id)
	}
	return slots[0], p, nil
}

// args lists the plugins of the command line, and those that were adopted.
func (r *Reconciler) args() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.options.Args, r.adopted)
}

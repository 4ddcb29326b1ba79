package reconcile

import (
	"errors"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
)

// checkApproval works out which of a slot's requests have been approved.
func (r *Reconciler) checkApproval(p *plan, s *slot) {
	if s.origin == FromInstalled {
		s.source = p.lock.Installed[s.Manifest.ID].Source
		s.Managed = true
		s.OnTrial = lockfile.Upgrading(p.config.Project)
	}
	s.Source = SourceOf(p.config.Project, s.origin, s.source, s.Path)
	resolved, err := catalog.Resolve(s.Manifest, s.Entry, p.config.Project)
	if s.err != nil || err != nil {
		return
	}
	s.requests = resolved.Requests
	if s.origin == FromBundle && s.NamedByOperator {
		// Its code is the host's own, so writing its entry counts as approval.
		s.Approved = true
		return
	}
	s.pending = resolved.Requests
	r.applyLockedApprovals(p, s)
	if s.origin == FromArgument {
		r.applyTemporaryApproval(p, s)
	}
	s.Approved = len(s.pending) == 0
	if s.changed && s.Err == nil {
		s.Err = catalog.WithFix(errors.New("its file has changed since it was installed"),
			"to put the file back, run: macp-host plugins install; to trust it, run: macp-host plugins approve %s", s.ID)
	}
}

// applyLockedApprovals removes from a slot's pending requests those that macp.lock approves for its digest.
func (r *Reconciler) applyLockedApprovals(p *plan, s *slot) {
	installed := p.lock.Installed[s.Manifest.ID].Approval
	approved := p.lock.Approved[s.Manifest.ID]
	// Under --watch the operator is changing the code, so the approval is checked against its requests and not its digest.
	if r.options.Watch && approved.Digest != "" && approved.Digest != FromBundle && (s.origin == FromArgument || s.origin == FromLoadPath) {
		approved.Digest = s.digest()
	}
	s.changed = s.origin == FromInstalled
	for _, approval := range []lockfile.Approval{installed, approved} {
		if approval.Digest == s.digest() {
			s.changed = false
			s.pending = approval.Asks.Beyond(s.pending, s.Entry, p.config.Project)
		}
	}
	s.drifted = s.origin == FromInstalled && !s.changed && installed.Digest != s.digest()
	s.NoApproval = installed.Digest == "" && approved.Digest == ""
}

// applyTemporaryApproval removes from a slot's pending requests those that the operator approved since this process started.
func (r *Reconciler) applyTemporaryApproval(p *plan, s *slot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if asks, granted := r.granted[s.Manifest.ID]; granted {
		s.pending = asks.Beyond(s.pending, s.Entry, p.config.Project)
		s.NoApproval = false
	}
}

func (r *Reconciler) offerApproval(p *plan, s *slot) {
	if s.origin == FromArgument && len(s.pending) > 0 && s.Off == nil && s.Entry.IsEnabled() && r.options.Approve(s.ID, s.pending) {
		r.grant(p, s)
	}
}

func (r *Reconciler) grant(p *plan, s *slot) {
	r.mu.Lock()
	r.granted[s.Manifest.ID] = catalog.RequestedBy(s.Manifest)
	r.mu.Unlock()
	r.checkApproval(p, s)
}

package lifecycle

import "context"

// A plugin is a guard from when it is admitted until the operator turns it off; see ops.Guards.

// LiftGuard lets pass what an entry guarded, unless another host still runs its hooks.
func (m *Manager) LiftGuard(ctx context.Context, entryID string) error {
	guards := m.options.Ops.Guards
	isGuard, err := guards.Has(ctx, entryID)
	if err != nil || !isGuard || m.cluster.GuardsElsewhere(entryID) {
		return err
	}
	return guards.Delete(ctx, entryID)
}

// narrowGuard has an entry guard just what a version covers. Only a version that has started may take from a guard.
func (m *Manager) narrowGuard(ctx context.Context, v *version) error {
	if v.guard == nil {
		return m.LiftGuard(ctx, v.ID)
	}
	return m.options.Ops.Guards.Set(ctx, *v.guard)
}

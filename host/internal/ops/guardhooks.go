package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// ErrNoHook is what ToolsAndHooks.Decide returns if no running plugin has the hook.
var ErrNoHook = errors.New("no running plugin has the hook")

// decidingHooks lists the hooks of a name in the order in which they run.
// Placeholders come first, for whatever a stored guard covers and its running plugin does not.
func (d Dispatcher) decidingHooks(ctx context.Context, name string) ([]Hook, error) {
	if d.Guards == nil {
		return d.hooks(name), nil
	}
	guards, err := d.Guards.current(ctx)
	if err != nil {
		return nil, err
	}
	hooks := d.hooks(name)
	for _, g := range guards {
		if !slices.Contains(g.Hooks, name) {
			continue
		}
		uncovered := g.Intercept
		if i := slices.IndexFunc(hooks, func(h Hook) bool { return h.Plugin == g.EntryID }); i >= 0 {
			running := hooks[i].Caller.Grant.Intercept
			uncovered = abi.Intercept{
				Channels: notCovered(g.Intercept.Channels, running.Channels),
				Agents:   notCovered(g.Intercept.Agents, running.Agents),
				Tools:    notCovered(g.Intercept.Tools, running.Tools),
			}
		}
		if len(uncovered.Channels)+len(uncovered.Agents)+len(uncovered.Tools) > 0 {
			absent := Hook{Plugin: g.EntryID, Caller: bus.Caller{Grant: &abi.Permissions{Intercept: uncovered}}, absent: true}
			hooks = slices.Insert(hooks, 0, absent)
		}
	}
	return hooks, nil
}

// notCovered lists the required globs that the running ones lack, as after a reload that was to add them has failed.
func notCovered(required, running []string) (globs []string) {
	for _, g := range required {
		if !slices.Contains(running, g) && !slices.Contains(running, "*") {
			globs = append(globs, g)
		}
	}
	return globs
}

// decide runs a hook. If the hook is not there, the request passes only if its plugin is no longer a guard.
func (d Dispatcher) decide(ctx context.Context, h Hook, in abi.HookInput) (abi.HookOutput, error) {
	if !h.absent {
		out, err := d.ToolsAndHooks.Decide(ctx, h.Plugin, in)
		if !errors.Is(err, ErrNoHook) {
			return out, err
		}
	}
	guards, err := d.Guards.current(ctx)
	if guard := findGuard(guards, h.Plugin); guard != nil && slices.Contains(guard.Hooks, in.Name) {
		return abi.HookOutput{}, errGuardNotRunning(h.Plugin)
	}
	return abi.HookOutput{}, err
}

func errGuardNotRunning(plugin string) error {
	const format = `the hooks of plugin %s must see this first, and are not running; ` +
		`start the plugin on a host ("macp-host plugins doctor" says how), or go without it: macp-host plugins disable %[1]s`
	return abi.Errorf(abi.ErrUnavailable, format, plugin).With("hook", plugin)
}

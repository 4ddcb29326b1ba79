package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// keptLines is how many each agent has, so that one that floods does not push out another's.
const keptLines = 500

// Line is something that a plugin printed, or that the host said of it.
type Line struct {
	// Cursor grows with each line.
	Cursor  int64  `json:"cursor"`
	At      string `json:"at"`
	Level   string `json:"level"`
	AgentID string `json:"agentId"`
	Text    string `json:"text"`
}

// Logs keeps the latest lines of the host's log that name an agent or a plugin.
type Logs struct {
	started atomic.Bool

	mu     sync.Mutex
	cursor int64
	lines  map[string][]Line
	// grown is closed at the next line. It is nil while nobody waits.
	grown chan struct{}
}

// Start has lines kept from now on. Only a host that serves has anyone to show them to.
func (l *Logs) Start() { l.started.Store(true) }

// Tee returns a handler that passes records on, and keeps those from Info up.
func (l *Logs) Tee(next slog.Handler) slog.Handler {
	return slog.NewMultiHandler(next, keeper{logs: l})
}

type keeper struct {
	logs  *Logs
	attrs []slog.Attr
}

func (k keeper) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && k.logs.started.Load()
}

func (k keeper) WithAttrs(attrs []slog.Attr) slog.Handler {
	return keeper{k.logs, slices.Concat(k.attrs, attrs)}
}
func (k keeper) WithGroup(string) slog.Handler { return k }

func (k keeper) Handle(_ context.Context, r slog.Record) error {
	line := Line{At: store.FormatTime(r.Time), Level: r.Level.String(), Text: "[host] " + r.Message}
	read := func(a slog.Attr) bool {
		switch a.Key {
		case "agent", "plugin":
			line.AgentID = a.Value.String()
		case "text":
			line.Text = a.Value.String()
		default:
			line.Text += fmt.Sprintf("; %s: %v", a.Key, a.Value)
		}
		return true
	}
	for _, a := range k.attrs {
		read(a)
	}
	if r.Attrs(read); line.AgentID != "" {
		k.logs.add(line)
	}
	return nil
}

func (l *Logs) add(line Line) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines == nil {
		l.lines = map[string][]Line{}
	}
	l.cursor++
	line.Cursor = l.cursor
	kept := l.lines[line.AgentID]
	l.lines[line.AgentID] = append(kept[max(0, len(kept)+1-keptLines):], line)
	if l.grown != nil {
		close(l.grown)
		l.grown = nil
	}
}

// after returns the lines after a cursor, or else a channel that tells of the next.
func (l *Logs) after(names []string, cursor int64) (lines []Line, grown <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		for _, line := range l.lines[name] {
			if line.Cursor > cursor {
				lines = append(lines, line)
			}
		}
	}
	slices.SortFunc(lines, func(a, b Line) int { return cmp.Compare(a.Cursor, b.Cursor) })
	if l.grown == nil {
		l.grown = make(chan struct{})
	}
	return lines, l.grown
}

// ReadLogs returns the lines of an entry, an agent or else a plugin's entries after a cursor, and waits a while if there are none.
func (m *Manager) ReadLogs(ctx context.Context, l *Logs, name string, cursor int64, timeout time.Duration) ([]Line, error) {
	if !l.started.Load() {
		return nil, abi.Errorf(abi.ErrWrongState, `only a serving host has logs, and none is; "macp-host audit %s" shows its failures and refusals`, name)
	}
	var names, namesOfPlugin []string
	for _, a := range m.Agents() {
		switch name {
		case a.Entry, a.AgentID:
			names = append(names, a.AgentID, a.Entry)
		case a.Plugin:
			namesOfPlugin = append(namesOfPlugin, a.AgentID, a.Entry)
		}
	}
	if names == nil {
		names = namesOfPlugin
	}
	if slices.Sort(names); names == nil {
		return nil, abi.Errorf(abi.ErrNotFound, `the host has not loaded a plugin %.80q; see "macp-host plugins doctor"`, name)
	}
	names = slices.Compact(names)
	for deadline := time.After(timeout); ; {
		lines, grown := l.after(names, cursor)
		if lines != nil {
			return lines, nil
		}
		select {
		case <-grown:
		case <-deadline:
			return nil, nil
		case <-m.options.Ops.Closing.Done():
			return nil, ops.Closing()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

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

// keptLines is how many lines are kept for each agent, so that one agent's flood does not push out another's lines.
const keptLines = 500

// Line is something that a plugin printed, or that the host logged about it.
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
	// appended is closed at the next line. It is nil while nobody waits.
	appended chan struct{}
}

// Start begins to keep lines. Only a serving host calls it, since no other can be asked for them.
func (l *Logs) Start() { l.started.Store(true) }

// Tee returns a handler that passes records on, and keeps those from Info up.
func (l *Logs) Tee(next slog.Handler) slog.Handler {
	return slog.NewMultiHandler(next, captureHandler{logs: l})
}

type captureHandler struct {
	logs  *Logs
	attrs []slog.Attr
}

func (h captureHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && h.logs.started.Load()
}

func (h captureHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return captureHandler{h.logs, slices.Concat(h.attrs, attrs)}
}

func (h captureHandler) WithGroup(string) slog.Handler { return h }

func (h captureHandler) Handle(_ context.Context, r slog.Record) error {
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
	for _, a := range h.attrs {
		read(a)
	}
	r.Attrs(read)
	if line.AgentID != "" {
		h.logs.add(line)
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
	if l.appended != nil {
		close(l.appended)
		l.appended = nil
	}
}

// after returns the lines after a cursor, and a channel that is closed when another line is added.
func (l *Logs) after(names []string, cursor int64) (lines []Line, appended <-chan struct{}) {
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
	if l.appended == nil {
		l.appended = make(chan struct{})
	}
	return lines, l.appended
}

// ReadLogs returns the lines after a cursor, and waits up to timeout if there are none. Name is an entry, an agent or a plugin.
func (m *Manager) ReadLogs(ctx context.Context, l *Logs, name string, cursor int64, timeout time.Duration) ([]Line, error) {
	if !l.started.Load() {
		const format = `only a serving host has logs, and none is running; "macp-host audit %s" shows its failures and refusals`
		return nil, abi.Errorf(abi.ErrWrongState, format, name)
	}
	names := m.logNames(name)
	if len(names) == 0 {
		return nil, abi.Errorf(abi.ErrNotFound, `the host has not loaded a plugin %.80q; see "macp-host plugins doctor"`, name)
	}
	deadline := time.After(timeout)
	for {
		lines, appended := l.after(names, cursor)
		if lines != nil {
			return lines, nil
		}
		select {
		case <-appended:
		case <-deadline:
			return nil, nil
		case <-m.options.Ops.Closing.Done():
			return nil, ops.Closing()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// logNames returns the names under which an entry's or an agent's lines are kept. If nothing has that name, it looks for a plugin.
func (m *Manager) logNames(name string) []string {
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
	slices.Sort(names)
	return slices.Compact(names)
}

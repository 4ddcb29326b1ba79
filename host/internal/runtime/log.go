package runtime

import (
	"bytes"
	"context"
	"log/slog"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/internal/jstext"
)

const (
	maxLineBytes = 4096
	// LinesPerSecond is a plugin's quota.
	LinesPerSecond = 200
)

// Log turns what a guest prints into log records, within a quota. It belongs to
// an agent, so that a new instance brings no new quota. The text is an
// attribute, which the log's handler escapes.
type Log struct {
	log     *slog.Logger
	quota   *rate.Limiter
	line    []byte
	dropped int64
	// panicMessage is what a Go guest printed as it died, which says more than the trap.
	panicMessage string
}

// NewLog writes to log.
func NewLog(log *slog.Logger) *Log {
	return &Log{log: log, quota: rate.NewLimiter(LinesPerSecond, LinesPerSecond)}
}

// Dropped counts the lines that were over the quota since it was last called.
func (l *Log) Dropped() (n int64) {
	n, l.dropped = l.dropped, 0
	return n
}

// Print takes a piece of the guest's standard output or standard error.
func (l *Log) Print(p []byte) {
	// More than this cannot be within the quota, and would only cost time.
	for part := range bytes.Lines(p[:min(len(p), LinesPerSecond*maxLineBytes)]) {
		l.line = append(l.line, part[:min(len(part), maxLineBytes-len(l.line))]...)
		if part[len(part)-1] == '\n' {
			l.flush()
		}
	}
}

func (l *Log) flush() {
	line := bytes.TrimRight(l.line, "\r\n")
	if bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
		l.panicMessage = Clip(string(line))
	}
	l.Record(slog.LevelInfo, line)
	l.line = l.line[:0]
}

// EndCall logs an unfinished line, and returns the panic message that the guest printed in this call, if any.
func (l *Log) EndCall() (panicMessage string) {
	l.flush()
	panicMessage, l.panicMessage = l.panicMessage, ""
	return panicMessage
}

// Enabled reports whether lines of a level are logged.
func (l *Log) Enabled(level slog.Level) bool { return l.log.Enabled(context.Background(), level) }

// Record logs one line.
func (l *Log) Record(level slog.Level, text []byte) {
	switch {
	case len(text) == 0, !l.Enabled(level):
	case l.quota.Allow():
		l.log.Log(context.Background(), level, "plugin says", "text", Clip(text))
	default:
		l.dropped++
	}
}

// Clip cuts a guest's text to the length of a log line, and makes it valid UTF-8.
func Clip[Text string | []byte](s Text) string {
	return string(jstext.WellFormed([]byte(s[:min(len(s), maxLineBytes)])))
}

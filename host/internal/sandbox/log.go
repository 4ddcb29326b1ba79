package sandbox

import (
	"bytes"
	"context"
	"log/slog"

	"golang.org/x/time/rate"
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
	// lastWords is what a Go guest printed as it died, which says more than the trap.
	lastWords string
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

func (l *Log) print(p []byte) {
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
		l.lastWords = clip(string(line))
	}
	l.record(slog.LevelInfo, line)
	l.line = l.line[:0]
}

func (l *Log) endCall() (lastWords string) {
	l.flush()
	lastWords, l.lastWords = l.lastWords, ""
	return lastWords
}

func (l *Log) record(level slog.Level, text []byte) {
	switch {
	case len(text) == 0, !l.log.Enabled(context.Background(), level):
	case l.quota.Allow():
		l.log.Log(context.Background(), level, "plugin says", "text", clip(text))
	default:
		l.dropped++
	}
}

func clip[Text string | []byte](s Text) string {
	return string(wellFormedText([]byte(s[:min(len(s), maxLineBytes)])))
}

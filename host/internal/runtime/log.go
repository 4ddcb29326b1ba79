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
	// LinesPerSecond is how many lines an agent may log each second.
	LinesPerSecond = 200
)

// Log turns what a guest prints into log records, within a quota. A Log belongs
// to an agent, so that a new instance brings no new quota. The guest's text goes
// in an attribute, which the log's handler escapes.
type Log struct {
	log   *slog.Logger
	quota *rate.Limiter
	// line is the unfinished line that the guest is printing.
	line    []byte
	dropped int64
	// panicMessage is what a Go guest printed as it crashed, which says more than the trap does.
	panicMessage string
}

// NewLog returns a Log that writes to log.
func NewLog(log *slog.Logger) *Log {
	return &Log{log: log, quota: rate.NewLimiter(LinesPerSecond, LinesPerSecond)}
}

// Fork returns a Log for another instance of the same agent. The two share a quota.
func (l *Log) Fork() *Log { return &Log{log: l.log, quota: l.quota} }

// Dropped returns how many lines were over the quota since the last call of Dropped.
func (l *Log) Dropped() int64 {
	n := l.dropped
	l.dropped = 0
	return n
}

// Print takes a piece of the guest's standard output or standard error.
func (l *Log) Print(p []byte) {
	// More than this cannot be within the quota, and would only cost time.
	p = p[:min(len(p), LinesPerSecond*maxLineBytes)]
	for part := range bytes.Lines(p) {
		room := maxLineBytes - len(l.line)
		l.line = append(l.line, part[:min(len(part), room)]...)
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
	panicMessage = l.panicMessage
	l.panicMessage = ""
	return panicMessage
}

// Enabled reports whether lines of a level are logged.
func (l *Log) Enabled(level slog.Level) bool { return l.log.Enabled(context.Background(), level) }

// Record logs one line, or counts it as dropped if it is over the quota.
func (l *Log) Record(level slog.Level, text []byte) {
	if len(text) == 0 || !l.Enabled(level) {
		return
	}
	if !l.quota.Allow() {
		l.dropped++
		return
	}
	l.log.Log(context.Background(), level, "plugin says", "text", Clip(text))
}

// Clip cuts a guest's text to the length of a log line, and makes it valid UTF-8.
func Clip[Text string | []byte](s Text) string {
	return string(jstext.WellFormed([]byte(s[:min(len(s), maxLineBytes)])))
}

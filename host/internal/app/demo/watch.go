package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/internal/plain"
)

// linesPerKind keeps a large folder from scrolling the interesting part away.
const linesPerKind = 8

// watch shows the messages on the bus until the report has come, and returns it.
func watch(ctx context.Context, host *app.Host, progress io.Writer) (string, error) {
	w := &watcher{progress: progress, countByKind: map[string]int{}}
	began := time.Now()
	var cursor int64
	for {
		feed, err := host.Reports.Tail(ctx, cursor, time.Second)
		if err != nil {
			return "", err
		}
		if err := checkTeam(ctx, host); err != nil {
			return "", err
		}
		cursor = feed.Cursor
		for _, d := range feed.Deliveries {
			w.observe(d)
			if d.Type == review.TypeReportEnd {
				fmt.Fprintf(progress, "\n%d messages in %.1f s.\n\n", w.messages, time.Since(began).Seconds())
				return w.report.String(), nil
			}
		}
	}
}

// watcher prints messages, and collects the parts of the report.
type watcher struct {
	progress      io.Writer
	report        strings.Builder
	lastMessageID string
	messages      int
	// countByKind counts messages by sender and type.
	countByKind map[string]int
}

func (w *watcher) observe(d abi.Delivery) {
	if d.MessageID == w.lastMessageID {
		return // another copy of a broadcast
	}
	w.lastMessageID = d.MessageID
	w.messages++
	kind := d.From.AgentID + " " + d.Type
	w.countByKind[kind]++
	if count := w.countByKind[kind]; count <= linesPerKind {
		show(w.progress, d, summary(d))
	} else if count == linesPerKind+1 {
		show(w.progress, d, "… and more like these")
	}
	if d.Type == review.TypeReport || d.Type == review.TypeReportEnd {
		w.report.WriteString(d.Content)
	}
}

// checkTeam returns an error if a plugin has failed, since the review would be incomplete.
func checkTeam(ctx context.Context, host *app.Host) error {
	letters, err := host.DeadLetters.List(ctx, "", 2)
	for _, letter := range letters {
		if letter.AgentID != review.Rogue {
			return fmt.Errorf("the plugin %s failed: %s", letter.AgentID, letter.Error)
		}
	}
	for _, plugin := range host.Plugins.Agents() {
		if plugin.Reason != "" {
			return fmt.Errorf("the plugin %s is %s: %s", plugin.AgentID, plugin.State, plugin.Reason)
		}
	}
	return err
}

func show(progress io.Writer, d abi.Delivery, text string) {
	to, label := d.To, d.Type
	if d.ChannelID != nil {
		to = "#" + to
	}
	if d.Priority == abi.Interrupt {
		label = "INTERRUPT"
	}
	fmt.Fprintf(progress, "%9s → %-8s %-12s %s\n", d.From.AgentID, to, label, plain.Short(text, 140))
}

func summary(d abi.Delivery) string {
	switch d.Type {
	case review.TypeTree:
		return fmt.Sprintf("%d paths", strings.Count(d.Content, "\x00"))
	case review.TypeFile:
		return d.Context.SourceReferences[0]
	case review.TypeReport, review.TypeReportEnd:
		return fmt.Sprintf("%d bytes", len(d.Content))
	case review.TypeDone:
		return "finished"
	case abi.TypeFailed:
		var failure abi.Failure
		if json.Unmarshal([]byte(d.Content), &failure) == nil {
			return failure.AgentID + " was stopped: " + failure.Error
		}
	case review.TypeFindings:
		var findings []review.Finding
		if json.Unmarshal([]byte(d.Content), &findings) == nil && len(findings) > 0 {
			text := fmt.Sprintf("%s:%d: %s: %s", findings[0].Path, findings[0].Line, findings[0].Kind, findings[0].Detail)
			if len(findings) > 1 {
				text += fmt.Sprintf(" (and %d more)", len(findings)-1)
			}
			return text
		}
	}
	return d.Content
}

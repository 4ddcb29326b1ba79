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
	var (
		report      strings.Builder
		cursor      int64
		lastMessage string
		messages    int
		shown       = map[string]int{}
		began       = time.Now()
	)
	for {
		feed, err := host.Reports.Tail(ctx, cursor, time.Second)
		if err == nil {
			err = checkTeam(ctx, host)
		}
		if err != nil {
			return "", err
		}
		cursor = feed.Cursor
		for _, d := range feed.Deliveries {
			if d.MessageID == lastMessage {
				continue // another copy of a broadcast
			}
			lastMessage = d.MessageID
			messages++
			kind := d.From.AgentID + " " + d.Type
			if shown[kind]++; shown[kind] <= linesPerKind {
				show(progress, d, summary(d))
			} else if shown[kind] == linesPerKind+1 {
				show(progress, d, "… and more like these")
			}
			if d.Type == review.TypeReport || d.Type == review.TypeReportEnd {
				report.WriteString(d.Content)
			}
			if d.Type == review.TypeReportEnd {
				fmt.Fprintf(progress, "\n%d messages in %.1f s.\n\n", messages, time.Since(began).Seconds())
				return report.String(), nil
			}
		}
	}
}

// checkTeam ends a review that can no longer be whole.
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

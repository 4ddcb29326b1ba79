// The tally keeps every finding in its state, and writes the report once all
// the others are done.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnMessage(count) }

var members = []string{review.Dealer, review.Links, review.Secrets}

func count(c *macp.Context, m macp.Message) error {
	switch m.Type {
	case review.TypeFindings:
		return c.Set("findings/"+m.MessageID, json.RawMessage(m.Content))
	case review.TypeDone:
		if err := c.Set("done/"+m.From.AgentID, json.RawMessage(m.Content)); err != nil {
			return err
		}
		return finish(c)
	}
	return nil
}

type report struct {
	review.Done
	Findings []review.Finding `json:"findings"`
}

// finish sends the report, if every member is done.
func finish(c *macp.Context) error {
	r := report{Findings: []review.Finding{}}
	for _, member := range members {
		done, err := c.Get("done/"+member, &r.Done)
		if err != nil {
			return err
		}
		if !done {
			return nil
		}
	}
	for after := ""; ; {
		page, err := c.List("findings/", after, 100)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return send(c, r)
		}
		for _, entry := range page {
			var findings []review.Finding
			if err := json.Unmarshal(entry.Value, &findings); err != nil {
				return err
			}
			r.Findings = append(r.Findings, findings...)
			after = entry.Key
		}
	}
}

// maxListed keeps the report within one call's output.
const maxListed = 10_000

func send(c *macp.Context, r report) error {
	var config struct{ JSON bool }
	if err := macp.Config(&config); err != nil {
		return err
	}
	slices.SortFunc(r.Findings, func(a, b review.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line, strings.Compare(a.Detail, b.Detail))
	})
	counts := map[string]int{}
	for _, f := range r.Findings {
		counts[f.Kind]++
	}
	r.Findings = r.Findings[:min(len(r.Findings), maxListed)]
	text := r.format(counts)
	if config.JSON {
		data, err := json.Marshal(map[string]any{
			"files":    r.Files,
			"links":    r.Links,
			"stopped":  r.Stopped,
			"counts":   counts,
			"findings": r.Findings,
		})
		if err != nil {
			return err
		}
		text = string(data) + "\n"
	}
	const partBytes = 512 << 10
	for len(text) > partBytes {
		cut := partBytes
		for !utf8.RuneStart(text[cut]) {
			cut--
		}
		c.Send(review.Driver, text[:cut], macp.WithType(review.TypeReport))
		text = text[cut:]
	}
	c.Send(review.Driver, text, macp.WithType(review.TypeReportEnd))
	return nil
}

func (r report) format(counts map[string]int) string {
	var text strings.Builder
	for _, f := range r.Findings {
		place := strings.ReplaceAll(f.Path, "\n", `\n`)
		if f.Line > 0 {
			place += fmt.Sprint(":", f.Line)
		}
		fmt.Fprintf(&text, "%s: %s: %s\n", place, f.Kind, f.Detail)
	}
	if len(r.Findings) == maxListed {
		fmt.Fprintf(&text, "Only the first %d findings are listed.\n", maxListed)
	}
	if len(r.Findings) > 0 {
		text.WriteString("\n")
	}
	fmt.Fprintf(&text, "Reviewed %s and %s: %s, %s, %s.\n", plural(r.Files, "Markdown file"), plural(r.Links, "relative link"),
		plural(counts[review.BrokenLink], review.BrokenLink), plural(counts[review.BrokenAnchor], review.BrokenAnchor),
		plural(counts[review.LeakedKey], review.LeakedKey))
	fmt.Fprintf(&text, "The host stopped the rogue plugin: %s.\n", r.Stopped)
	return text.String()
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func main() {}

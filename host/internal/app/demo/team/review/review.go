// Package review defines the messages that the demo's agents exchange.
package review

import (
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Channel is where the dealer hands out files.
const Channel = "review"

// The agents. Driver is the demo command, which alone can read files.
const (
	Driver  = "demo"
	Dealer  = "dealer"
	Links   = "links"
	Secrets = "secrets"
	Tally   = "tally"
	Rogue   = "rogue"
)

// The types of message, in the order in which they flow.
const (
	// TypeTree lists paths that exist, each ended by NUL. A path that ends in a
	// slash is a folder whose content is not listed.
	TypeTree = "tree"
	// TypeFile is a Markdown file. Its path is the first source reference.
	TypeFile = "file"
	// TypeEnd follows the last file.
	TypeEnd = "end"
	// TypeFindings is a JSON list of Finding.
	TypeFindings = "findings"
	// TypeDone is a JSON Done, after a member's last finding.
	TypeDone = "done"
	// TypeReport is a part of the report, and TypeReportEnd its last part.
	TypeReport    = "report"
	TypeReportEnd = "report-end"
)

// The kinds of finding.
const (
	BrokenLink   = "broken link"
	BrokenAnchor = "broken anchor"
	LeakedKey    = "leaked key"
	NotReviewed  = "not reviewed"
)

// Finding is a fault in a file. Line is 0 for the file as a whole.
type Finding struct {
	Path   string `json:"path"`
	Line   int    `json:"line"`
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// Done holds the totals that a member reports when it has finished.
type Done struct {
	Files int `json:"files,omitzero"`
	Links int `json:"links,omitzero"`
	// Stopped says how the host stopped the rogue.
	Stopped string `json:"stopped,omitzero"`
}

// Tell sends v to the tally as JSON.
func Tell(c *macp.Context, messageType string, v any, options ...macp.Option) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	c.Send(Tally, string(data), append(options, macp.WithType(messageType), macp.AsJSON())...)
	return nil
}

// Report sends findings to the tally, in as many messages as they need.
func Report(c *macp.Context, findings []Finding, priority macp.Priority) error {
	for some := range slices.Chunk(findings, 200) {
		if err := Tell(c, TypeFindings, some, macp.WithPriority(priority)); err != nil {
			return err
		}
	}
	return nil
}

// Add adds n to a counter in state, and returns its new value.
func Add(c *macp.Context, key string, n int) (total int, err error) {
	if _, err := c.Get(key, &total); err != nil {
		return 0, err
	}
	return total + n, c.Set(key, total+n)
}

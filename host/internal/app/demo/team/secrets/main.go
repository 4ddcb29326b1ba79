// The secrets plugin looks for keys of well-known formats. It reports them as
// interrupts, which reach the tally ahead of everything else.
package main

import (
	"strings"

	"github.com/macp-host/macp-host/host/internal/app/demo/team/review"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// The key formats come from the redact plugin. Each plugin is built from its own embedded source, so this one needs a copy.
//go:generate sh -c "{ echo '// Code generated from plugins/redact/keys.go. DO NOT EDIT.'; echo; } > keys_gen.go"
//go:generate sh -c "cat ../../../../../../plugins/redact/keys.go >> keys_gen.go"

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		switch m.Type {
		case review.TypeFile:
			return review.Report(c, findLeaks(m.Context.SourceReferences[0], m.Content), macp.Interrupt)
		case review.TypeEnd:
			return review.Tell(c, review.TypeDone, review.Done{})
		}
		return nil
	})
}

func findLeaks(path, text string) (findings []review.Finding) {
	line := 1
	counted := 0 // line is up to date as far as text[counted]
	for _, f := range findKeys(text) {
		key := text[f.start:f.end]
		line += strings.Count(text[counted:f.start], "\n")
		counted = f.start
		detail := f.kind
		if f.kind != privateKey {
			if strings.Contains(strings.ToLower(key), "xxxxxx") {
				continue // a placeholder
			}
			detail += " " + key[:7] + "…" // enough to find it, and too little to use
		}
		findings = append(findings, review.Finding{Path: path, Line: line, Kind: review.LeakedKey, Detail: detail})
	}
	return findings
}

func main() {}

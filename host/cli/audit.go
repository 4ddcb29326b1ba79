package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

func auditCommand() *cobra.Command {
	var limit int
	kinds := strings.Join(audit.Kinds, ", ")
	const short = "Show the audit log of a plugin or a token's agent: refusals, requests and file reads"
	cmd := withJSON(command("audit AGENT", short, 1, 1, func(in *invocation) error {
		if kind := in.flag("kind"); kind != "" && !slices.Contains(audit.Kinds, kind) {
			return usagef("--kind must be one of: %s", kinds)
		}
		if limit < 1 || limit > httpapi.MaxAuditEntries {
			return usagef("--limit must be from 1 to %d", httpapi.MaxAuditEntries)
		}
		var result httpapi.Audit
		path := fmt.Sprintf("/v1/agents/%s/audit?limit=%d&kind=%s", segment(in.args[0]), limit, url.QueryEscape(in.flag("kind")))
		if err := in.request(http.MethodGet, path, &result); err != nil {
			return err
		}
		in.show(result, func() {
			var rows [][]any
			for _, e := range result.Entries {
				module := fmt.Sprintf("%.8s", cmp.Or(strings.TrimPrefix(e.Digest, "sha256:"), "-"))
				what := strings.TrimSpace(e.Op + " " + e.Subject)
				what = strings.TrimPrefix(what+": "+e.Outcome, ": ")
				rows = append(rows, []any{localTime(e.LastAt), module, describeTurn(e), e.Kind, e.Count, what})
			}
			in.table("WHEN MODULE DELIVERY KIND TIMES WHAT", rows)
		})
		if len(result.Entries) == limit {
			fmt.Fprintf(in.progress, "These are the latest %d; see --limit and --kind.\n", limit)
		}
		return nil
	}))
	cmd.Flags().IntVar(&limit, "limit", 100, "show at most this many of the latest entries")
	cmd.Flags().String("kind", "", "only this `kind`: "+kinds)
	return cmd
}

// describeTurn names what the agent was handling when the audit entry was made.
func describeTurn(e admin.AuditEntry) string {
	delivery := cmp.Or(e.DeliveryID, "-")
	switch {
	case e.Timer != "":
		return "timer " + e.Timer
	case e.Tool != "":
		return "tool " + e.Tool
	case e.RunID != "":
		return "run " + e.RunID
	case e.Batch > 1:
		return fmt.Sprintf("%s +%d", delivery, e.Batch-1)
	}
	return delivery
}

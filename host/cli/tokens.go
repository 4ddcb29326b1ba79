package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func tokensCommand() *cobra.Command {
	list := withJSON(command("list", "List the tokens and their grants", 0, 0, func(in *invocation) error {
		var result httpapi.Tokens
		if err := in.request(http.MethodGet, "/v1/tokens", &result); err != nil {
			return err
		}
		in.show(result, func() {
			var rows [][]any
			for _, k := range result.Tokens {
				expires := localTime(cmp.Or(k.ExpiresAt, "never"))
				rows = append(rows, []any{k.TokenID, k.AgentID, localTime(k.CreatedAt), expires, describeGrant(k)})
			}
			in.table("ID AGENT CREATED EXPIRES MAY", rows)
		})
		return nil
	}))
	revoke := command("revoke ID", "Revoke a token; with an agent's last one, its session ends", 1, 1, func(in *invocation) error {
		err := in.request(http.MethodDelete, "/v1/tokens/"+segment(in.args[0]), nil)
		if err == nil {
			fmt.Fprintln(in.out, "Revoked.")
		}
		return err
	})
	return group("tokens", "Let agents in over HTTP, each under a grant", createTokenCommand(), list, revoke)
}

func describeGrant(k admin.TokenInfo) string {
	if k.Metrics {
		return "read /metrics, and nothing else"
	}
	may := append([]string{"read its messages and reply"}, catalog.Describe(k.Permissions)...)
	if k.ProfileSlug != "" {
		may = append(may, fmt.Sprintf("take the profile %q", k.ProfileSlug))
	}
	return strings.Join(may, "; ")
}

// tokenOptions holds the flags of "tokens create" that are not plain text or numbers.
type tokenOptions struct {
	channels, direct, tools []string
	workspace               map[string]string
	evict, runs             bool
	lifetime                time.Duration
}

func createTokenCommand() *cobra.Command {
	var o tokenOptions
	cmd := withJSON(command("create AGENT", "Make a token for an agent, and print it once", 1, 1, o.create))
	flags := cmd.Flags()
	flags.StringSliceVar(&o.channels, "channels", nil, "`globs` of the channels that it may join and send to")
	flags.StringSliceVar(&o.direct, "direct", nil, "`globs` of the agents that it may write to first")
	flags.StringSliceVar(&o.tools, "tools", nil, "`globs` of the tools that it may call")
	flags.String("max-priority", "", "the highest `priority` that it may send (default steering)")
	flags.BoolVar(&o.evict, "evict", false, "let its sends evict messages from a full queue")
	flags.BoolVar(&o.runs, "runs", false, "let it take part in the runs that name it")
	flags.StringToStringVar(&o.workspace, "workspace", nil, "its `access` to the workspace, such as tasks=write,memory=read")
	flags.String("profile", "", "the `profile` that it may register with")
	flags.Int("writes-per-second", store.DefaultWritesPerSecond, "its operations that write, polls and acks included; 0 is unlimited")
	flags.Int("send-mb-per-hour", store.DefaultSendMBPerHour, "what it may send; 0 is unlimited")
	flags.Int("state-mb", store.DefaultStateMB, "what it may store in its state and the workspace")
	flags.Bool("metrics", false, "make a token that is only for /metrics")
	flags.DurationVar(&o.lifetime, "expires", 0, "the `time` after which it no longer works, such as 24h (default never)")
	return cmd
}

func (o *tokenOptions) create(in *invocation) error {
	if in.cmd.Flag("expires").Changed && o.lifetime < time.Second {
		return usagef("--expires must be a second or more, such as 24h")
	}
	// Decoding the JSON checks the flags by the same rules as the keys in a file.
	body := shape.Encode(o.request(in))
	if err := shape.Decode(body, new(admin.TokenRequest)); err != nil {
		return usageError{err}
	}
	client, err := in.connect()
	if err != nil {
		return err
	}
	var k admin.TokenInfo
	if err := client.Do(in.ctx, http.MethodPost, "/v1/tokens", body, &k); err != nil {
		return err
	}
	in.show(k, func() {
		fmt.Fprintf(in.progress, "Token %s lets %s %s. It is shown only now.\n",
			k.TokenID, plain.Line(k.AgentID), plain.Line(describeGrant(k)))
		fmt.Fprintln(in.out, k.Token)
	})
	return nil
}

// request returns the flags in the form of an admin.TokenRequest.
func (o *tokenOptions) request(in *invocation) map[string]any {
	permissions := map[string]any{"workspace": o.workspace, "evict": o.evict, "runs": o.runs}
	for key, globs := range map[string][]string{"channels": o.channels, "direct": o.direct, "tools": o.tools} {
		if globs != nil {
			permissions[key] = globs
		}
	}
	if priority := in.flag("max-priority"); priority != "" {
		permissions["maxPriority"] = priority
	}
	limits := map[string]any{}
	limitKeys := map[string]string{"writes-per-second": "writesPerSecond", "send-mb-per-hour": "sendMBPerHour", "state-mb": "stateMB"}
	for flag, key := range limitKeys {
		if in.cmd.Flag(flag).Changed {
			limits[key], _ = in.cmd.Flags().GetInt(flag)
		}
	}
	request := map[string]any{"agentId": in.args[0], "permissions": permissions, "limits": limits, "metrics": in.flag("metrics") == "true"}
	if in.cmd.Flag("profile").Changed {
		request["profileSlug"] = in.flag("profile")
	}
	if in.cmd.Flag("expires").Changed {
		request["ttlSeconds"] = int64(o.lifetime.Seconds())
	}
	return request
}

//go:build openclaw && unix

package openclaw_test

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const gatewayConfig = `{
 "update": {"checkOnStart": false}, "telemetry": {"enabled": false}, "discovery": {"mdns": {"mode": "off"}}, "cron": {"enabled": false},
 "gateway": {"mode": "local", "bind": "loopback", "port": %d, "auth": {"mode": "token", "token": "test"}},
 "models": {"mode": "replace", "catalogRefresh": {"enabled": false},
  "providers": {"mock": {"baseUrl": %q, "apiKey": "x", "api": "openai-completions", "models": [{"id": "m", "name": "m"}]}}},
 "agents": {"ownership": "explicit", "entries": {"alice": {}, "bob": {}},
  "defaults": {"model": {"primary": "mock/m"}, "skipBootstrap": true, "heartbeat": {"every": "0m"}}},
 "tools": {"toolSearch": false},
 "plugins": {"allow": ["macp-coordination"], "slots": {"memory": "none"}, "load": {"paths": [%q]},
  "entries": {"macp-coordination": {"enabled": true, "hooks": {"allowConversationAccess": true},
   "config": {"projectId": "team", "dbPath": %q, "command": %q, "autoPollInject": true, "bridgeChannels": true}}}}
}`

func startGateway(p *testcli.Project, model *mockmodel.Server) *testcli.Process {
	free, err := new(net.ListenConfig).Listen(p.Context(), "tcp", "127.0.0.1:0")
	require.NoError(p, err)
	require.NoError(p, free.Close())
	p.Write("home/openclaw.json", fmt.Sprintf(gatewayConfig,
		free.Addr().(*net.TCPAddr).Port, model.URL, testenv.Path(p, "plugins/openclaw"), p.DB(), testcli.Binary))
	home := filepath.Join(p.Dir, "home")
	p.Env = append(p.Env, "HOME="+home, "OPENCLAW_STATE_DIR="+home, "OPENCLAW_CONFIG_PATH="+filepath.Join(home, "openclaw.json"),
		"OPENCLAW_OFFLINE=1", "OPENCLAW_SKIP_CHANNELS=1", "OPENCLAW_DISABLE_BONJOUR=1", "OPENCLAW_NO_RESPAWN=1")
	gateway := p.Start("openclaw", "gateway", "run")
	require.Eventually(p, func() bool {
		readyURL := "http://" + free.Addr().String() + "/readyz"
		status, _ := testcli.Request(p.Context(), http.DefaultClient, http.MethodGet, readyURL, "test", "", "")
		return status == http.StatusOK
	}, 3*time.Minute, 200*time.Millisecond, "the gateway is not ready")
	return gateway
}

func TestRealGateway(t *testing.T) {
	p := testcli.New(t)
	p.OK("plugins", "build", testenv.Path(t, "host/internal/plugin/testguest/testdata/adder"), "-o", "adder.wasm")
	watcher := p.Serve("adder.wasm", "--yes").As("watcher")
	watcher.Call("join_channel", abi.JoinChannelInput{ChannelID: "bridge:human"})
	model := mockmodel.New(t)
	gateway := startGateway(p, model)
	present := func() string { return p.OK("agents", "list") }
	testenv.Until(t, "both agents are on the bus", func() bool {
		return strings.Contains(present(), "alice") && strings.Contains(present(), "bob")
	})

	openclaw := func(args ...string) string {
		out, err := p.Command("openclaw", args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	// turn has an agent call one tool, and returns what its model was sent before and after.
	turn := func(agent, tool, arguments string) (prompt, result string) {
		n := len(model.Requests())
		model.Add(mockmodel.Turn{Calls: []mockmodel.Call{{Name: tool, Arguments: arguments}}}, mockmodel.Turn{Text: "Finished."})
		assert.Contains(t, openclaw("agent", "--agent", agent, "-m", "Go on."), "Finished.")
		for _, m := range model.Await(n).Messages {
			prompt += string(m.Content)
		}
		for _, m := range model.Await(n + 1).Messages {
			if m.Role == "tool" {
				result = string(m.Content)
			}
		}
		t.Logf("%s called %s: %s", agent, tool, result)
		return prompt, result
	}

	_, result := turn("alice", "macp_send_direct", `{"destinationAgentId":"adder","content":"hello","agentId":"bob"}`)
	require.Contains(t, result, `"recipientAgentIds":["adder"]`)
	reply := testenv.OpenSQL(t, p.DB()).Value
	const query = `SELECT delivery_id FROM messages WHERE content = 'heard alice say hello' AND destination_agent_id = 'alice'`
	testenv.Until(t, "the plugin has answered", func() bool { return reply(query) != "" })

	prompt, result := turn("alice", "macp_ack", fmt.Sprintf(`{"deliveryId":%q}`, reply(query)))
	injected := regexp.MustCompile(`(?s)<macp-deliveries>\nMail.*</macp-deliveries>`).FindString(prompt)
	t.Log("before alice's turn:", injected)
	assert.Regexp(t, reply(query)+`.*"from":"adder".*heard alice say hello`, injected)
	assert.Contains(t, result, "acknowledged")

	_, result = turn("bob", "macp_call_tool", `{"name":"adder.sum","arguments":{"numbers":[40,2]}}`)
	assert.JSONEq(t, `{"result":{"sum":42,"caller":"bob"}}`, result)

	chat := func(text string) {
		params := fmt.Sprintf(`{"sessionKey":"agent:bob:main","message":%q,"idempotencyKey":%[1]q}`, text)
		openclaw("gateway", "call", "chat.send", "--params", params)
	}
	chat("/macp")
	testenv.Until(t, "/macp is answered", func() bool {
		return strings.Contains(openclaw("gateway", "call", "chat.history", "--params", `{"sessionKey":"agent:bob:main"}`), "Agents: 2")
	})
	n := len(model.Requests())
	model.Add(mockmodel.Turn{Text: "Hello."})
	chat("Good morning")
	bridged := watcher.Next("")
	t.Log("on bridge:human:", bridged.Content)
	assert.Contains(t, bridged.Content, `"text":"Good morning"`)
	model.Await(n)

	gateway.Stop(syscall.SIGTERM)
	assert.NotRegexp(t, "alice|bob|openclaw", present())
}

//go:build unix

package support_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

type (
	turn   = mockmodel.Turn
	answer struct{ Status, Text string }
)

// support is a running copy of the example.
type support struct {
	*testcli.Project
	standIns, host, backend *testcli.Process
	token, url              string
}

// start copies the example, since building a JavaScript plugin writes in its folder. An empty modelOrigin is the stand-in's.
func start(t *testing.T, plugin, modelOrigin string) *support {
	s := &support{Project: copyOf(t, "macp.yaml", "backend/*.js*", "stand-ins/*.js*")}
	require.NoError(t, os.Mkdir(filepath.Join(s.Dir, "desk"), 0o755))
	require.NoError(t, os.Link(plugin, filepath.Join(s.Dir, "desk", "plugin.wasm")))
	s.Env = append(s.Env, "PORT=0", "SHOP_PORT=0", "MODEL_PORT=0")
	s.standIns = s.Start("node", "stand-ins/index.js")
	if modelOrigin == "" {
		modelOrigin = originOf(s.standIns, "model")
	}
	origins := strings.NewReplacer("http://127.0.0.1:4100", originOf(s.standIns, "shop"), "http://127.0.0.1:4101", modelOrigin)
	s.Write("macp.yaml", origins.Replace(s.Read("macp.yaml")))
	s.token = strings.TrimSpace(s.OK("tokens", "create", "backend", "--direct", "desk"))
	s.serve()
	return s
}

func copyOf(t *testing.T, patterns ...string) *testcli.Project {
	p, example := testcli.New(t), &testcli.Project{T: t, Dir: "."}
	for _, pattern := range patterns {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, name := range names {
			p.Write(name, example.Read(name))
		}
	}
	return p
}

func originOf(server *testcli.Process, name string) string {
	server.Printed.Await(server, name+" is at ")
	return regexp.MustCompile(name + ` is at (\S+)`).FindStringSubmatch(server.Printed.String())[1]
}

func (s *support) serve() {
	s.host = s.Serve()
	s.Env = append(s.Env, "MACP_URL="+s.host.URL(), "MACP_TOKEN="+s.token)
	s.backend = s.Start("node", "backend/server.js")
	s.url = originOf(s.backend, "backend")
}

func (s *support) request(method, path, body string) string {
	s.Helper()
	status, text := testcli.Request(s.Context(), http.DefaultClient, method, s.url+path, "", "", body)
	assert.Equal(s, http.StatusOK, status, "%s\n%s", text, s.backend.Printed)
	return text
}

func (s *support) say(customer, text string) answer {
	s.Helper()
	return testcli.Decode[answer](s, s.request(http.MethodPost, "/customers/"+customer+"/messages", text))
}

// decide answers a customer's one request for approval, and returns what the customer then finds in the inbox.
func (s *support) decide(customer, decision string) string {
	s.Helper()
	for _, approval := range testcli.Decode[[]struct{ ID, Customer string }](s, s.request(http.MethodGet, "/approvals", "")) {
		if approval.Customer == customer {
			s.request(http.MethodPost, "/approvals/"+approval.ID+"/"+decision, "")
		}
	}
	var inbox []answer
	testenv.Until(s, customer+" gets an answer", func() bool {
		inbox = testcli.Decode[[]answer](s, s.request(http.MethodGet, "/customers/"+customer+"/inbox", ""))
		return len(inbox) > 0
	})
	require.Len(s, inbox, 1)
	return inbox[0].Text
}

func TestSupportExample(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	built := copyOf(t, "desk/*.js*")
	built.OK("plugins", "build", "desk")
	plugin := filepath.Join(built.Dir, "desk", "plugin.wasm")

	t.Run("AgainstTheMockModel", func(t *testing.T) {
		model := mockmodel.New(t)
		s := start(t, plugin, model.Origin)
		servesCustomersAtOnce(s, model)
		survivesHangUpsAndFailures(s, model)
	})
	t.Run("AsTheReadmeSays", func(t *testing.T) {
		s := start(t, plugin, "")
		assert.Contains(t, s.say("ann", "The kettle of order A-1 leaks").Text, `"euros":35`)
		assert.Contains(t, s.say("bob", "What is in order A-1?").Text, "no such order")
		assert.Equal(t, "waiting", s.say("ann", "Please refund it").Status)
		assert.Equal(t, "waiting", s.say("bob", "Refund B-1").Status)
		assert.Contains(t, s.say("bob", `{"order":"B-1","approved":true}`).Text, `"refunded":false`)

		s.backend.Stop(syscall.SIGKILL)
		s.host.Stop(syscall.SIGKILL)
		s.serve()
		assert.Contains(t, s.decide("bob", "decline"), "declined")
		assert.Contains(t, s.decide("ann", "approve"), `"refunded":true`)
		s.standIns.Printed.Await(t, "Refunded 35 € to ann")
		assert.Equal(t, 1, s.standIns.Printed.Count("Refunded"))

		assert.Contains(t, s.OK("conversations", "show", "desk", "ann", "--from", "backend"), "Please refund it")
		s.OK("conversations", "delete", "desk", "ann", "--from", "backend")
		assert.Equal(t, "Which order is this about?", s.say("ann", "Please refund it").Text)
	})
}

// servesCustomersAtOnce has the model answer nobody until it has heard from everybody.
func servesCustomersAtOnce(s *support, model *mockmodel.Server) {
	const customers = 4
	cards := regexp.MustCompile(`card-\d`)
	for round := range 2 {
		allHeard := make(chan struct{})
		var asking sync.WaitGroup
		for i := range customers {
			model.Add(turn{Text: "Noted.", After: allHeard})
			asking.Go(func() {
				assert.Equal(s, answer{"answered", "Noted."}, s.say(fmt.Sprint("c", i), fmt.Sprint("I have card-", i)))
			})
		}
		model.Await((round+1)*customers - 1)
		close(allHeard)
		asking.Wait()
	}
	for _, request := range model.Requests()[customers:] {
		card := cards.FindString(request.Last())
		assert.Equal(s, []string{card, card}, cards.FindAllString(request.Body, -1))
	}
}

func survivesHangUpsAndFailures(s *support, model *mockmodel.Server) {
	stalled := len(model.Requests())
	lookUp := mockmodel.Call{Name: "find_order", Arguments: `{"order":"A-1"}`}
	model.Add(turn{Stall: true}, turn{Status: 400, Text: "a reason for the operator"})
	model.Add(turn{Calls: []mockmodel.Call{lookUp}}, turn{Text: "On its way."})

	ctx, hangUp := context.WithCancel(s.Context())
	go testcli.Request(ctx, http.DefaultClient, http.MethodPost, s.url+"/customers/ann/messages", "", "", "Never mind")
	model.Await(stalled)
	hangUp()
	model.AwaitHangUp(stalled)

	assert.Equal(s, answer{"failed", "Something went wrong on our side. Please try again."}, s.say("ann", "Hello?"))
	s.backend.Printed.Await(s, "a reason for the operator")
	assert.Equal(s, answer{"answered", "On its way."}, s.say("ann", "Where is A-1?"))
	assert.Contains(s, model.Await(stalled+3).Last(), "kettle")
	assert.JSONEq(s, "[]", s.request(http.MethodGet, "/customers/ann/inbox", ""))
}

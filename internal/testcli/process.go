package testcli

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testenv"
)

// Process is a command left running. All that it prints goes to Printed.
type Process struct {
	*Project
	Cmd     *exec.Cmd
	Printed *testenv.Log
}

// Start runs any program until the test ends.
func (p *Project) Start(program string, args ...string) *Process {
	p.Helper()
	s := &Process{Project: p, Cmd: p.Command(program, args...), Printed: testenv.NewLog(p)}
	s.Cmd.Stdout, s.Cmd.Stderr = s.Printed, s.Printed
	require.NoError(p, s.Cmd.Start())
	p.Cleanup(func() { _ = s.Cmd.Wait() }) // the test's context has killed it by then
	return s
}

// Stop signals the process and returns its exit code.
func (s *Process) Stop(signal syscall.Signal) int {
	require.NoError(s, s.Cmd.Process.Signal(signal))
	_ = s.Cmd.Wait()
	return s.Cmd.ProcessState.ExitCode()
}

// Serve starts a host, and waits until it is ready.
func (p *Project) Serve(args ...string) *Process {
	p.Helper()
	s := p.Start(Binary, append([]string{"serve"}, args...)...)
	s.Printed.Await(p, "msg=ready")
	return s
}

// URL is where the host listens.
func (s *Process) URL() string {
	s.Printed.Await(s, "msg=listening")
	return regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(s.Printed.String())[1]
}

// Token is the operator's.
func (p *Project) Token() string {
	for _, variable := range p.Env {
		token, found := strings.CutPrefix(variable, "MACP_API_KEY=")
		if found && token != "" {
			return token
		}
	}
	token, err := os.ReadFile(p.DB() + "-token")
	require.NoError(p, err)
	return strings.TrimSpace(string(token))
}

// Request returns the status and the body, or 0 and the error.
func Request(ctx context.Context, client *http.Client, method, url, token, agent, body string) (int, string) {
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Macp-Agent", agent)
	response, err := client.Do(r)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// Op posts an operation as an agent.
func (s *Process) Op(agent, op, body string) (int, string) {
	return Request(s.Context(), http.DefaultClient, http.MethodPost, s.URL()+"/v1/ops/"+op, s.Token(), agent, body)
}

// Agent is one that the test plays, over HTTP.
type Agent struct {
	*Process
	ID string
}

// As plays an agent.
func (s *Process) As(id string) Agent { return Agent{s, id} }

// Call wants an operation to succeed, and returns its result.
func (a Agent) Call(op string, input any) string {
	a.Helper()
	text, err := json.Marshal(input)
	require.NoError(a, err)
	status, body := a.Op(a.ID, op, string(text))
	require.Equal(a, http.StatusOK, status, body)
	return body
}

// Send returns the message's id. If the recipient gives up on it, the reply says why.
func (a Agent) Send(to string, draft abi.Draft) string {
	a.Helper()
	draft.NotifyOnFailure = true
	return Decode[abi.SendResult](a, a.Call("send_direct", abi.SendDirectInput{DestinationAgentID: to, Draft: draft})).MessageID
}

// Next takes the reply to a message, or any message if the id is empty.
func (a Agent) Next(replyTo string) abi.Delivery {
	a.Helper()
	input := abi.PollInput{ReplyTo: replyTo, WaitMs: 60000, MaxMessages: 1, ApplyBudgetPruning: new(false)}
	messages := Decode[abi.PollResult](a, a.Call("poll", input)).Deliveries
	require.Len(a, messages, 1)
	a.Call("ack", abi.AckInput{DeliveryID: messages[0].DeliveryID})
	return messages[0]
}

// Ask returns the content of the reply to a text.
func (a Agent) Ask(to, content string) string {
	a.Helper()
	return a.Next(a.Send(to, abi.Draft{Content: content})).Content
}

package harness

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// Key is the operator's token of every Host.
const Key = "bench"

// Host is a serving host in a process of its own, with its default durability.
type Host struct {
	URL    string
	token  string
	cmd    *exec.Cmd
	client *http.Client
}

// Serve starts a host in a folder, and waits until it is ready.
func Serve(ctx context.Context, dir string, args ...string) (*Host, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, append([]string{"serve", "--listen", "127.0.0.1:0", "--yes"}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "MACP_API_KEY="+Key)
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &Host{token: Key, cmd: cmd, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}}
	var printed strings.Builder
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "msg=ready") {
			h.URL = regexp.MustCompile(`url=(\S+)`).FindStringSubmatch(printed.String())[1]
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return h, nil
		}
		printed.WriteString(lines.Text() + "\n")
	}
	h.Stop()
	return nil, fmt.Errorf("the host did not start: %s", &printed)
}

// WithToken returns the same host, for requests under a token of the agent "bench".
func (h *Host) WithToken(token string) *Host {
	narrow := *h
	narrow.token = token
	return &narrow
}

// PID returns the id of the host's process.
func (h *Host) PID() int { return h.cmd.Process.Pid }

// Stop interrupts the host, and waits for it to exit.
func (h *Host) Stop() {
	_ = h.cmd.Process.Signal(os.Interrupt)
	_ = h.cmd.Wait()
}

// Kill ends the host with SIGKILL, and waits for it to exit.
func (h *Host) Kill() {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
	h.client.CloseIdleConnections()
}

// Do makes a request, and decodes the JSON response into result. Operations run as the agent "bench".
// The result may also be nil, or a *string that gets the response as text.
func (h *Host) Do(ctx context.Context, method, path, body string, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, h.URL+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+h.token)
	request.Header.Set("Macp-Agent", "bench")
	response, err := h.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return errors.Join(err, fmt.Errorf("%s %s: %s", method, path, text))
	}
	switch result := result.(type) {
	case nil:
	case *string:
		*result = string(text)
	default:
		err = json.Unmarshal(text, result)
	}
	return err
}

// Op calls an operation with the given JSON input, and treats result as Do does.
func (h *Host) Op(ctx context.Context, name, input string, result any) error {
	return h.Do(ctx, http.MethodPost, "/v1/ops/"+name, input, result)
}

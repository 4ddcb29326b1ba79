// The clerk calls a model as often as a message says, asks the sender for approval, and replies with the answer.
// A message is "CALLS KEPT": each prompt has a fresh timestamp, and the last KEPT steps of a tool loop.
package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var config struct{ URL string }

var instructions = strings.Repeat("Answer with care. ", 100)

func init() {
	macp.Concurrent()
	macp.ManageModels()
	macp.OnStart(func() error { return macp.Config(&config) })
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		var calls, kept int
		if _, err := fmt.Sscan(m.Content, &calls, &kept); err != nil {
			return macp.Permanent(err)
		}
		if err := loop(calls, kept); err != nil {
			return err
		}
		answer, err := c.Ask(m.From.AgentID, "Approve?", 0)
		if err != nil {
			return err
		}
		return c.Reply("Done: " + answer.Content)
	})
}

func loop(calls, kept int) error {
	const format = `{"model":"mock","messages":[{"role":"system","content":"It is %s. %s"},{"role":"user","content":"Go."}%s]}`
	var steps []string
	for range calls {
		now := time.Now().Format(time.RFC3339Nano)
		said, err := complete(fmt.Appendf(nil, format, now, instructions, strings.Join(steps[max(0, len(steps)-kept):], "")))
		if err != nil {
			return err
		}
		steps = append(steps, fmt.Sprintf(`,%s,{"role":"user","content":"The result of step %d is %s."}`, said, len(steps), macp.NewID()))
	}
	return nil
}

// complete returns the model's message.
func complete(prompt []byte) (json.RawMessage, error) {
	started, err := macp.HTTPStart(macp.HTTPStartInput{Method: "POST", URL: config.URL + "/chat/completions", Body: prompt})
	if err != nil {
		return nil, err
	}
	var body []byte
	for part := (macp.HTTPReadResult{}); !part.Done; body = append(body, part.Body...) {
		if _, err := macp.Wait(macp.WaitInput{TimeoutMs: 60_000, RequestIDs: []string{started.RequestID}}); err != nil {
			return nil, err
		}
		part, err = macp.HTTPRead(macp.HTTPRequestInput(started))
		if err != nil {
			return nil, err
		}
	}
	var completion struct {
		Choices [1]struct{ Message json.RawMessage }
	}
	err = json.Unmarshal(body, &completion)
	return completion.Choices[0].Message, err
}

func main() {}

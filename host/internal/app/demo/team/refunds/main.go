// The refunds agent asks a model how much to refund, pays that, checks the payment and has the model
// write its reply. It has no code for crashes: it keeps no checkpoints, and sends no idempotency key.
package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnMessage(refund) }

func refund(c *macp.Context, m macp.Message) error {
	amount, err := askModel("How much do we refund? " + m.Content)
	if err != nil {
		return err
	}
	id, err := request("POST", macp.Env("BANK")+"/refunds", map[string]string{"amount": amount, "reference": macp.NewID()})
	if err != nil {
		return err
	}
	status, err := request("GET", macp.Env("BANK")+"/refunds/"+id, nil)
	if err != nil {
		return err
	}
	reply, err := askModel(fmt.Sprintf("Tell the customer that the refund of %s is %s.", amount, status))
	if err != nil {
		return err
	}
	return c.Reply(reply)
}

func askModel(prompt string) (string, error) {
	response, err := request("POST", macp.Env("MODEL")+"/v1/chat/completions", map[string]any{
		"model":    "stand-in",
		"messages": []map[string]string{{"role": "user", "content": prompt}},
	})
	if err != nil {
		return "", err
	}
	var completion struct {
		Choices []struct{ Message struct{ Content string } }
	}
	if json.Unmarshal([]byte(response), &completion) != nil || len(completion.Choices) == 0 {
		return "", errors.New("the model gave no answer")
	}
	return completion.Choices[0].Message.Content, nil
}

// request uses the host's operations directly, since net/http would double the time that the demo takes to compile.
func request(method, url string, body any) (response string, err error) {
	in := macp.HTTPStartInput{Method: method, URL: url}
	if body != nil {
		in.Body, _ = json.Marshal(body) // it has only strings
	}
	started, err := macp.HTTPStart(in)
	if err != nil {
		return "", err
	}
	for {
		if _, err := macp.Wait(macp.WaitInput{RequestIDs: []string{started.RequestID}, TimeoutMs: 60_000}); err != nil {
			return "", err
		}
		part, err := macp.HTTPRead(macp.HTTPRequestInput(started))
		response += string(part.Body)
		if err != nil || part.Done {
			return response, err
		}
	}
}

func main() {}

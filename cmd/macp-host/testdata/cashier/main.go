// The cashier does one thing for each word of a message, and replies with the last result. Its config can change what it does.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var config struct {
	Model, Bank, Currency string
	// Skip is a word to ignore.
	Skip         string
	ReadsAtStart bool
}

func init() {
	macp.Concurrent()
	macp.OnStart(func() error {
		err := macp.Config(&config)
		if config.ReadsAtStart {
			_, err = macp.StateGet(macp.StateGetInput{Key: "rate"})
		}
		return err
	})
	macp.OnTool("rate", func(c *macp.Context, _ struct{}) (int, error) { return 7, c.Set("rate", 7) })
	macp.OnMessage(func(c *macp.Context, m macp.Message) (err error) {
		t := turn{c: c, message: m, last: strings.Repeat("Be brief. ", 200) + time.Now().String()}
		for word := range strings.FieldsSeq(m.Content) {
			if word != config.Skip && err == nil {
				err = t.do(word)
			}
		}
		if err != nil {
			return macp.Permanent(err)
		}
		return c.Reply(t.last)
	})
}

type turn struct {
	c       *macp.Context
	message macp.Message
	prompt  []map[string]string
	last    string
}

func (t *turn) do(word string) (err error) {
	switch word {
	case "think":
		t.prompt = append(t.prompt, map[string]string{"role": "user", "content": t.last})
		t.last, err = post(config.Model+"/v1/chat/completions", map[string]any{"model": "mock", "messages": t.prompt})
	case "pay":
		t.last, err = post(config.Bank+"/pay", map[string]string{"id": macp.NewID(), "in": config.Currency, "key": macp.Env("BANK_KEY")})
	case "rate":
		var rate macp.CallToolResult
		rate, err = macp.CallTool(macp.CallToolInput{Name: "helper.rate"})
		t.last = string(rate.Result)
	case "ask":
		var answer macp.Message
		answer, err = t.c.Ask(t.message.From.AgentID, "Sure?", 0)
		t.last = answer.Content
	case "fail":
		err = errors.New("cannot use " + t.last)
	case "crash":
		panic("at " + t.last)
	}
	return err
}

func post(url string, value any) (string, error) {
	body, _ := json.Marshal(value)
	started, err := macp.HTTPStart(macp.HTTPStartInput{Method: "POST", URL: url, Body: body})
	var response []byte
	for done := false; !done && err == nil; {
		var part macp.HTTPReadResult
		if _, err = macp.Wait(macp.WaitInput{RequestIDs: []string{started.RequestID}, TimeoutMs: 60_000}); err == nil {
			part, err = macp.HTTPRead(macp.HTTPRequestInput{RequestID: started.RequestID})
		}
		response = append(response, part.Body...)
		done = part.Done
	}
	if err != nil {
		return "", fmt.Errorf("POST %s: %w", url, err)
	}
	return string(response), nil
}

func main() {}

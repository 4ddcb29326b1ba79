// The llm-agent plugin answers its mail with a model behind an
// OpenAI-compatible API, and lets that model call the tools in its config.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// settings is the config. The host has checked it against the manifest, and filled in the defaults.
type settings struct {
	URL, Model, Instructions string
	Tools                    []string
	Parameters               map[string]json.RawMessage
	MaxSteps, HistoryBytes   int
}

var (
	config   settings
	endpoint *url.URL
	// pausedUntil holds back all messages, because Retry-After applies to the whole API.
	pausedUntil time.Time
)

func init() {
	macp.OnStart(start)
	macp.OnMessage(handle)
}

func start() error {
	config = settings{}
	pausedUntil = time.Time{}
	if err := macp.Config(&config); err != nil {
		return err
	}
	base, err := url.Parse(config.URL)
	if err != nil || (base.Scheme != "https" && base.Scheme != "http") || base.Host == "" {
		return errors.New("config.url must be the base of an API, such as https://api.openai.com/v1")
	}
	endpoint = base.JoinPath("chat/completions")
	for _, name := range []string{"model", "messages", "tools", "tool_choice", "stream"} {
		if config.Parameters[name] != nil {
			return fmt.Errorf("config.parameters cannot have %s, which is the plugin's to set", name)
		}
	}
	return checkTools(config.Tools)
}

func handle(c *macp.Context, m macp.Message) error {
	past, err := loadHistory(c, m)
	if err != nil {
		return err
	}
	// Answering every reply would keep two such agents talking for ever.
	if m.ReplyTo != "" && m.Type != "question" {
		return past.save(c, []message{userMessage(m)})
	}
	if left := time.Until(pausedUntil); left > 0 {
		return macp.RetryAfter(left)
	}
	tools, err := findTools(config.Tools)
	if err != nil {
		return err
	}
	e := exchange{context: c, tools: tools, earlier: past.messages(), messages: []message{userMessage(m)}}
	answer, err := e.run()
	if err != nil {
		return err
	}
	if answer != "" {
		if err := c.Reply(answer); err != nil {
			return err
		}
	}
	return past.save(c, e.messages)
}

func main() {}

// The llm-agent plugin answers its mail with a model behind an
// OpenAI-compatible API, and lets that model call the tools in its config.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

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
)

func init() {
	macp.Concurrent()
	macp.ManageModels()
	macp.OnStart(start)
	macp.OnMessage(handle)
	macp.OnTimer(continueCarryOver)
}

func start() error {
	config = settings{}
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
	if err := checkTools(config.Tools); err != nil {
		return err
	}
	return startCarryOver()
}

func handle(c *macp.Context, m macp.Message) error {
	if err := carryOverOwn(c.Conversation()); err != nil {
		return err
	}
	// Answering every reply would keep two such agents talking for ever.
	if m.ReplyTo != "" && m.Type != "question" {
		remember(c, userEntry(quote(m)))
		return nil
	}
	tools, err := findTools(config.Tools)
	if err != nil {
		return err
	}
	prompt, err := startPrompt(c)
	if err != nil {
		return err
	}
	e := exchange{tools: tools, prompt: prompt}
	e.add(userEntry(quote(m)))
	answer, err := e.run()
	if err != nil {
		return err
	}
	remember(c, e.entries...)
	if answer == "" {
		return nil
	}
	return c.Reply(answer)
}

func main() {}

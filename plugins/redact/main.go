// The redact plugin keeps credentials out of messages and the arguments of
// tools. Its hooks have a low priority, so that they see what other hooks add.
package main

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var (
	// blocks reports whether a credential makes the hook refuse, in place of blanking it.
	blocks   bool
	patterns []*regexp.Regexp
)

func init() {
	macp.OnStart(start)
	macp.OnSending(screenMessage)
	macp.BeforeToolCall(screenCall)
}

func start() (err error) {
	var config struct {
		Mode     string
		Patterns []string
	}
	if err := macp.Config(&config); err != nil {
		return err
	}
	blocks = config.Mode == "block"
	patterns, err = compile(config.Patterns)
	return err
}

func compile(sources []string) (compiled []*regexp.Regexp, err error) {
	for i, source := range sources {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return nil, fmt.Errorf("config.patterns[%d]: %w", i, err)
		}
		if pattern.MatchString("") {
			return nil, fmt.Errorf("config.patterns[%d] matches empty text, and so every message", i)
		}
		compiled = append(compiled, pattern)
	}
	return compiled, nil
}

func screenMessage(e *macp.SendEvent) (err error) {
	// A hook can change only the content, so these are refused in either mode.
	for _, label := range slices.Concat(e.Input.SourceReferences, e.Input.RelevanceTags, []string{e.Input.Type}) {
		if found := find(label); found != nil {
			return refuse(found[0].kind, "its sourceReferences, relevanceTags or type")
		}
	}
	e.Input.Content, err = screen(e.Input.Content, "its content")
	return err
}

func screenCall(e *macp.ToolEvent) error {
	params, err := screen(string(e.Params), "its arguments")
	e.Params = []byte(params)
	return err
}

func screen(text, place string) (string, error) {
	blanked, kind := blank(text, maxDepth)
	if blocks && kind != "" {
		return text, refuse(kind, place)
	}
	return blanked, nil
}

func refuse(kind, place string) error {
	return macp.Refuse(fmt.Sprintf("there is a credential (%s) in %s", kind, place))
}

func main() {}

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

// The credentials are put together here, so that no scanner takes this file for a leak.
var (
	filler   = strings.Repeat("Fake", 9)
	token    = "ghp_" + filler
	keyStart = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + filler + "\n"
	keyBlock = keyStart + "-----END RSA " + "PRIVATE KEY-----"
)

func login(password string) string { return "postgres://app:" + password + "@db.example/app" }

func send(h *macptest.Host, content string) macptest.Decision {
	return h.Sending(macp.SendEvent{Input: macp.Outgoing{Draft: macp.Draft{Content: content}}})
}

func TestBlanks(t *testing.T) {
	h := macptest.New(t, macptest.Options{Config: map[string]any{"patterns": []string{`PIN \d+`, `Fake and more`, `\b`}}})
	for content, want := range map[string]string{
		token + "," + token:                       "[redacted],[redacted]",
		"KEY_" + token:                            "KEY_[redacted]",
		"id AKIA" + strings.Repeat("FAKE", 4):     "id [redacted]",
		"é sk-ant-" + filler + "_- é":             "é [redacted] é",
		"xoxb-" + "0-" + filler:                   "[redacted]",
		`log: "a\n` + token + `"`:                 `log: "a\n[redacted]"`,
		`k\u003d` + token + "&k%3D" + token:       `k\u003d[redacted]&k%3D[redacted]`,
		"\x1b[1;31m" + token:                      "\x1b[1;31m[redacted]",
		"a" + keyBlock + "\nb\n" + keyBlock:       "a[redacted]\nb\n[redacted]",
		"cut off: " + keyStart + filler:           "cut off: [redacted]",
		login("made@up:1"):                        login("[redacted]"),
		"redis://:" + "madeup@cache":              "redis://:[redacted]@cache",
		"Use BEARER " + filler + ".a/b==. Then":   "Use BEARER [redacted]. Then",
		"Bearer " + token + " " + login(token):    "Bearer [redacted] " + login("[redacted]"),
		"my PIN 0000, and " + token + " and more": "my [redacted], and [redacted]",
	} {
		assert.Equal(t, macptest.Decision{Content: want}, send(h, content))
	}
}

func TestLeavesOtherTextAlone(t *testing.T) {
	h := macptest.New(t, macptest.Options{Config: map[string]any{"mode": "block"}})
	for _, content := range []string{
		"task-" + filler, "ghp_short", "ASIAPACIFICREGIONSALESREPORT", "xoxb-" + "your-token-goes-here",
		"-----BEGIN PUBLIC KEY-----\n" + filler, "Bearer Authentication.", "Bearer YOUR_TOKEN_HERE", "Bearer ",
		"https://example.com:8443/a@b", "ssh://git@example.com:22", "http://[::1]:80", login(""),
		login("${PASSWORD}"), login("<password>"), login("[redacted]"), `{"url":"http://a:80","mail":"b@c"}`,
	} {
		assert.Equal(t, macptest.Decision{Content: content}, send(h, content))
	}
}

func TestJSONStaysJSON(t *testing.T) {
	h := macptest.New(t, macptest.Options{Config: map[string]any{"patterns": []string{`pin=.*`}}})
	quote := func(text string) string {
		quoted, err := json.Marshal(text)
		require.NoError(t, err)
		return string(quoted)
	}
	for content, want := range map[string]string{
		` {"a": "\u00e9\\", "b": "x\n` + token + `", "n": 1.0}`: ` {"a": "\u00e9\\", "b": "x\n[redacted]", "n": 1.0}`,
		`{"\u0067` + token[1:] + `":1}`:                         `{"[redacted]":1}`,
		quote(keyBlock + "\n"):                                  `"[redacted]\n"`,
		"[" + quote(keyStart) + `,"next"]`:                      `["[redacted]","next"]`,
		strings.ReplaceAll(quote(login("madeup")), "/", `\/`):   quote(login("[redacted]")),
		`["pin=\"0\"",2]`:                                       `["[redacted]",2]`,
		"[" + quote(`{"a":"pin=0","b":2}`) + "]":                "[" + quote(`{"a":"[redacted]","b":2}`) + "]",
	} {
		assert.Equal(t, want, send(h, content).Content)
		assert.JSONEq(t, want, string(h.BeforeToolCall(macp.ToolEvent{Params: []byte(content)}).Params))
	}
}

func TestRefusalsNameOnlyTheKind(t *testing.T) {
	h := macptest.New(t, macptest.Options{Config: map[string]any{"mode": "block", "patterns": []string{"madeup"}}})
	reason := func(d macptest.Decision) string {
		assert.True(t, d.Refused)
		return d.Reason
	}
	assert.Equal(t, "there is a credential (GitHub token) in its content", reason(send(h, token)))
	assert.Equal(t, "there is a credential (a match of patterns[0]) in its arguments",
		reason(h.BeforeToolCall(macp.ToolEvent{Params: []byte(`{"a":"madeup"}`)})))

	h = macptest.New(t, macptest.Options{})
	for _, draft := range []macp.Draft{{SourceReferences: []string{login("madeup")}}, {RelevanceTags: []string{token}}, {Type: token}} {
		decision := h.Sending(macp.SendEvent{Input: macp.Outgoing{Draft: draft}})
		assert.Contains(t, reason(decision), "in its sourceReferences, relevanceTags or type")
	}
}

func TestBadPatterns(t *testing.T) {
	_, err := compile([]string{"fine", "(open"})
	assert.ErrorContains(t, err, "config.patterns[1]: error parsing regexp: missing closing )")
	_, err = compile([]string{"a*"})
	assert.ErrorContains(t, err, "config.patterns[0] matches empty text")
}

func FuzzBlank(f *testing.F) {
	for _, seed := range []string{`{"a\"":["\n` + token + `"]}`, `"\"\\\"` + login("madeup") + `\\\"\""`, keyBlock, "bearer " + filler} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		blanked, kind := blank(text, maxDepth)
		if kind == "" {
			assert.Equal(t, text, blanked)
		} else if json.Valid([]byte(text)) {
			assert.True(t, json.Valid([]byte(blanked)), blanked)
		}
	})
}

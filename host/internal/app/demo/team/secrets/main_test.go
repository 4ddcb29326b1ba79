package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFindLeaks(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("a1B2", 9)
	text := strings.Join([]string{
		"token: ghp_" + body,
		"a task-" + body + " is no key, nor is sk-" + strings.Repeat("x", 40),
		"OPENAI_API_KEY=sk-proj-" + body + " ghp_short",
		"-----BEGIN RSA " + "PRIVATE KEY-----",
		"ghs_" + body,
	}, "\n")
	var got []string
	for _, f := range findLeaks("a.md", text) {
		got = append(got, fmt.Sprint(f.Line, " ", f.Detail))
	}
	want := []string{"1 GitHub token ghp_a1B…", "3 model provider's API key sk-proj…", "4 private key", "5 GitHub token ghs_a1B…"}
	assert.Equal(t, want, got)
}

package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	secret = "the-code-is-4711"
	// sawSecret is the model's answer to a prompt that has the secret.
	sawSecret = "I remember."
)

// model stands in for OpenAI's chat completions.
type model struct {
	delay time.Duration
	// promptBytes is the size of the latest request.
	promptBytes atomic.Int64
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	prompt, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	m.promptBytes.Store(int64(len(prompt)))
	time.Sleep(m.delay)
	answer := "It is on its way."
	if bytes.Contains(prompt, []byte(secret)) {
		answer = sawSecret
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":%q,"object":"chat.completion","model":"mock",
		"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}]}`, rand.Text(), answer)
}

package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

func TestReviewsTheFilesThatMatch(t *testing.T) {
	host := macptest.New(t, macptest.Options{
		Folders: map[string]fs.FS{"repo": fstest.MapFS{"a.go": {Data: []byte("package a")}, "cmd/x/b.go": {Data: []byte("broken")}}},
		HTTP: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var question struct{ Messages []chatMessage }
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&question))
			if source := question.Messages[1].Content; source == "broken" {
				http.Error(w, "overloaded", http.StatusServiceUnavailable)
			} else {
				fmt.Fprintf(w, `{"choices": [{"message": {"content": "read %s"}}]}`, source)
			}
		}),
	})
	result := host.Deliver(macp.Message{Content: "*.go"})
	require.NoError(t, result.Err)
	assert.Equal(t, "a.go: read package a", result.Sent[0].Content)
	assert.ErrorContains(t, host.Deliver(macp.Message{Content: "cmd/**"}).Err, "503 Service Unavailable: overloaded")
	assert.Contains(t, host.Deliver(macp.Message{Content: "*.md"}).Sent[0].Content, "Send a glob")
}

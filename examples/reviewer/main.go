// The reviewer has a model review the Go files that match the glob in a message.
// It can read nothing else, reach no other server, and never sees the API key.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macphttp"
)

const (
	maxFiles     = 8
	maxFileBytes = 64 << 10
)

var client = &http.Client{Transport: macphttp.Transport{StopFor: new(macp.Interrupt)}}

func init() { macp.OnMessage(handle) }

func handle(c *macp.Context, m macp.Message) error {
	if m.ReplyTo != "" || m.Priority == macp.Interrupt {
		return nil // an interrupt only cancels the review in progress, through Transport.StopFor
	}
	found, err := macp.ListFiles(macp.ListFilesInput{Root: "repo", Glob: strings.TrimSpace(m.Content), Limit: maxFiles})
	switch {
	case err != nil:
		return macp.Permanent(err)
	case len(found.Files) == 0 || found.More:
		return c.Reply(fmt.Sprintf("Send a glob that matches 1 to %d Go files, such as cmd/**/main.go.", maxFiles))
	}
	reviews := make([]string, len(found.Files))
	failures := make([]error, len(found.Files))
	var all sync.WaitGroup
	for i, file := range found.Files {
		all.Go(func() { reviews[i], failures[i] = review(file.Path) })
	}
	all.Wait()
	err = errors.Join(failures...)
	if errors.Is(err, macphttp.ErrMail) {
		return c.Reply("The review was interrupted.")
	}
	if err != nil {
		return err
	}
	return c.Reply(strings.Join(reviews, "\n\n"))
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func review(path string) (string, error) {
	file, err := macp.ReadFile(macp.ReadFileInput{Root: "repo", Path: path, Length: maxFileBytes})
	if err != nil {
		return "", err
	}
	question, err := json.Marshal(map[string]any{
		"model":    cmp.Or(macp.Env("MODEL"), "gpt-5"),
		"messages": []chatMessage{{"system", "Name the worst fault in this Go file, briefly."}, {"user", string(file.Content)}},
	})
	if err != nil {
		return "", err
	}
	url := cmp.Or(macp.Env("BASE_URL"), "https://api.openai.com/v1") + "/chat/completions"
	response, err := client.Post(url, "application/json", bytes.NewReader(question)) //nolint:noctx // it ends with the call
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	var answer struct {
		Choices []struct{ Message chatMessage }
	}
	if err := json.Unmarshal(body, &answer); err != nil || len(answer.Choices) == 0 {
		return "", fmt.Errorf("the model's server answered %s: %.300s", response.Status, body)
	}
	return path + ": " + answer.Choices[0].Message.Content, nil
}

func main() {}

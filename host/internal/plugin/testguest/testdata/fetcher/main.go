// The fetcher makes the request in each message with net/http, and replies with all that it saw.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/plugin/testguest/script"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macphttp"
)

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		var in script.Fetch
		if err := json.Unmarshal([]byte(m.Content), &in); err != nil {
			return err
		}
		if in.Abandon {
			go func() { fmt.Println("abandoned:", fetch(in, m, io.Discard)) }()
			time.Sleep(time.Millisecond)
			return c.Reply("gave up")
		}
		var seen strings.Builder
		err := fetch(in, m, &seen)
		if errors.Is(err, macp.ErrRateLimited) {
			return macp.Permanent(err)
		}
		if err != nil {
			fmt.Fprint(&seen, "error: ", err)
		}
		fmt.Println(seen.String())
		return c.Reply(seen.String())
	})
}

func fetch(in script.Fetch, m macp.Message, seen io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, in.Method, in.URL, strings.NewReader(in.Body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+macp.Env("KEY"))
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	if in.TimeoutMs > 0 {
		// The timer cannot fire until this goroutine waits, and so not before the request has started.
		time.AfterFunc(time.Duration(in.TimeoutMs)*time.Millisecond, cancel)
	}
	client := http.Client{Transport: macphttp.Transport{}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	fmt.Fprintf(seen, "%d [%s] ", response.StatusCode, response.Header.Get("Echo"))
	if in.Stream {
		seen = io.MultiWriter(seen, relay(m))
	}
	_, err = io.Copy(seen, response.Body)
	return err
}

// relay sends each piece to the message's sender at once.
type relay macp.Message

func (m relay) Write(p []byte) (int, error) {
	_, err := macp.SendDirect(macp.SendDirectInput{
		DestinationAgentID: m.From.AgentID,
		Draft:              macp.Draft{Content: string(p), ReplyTo: m.MessageID},
	})
	return len(p), err
}

func main() {}

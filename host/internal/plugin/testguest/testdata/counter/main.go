// The counter counts its mail in state, and answers each message with the
// count. A reply is not counted. It always answers "rally" with "rally".
package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if m.Content == "rally" {
			return c.Reply("rally")
		}
		if m.ReplyTo != "" {
			return nil
		}
		if m.Content == "not now" {
			return macp.RetryAfter(0)
		}
		if pause, err := time.ParseDuration(m.Content); err == nil {
			fmt.Println("sleeping for", pause)
			time.Sleep(pause)
		}
		var count int
		if _, err := c.Get("count", &count); err != nil {
			return err
		}
		if err := c.Set("count", count+1); err != nil {
			return err
		}
		if m.Content == "refuse" {
			return macp.Permanent(fmt.Errorf("refused at %d", count))
		}
		if words, found := strings.CutPrefix(m.Content, "fail "); found {
			return macp.Permanent(errors.New(words))
		}
		if m.Content == "leave" {
			c.Do(macp.DeregisterInput{})
		}
		return c.Reply(fmt.Sprint(count+1, " ", m.Content))
	})
}

func main() {}

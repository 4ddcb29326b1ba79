// The busy guest computes until it sees the clock jump by as long as its message says, and a little longer.
package main

import (
	"fmt"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		jump, err := time.ParseDuration(m.Content)
		if err != nil {
			return err
		}
		last := time.Now()
		fmt.Println("computing")
		for now := last; now.Sub(last) < jump; {
			last, now = now, time.Now()
		}
		for end := time.Now().Add(100 * time.Millisecond); last.Before(end); {
			last = time.Now()
		}
		return c.Reply("done")
	})
}

func main() {}

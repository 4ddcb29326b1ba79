// The adder sums numbers as a tool, and repeats what it heard to the sender of any message that is not a reply.
package main

import "github.com/macp-host/macp-host/sdk-guest/go/macp"

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if m.ReplyTo != "" {
			return nil
		}
		return c.Reply("heard " + m.From.AgentID + " say " + m.Content)
	})
	macp.OnTool("sum", func(c *macp.Context, in struct{ Numbers []float64 }) (map[string]any, error) {
		var sum float64
		for _, n := range in.Numbers {
			sum += n
		}
		return map[string]any{"sum": sum, "caller": c.Caller()}, nil
	})
}

func main() {}

// The reader answers with the file that a message names, from its folder "docs".
package main

import "github.com/macp-host/macp-host/sdk-guest/go/macp"

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		file, err := macp.ReadFile(macp.ReadFileInput{Root: "docs", Path: m.Content})
		if err != nil {
			return macp.Permanent(err)
		}
		return c.Reply(string(file.Content))
	})
}

func main() {}

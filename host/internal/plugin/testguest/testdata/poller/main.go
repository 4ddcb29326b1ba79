// The poller has no handler for mail, and fetches it from a timer.
package main

import "github.com/macp-host/macp-host/sdk-guest/go/macp"

func init() {
	macp.OnTimer(func(c *macp.Context, _ macp.Timer) error {
		mail, err := macp.Poll(macp.PollInput{WaitMs: 50})
		for _, m := range mail.Deliveries {
			if _, err := macp.Ack(macp.AckInput{DeliveryID: m.DeliveryID}); err != nil {
				return err
			}
			c.Send(m.From.AgentID, "polled "+m.Content, macp.InReplyTo(m.MessageID))
		}
		return err
	})
}

func main() {}

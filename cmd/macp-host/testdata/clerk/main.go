// The clerk serves many conversations. It keeps each message in the history and the state, and answers with the count
// of the conversation's messages. A message's first word can ask for more.
package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() {
	macp.Concurrent()
	macp.OnTimer(func(*macp.Context, macp.Timer) error { return nil })
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		verb, text, _ := strings.Cut(m.Content, " ")
		if err := obey(c, verb, text); err != nil {
			return err
		}
		var count int
		_, err := c.ConversationGet("count", &count)
		answer := fmt.Sprint(count+1, " ", m.Content)
		c.AppendHistory(macp.HistoryEntry{Role: macp.RoleUser, Text: m.Content}, macp.HistoryEntry{Role: macp.RoleAssistant, Text: answer})
		return errors.Join(err, c.ConversationSet("count", count+1), c.ConversationSet("last", m.Content), c.Reply(answer))
	})
}

func obey(c *macp.Context, verb, text string) error {
	switch verb {
	case "delegate":
		return askHelper(text)
	case "remind":
		return c.Schedule(macp.NewID(), time.Hour, text)
	case "fail":
		return macp.Permanent(errors.New(text))
	case "hold":
		fmt.Println("holding", text)
		time.Sleep(time.Hour)
	case "file":
		entries := []macp.HistoryEntry{{Role: macp.RoleUser, Text: "filed"}}
		c.Do(macp.HistoryAppendInput{Conversation: &macp.Conversation{Name: text}, Entries: entries})
	case "fill":
		for i := range 450 {
			c.AppendHistory(macp.HistoryEntry{Role: macp.RoleUser, Text: fmt.Sprint("filler ", i)})
		}
	}
	return nil
}

func askHelper(text string) error {
	sent, err := macp.SendDirect(macp.SendDirectInput{DestinationAgentID: "helper", Draft: macp.Draft{Content: text}})
	if err != nil {
		return err
	}
	polled, err := macp.Poll(macp.PollInput{ReplyTo: sent.MessageID, WaitMs: 60_000})
	if err != nil || len(polled.Deliveries) == 0 {
		return errors.Join(err, errors.New("the helper did not answer"))
	}
	_, err = macp.Ack(macp.AckInput{DeliveryID: polled.Deliveries[0].DeliveryID})
	return err
}

func main() {}

// The panel puts a question to several experts, and answers its asker when all
// have answered or the deadline has passed. It holds nothing in memory between
// calls, so a question survives a restart of the host.
package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var config = struct {
	Experts    []string `json:"experts"`
	DeadlineMs int      `json:"deadlineMs"`
}{DeadlineMs: 30_000}

// question is kept in state under the id of the message that asked it.
type question struct {
	Asker string
	// Asked holds the id of the message to each expert.
	Asked   []string
	Answers map[string]string
}

func init() {
	macp.OnStart(start)
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if m.ReplyTo == "" {
			return askExperts(c, m)
		}
		return recordAnswer(c, m)
	})
	macp.OnTimer(onDeadline)
}

func start() error {
	if err := macp.Config(&config); err != nil {
		return err
	}
	if len(config.Experts) == 0 {
		return errors.New("config.experts must name at least one agent")
	}
	return nil
}

// askExperts forwards a new question to each expert, and sets the timer for its deadline.
func askExperts(c *macp.Context, m macp.Message) error {
	q := question{Asker: m.From.AgentID, Answers: map[string]string{}}
	for _, expert := range config.Experts {
		asked := c.Send(expert, m.Content)
		q.Asked = append(q.Asked, asked)
		if err := c.Set("asked/"+asked, m.MessageID); err != nil {
			return err
		}
	}
	return errors.Join(
		c.Set("question/"+m.MessageID, q),
		c.Schedule(m.MessageID, time.Duration(config.DeadlineMs)*time.Millisecond, m.MessageID),
	)
}

// recordAnswer stores an expert's answer, and concludes the question if it was the last.
func recordAnswer(c *macp.Context, m macp.Message) error {
	var id string
	found, err := c.Get("asked/"+m.ReplyTo, &id)
	if err != nil {
		return err
	}
	if !found || !slices.Contains(config.Experts, m.From.AgentID) {
		return nil // too late, or not from an expert
	}
	var q question
	if _, err := c.Get("question/"+id, &q); err != nil {
		return err
	}
	q.Answers[m.From.AgentID] = m.Content
	if len(q.Answers) < len(q.Asked) {
		return c.Set("question/"+id, q)
	}
	c.Unschedule(id)
	conclude(c, id, q)
	return nil
}

// onDeadline concludes a question with the answers that it has so far.
func onDeadline(c *macp.Context, t macp.Timer) error {
	var id string
	if err := json.Unmarshal(t.Data, &id); err != nil {
		return err
	}
	var q question
	found, err := c.Get("question/"+id, &q)
	if err != nil {
		return err
	}
	if found {
		conclude(c, id, q)
	}
	return nil
}

// conclude sends the answers to the asker, and removes the question from state.
func conclude(c *macp.Context, id string, q question) {
	var lines []string
	for _, expert := range config.Experts {
		answer, answered := q.Answers[expert]
		if !answered {
			answer = "(no answer in time)"
		}
		lines = append(lines, expert+": "+answer)
	}
	c.Send(q.Asker, strings.Join(lines, "\n"), macp.InReplyTo(id))
	c.Delete("question/" + id)
	for _, asked := range q.Asked {
		c.Delete("asked/" + asked)
	}
}

func main() {}

// The planner turns a message into a goal, dispatches its tasks, and answers
// when the last task is done.
package main

import (
	"fmt"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// plan is kept in state under the goal's id.
type plan struct {
	Asker, Question string
	Unread          int
}

// maxDocs keeps the tasks within the 1,000 effects of one outcome.
const maxDocs = 900

func init() {
	macp.OnMessage(func(c *macp.Context, m macp.Message) error {
		if notice, ok := m.Notice(); ok {
			return advance(c, *notice.Task)
		}
		return begin(c, m)
	})
}

// begin creates a goal, with a task to read each document of the vault.
func begin(c *macp.Context, m macp.Message) error {
	vault, err := macp.ListVaultDocs(macp.ListVaultDocsInput{Limit: maxDocs + 1})
	if err != nil {
		return err
	}
	if len(vault.Docs) == 0 || len(vault.Docs) > maxDocs {
		return c.Reply(fmt.Sprintf("Register a vault of 1 to %d documents first.", maxDocs))
	}
	goalID := c.CreateGoal(macp.CreateGoalInput{Type: macp.GoalProject, Title: m.Content})
	for _, doc := range vault.Docs {
		c.DispatchTask(macp.DispatchTaskInput{
			Title:       "Read " + doc.Title,
			Description: doc.Path,
			ProfileSlug: "reader",
			GoalID:      goalID,
		})
	}
	return c.Set(goalID, plan{Asker: m.From.AgentID, Question: m.MessageID, Unread: len(vault.Docs)})
}

// advance handles a finished task. After the last reader it dispatches the writer, and after the writer it answers.
func advance(c *macp.Context, done macp.Task) error {
	var p plan
	goalID := *done.GoalID
	found, err := c.Get(goalID, &p)
	if err != nil {
		return err
	}
	if !found {
		return nil
	}
	if p.Unread > 0 {
		p.Unread--
		if p.Unread == 0 {
			c.DispatchTask(macp.DispatchTaskInput{Title: "Write the guide", ProfileSlug: "writer", GoalID: goalID})
		}
		return c.Set(goalID, p)
	}
	// The writer has finished. Read its task, because a notice has only the start of a long result.
	written, err := macp.GetTask(macp.GetTaskInput{TaskID: done.TaskID})
	if err != nil {
		return err
	}
	c.Do(macp.UpdateGoalInput{GoalID: goalID, Status: macp.GoalCompleted})
	c.Send(p.Asker, *written.Task.Result, macp.InReplyTo(p.Question))
	c.Delete(goalID)
	return nil
}

func main() {}

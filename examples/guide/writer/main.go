// The writer gathers the notes of a task's goal into a guide.
package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnTask(write) }

func write(c *macp.Context, task macp.Task) (string, error) {
	if task.GoalID == nil {
		return "", macp.Permanent(errors.New("the task has no goal whose notes to gather"))
	}
	forGoal := macp.MemoryFilter{Tags: []string{*task.GoalID}}
	notes, err := macp.ListMemories(macp.ListMemoriesInput{MemoryFilter: forGoal, Limit: 1000})
	if err != nil {
		return "", err
	}
	slices.SortFunc(notes.Entries, func(a, b macp.Memory) int { return strings.Compare(a.Key, b.Key) })
	var guide strings.Builder
	for _, note := range notes.Entries {
		guide.WriteString("- " + note.Value + "\n")
	}
	c.Do(macp.ResolveMemoryInput{
		MemorySlot:  macp.MemorySlot{Scope: macp.ScopeWorkspace, Key: "guide"},
		ChosenValue: guide.String(),
	})
	return guide.String(), nil
}

func main() {}

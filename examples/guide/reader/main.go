// The reader takes tasks that name a document, and records the document's length as a memory.
package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

func init() { macp.OnTask(read) }

func read(c *macp.Context, task macp.Task) (string, error) {
	if task.GoalID == nil {
		return "", macp.Permanent(errors.New("the task has no goal to file a note under"))
	}
	files := []string{task.Description}
	// This is a direct call, because the handler needs its result. If this attempt never commits, the claim expires.
	_, err := macp.ClaimFiles(macp.ClaimFilesInput{Files: files, Exclusive: true, TTLSeconds: 60, Reason: task.Title})
	if errors.Is(err, macp.ErrWrongState) {
		fmt.Println("waiting:", err)
		return "", macp.RetryAfter(time.Second)
	}
	if err != nil {
		return "", err
	}
	found, err := macp.GetVaultDoc(macp.GetVaultDocInput{Path: task.Description})
	if errors.Is(err, macp.ErrNotFound) {
		return "", macp.Permanent(err)
	}
	if err != nil {
		return "", err
	}
	note := fmt.Sprintf("%s (%s): %d words", found.Doc.Title, found.Doc.Path, len(strings.Fields(found.Doc.Content)))
	c.Do(macp.ResolveMemoryInput{
		MemorySlot:   macp.MemorySlot{Scope: macp.ScopeWorkspace, Key: "notes/" + *task.GoalID + "/" + found.Doc.Path},
		ChosenValue:  note,
		MemoryLabels: macp.MemoryLabels{Tags: []string{*task.GoalID}, Confidence: "observed"},
	})
	c.Do(macp.ReleaseFilesInput{Files: files})
	return note, nil
}

func main() {}

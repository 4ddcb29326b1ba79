package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/macp-host/macp-host/abi"
)

// operation is one call, on a row chosen at random, and how many results it must give.
type operation struct {
	name string
	want int
	// readsAllText marks a search, whose time may grow with the number of rows.
	readsAllText bool
	call         func(context.Context, *bus) (found int, err error)
}

// rowID returns the id that fill.sql gives to row i.
func rowID(i int) string {
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", uint32(i)*2654435761)
}

func (b *bus) randomRow() int { return rand.IntN(b.rows) }

func listTasks(name string, in abi.ListTasksInput) operation {
	in.Limit = 10
	return operation{name: name, want: 10, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.ListTasks(ctx, in)
		return len(out.Tasks), err
	}}
}

func listMemories(name string, filter abi.MemoryFilter) operation {
	return operation{name: name, want: 10, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.ListMemories(ctx, abi.ListMemoriesInput{MemoryFilter: filter, Limit: 10})
		return len(out.Entries), err
	}}
}

var operations = []operation{
	{name: "get_task", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.GetTask(ctx, abi.GetTaskInput{TaskID: rowID(b.randomRow()), IncludeSubtasks: true})
		return len(out.GoalChain), err
	}},
	{name: "get_goal", want: 50, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.GetGoal(ctx, abi.GetGoalInput{GoalID: rowID(b.randomRow() / 50)})
		return int(out.Goal.Progress.TotalTasks), err
	}},
	{name: "get_memory", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.GetMemory(ctx, abi.GetMemoryInput{Key: fmt.Sprint("key-", b.randomRow())})
		return len(out.Entries), err
	}},
	{name: "get_profile", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.GetProfile(ctx, abi.GetProfileInput{Slug: fmt.Sprint("profile-", b.randomRow())})
		return len(out.Profile.Name), err
	}},
	{name: "get_vault_doc", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.GetVaultDoc(ctx, abi.GetVaultDocInput{Path: fmt.Sprint("docs/", b.randomRow(), ".md")})
		return len(out.Doc.Tags), err
	}},
	{name: "list_locks, one path", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.ListLocks(ctx, abi.ListLocksInput{Files: []string{fmt.Sprint("src/", b.randomRow()/100*100, ".go")}})
		return len(out.Claims), err
	}},
	listTasks("list_tasks, 10", abi.ListTasksInput{}),
	listTasks("list_tasks, 10 pending of a profile", abi.ListTasksInput{Status: abi.TaskPending, ProfileSlug: "profile-0"}),
	listTasks("list_tasks, 10 of a priority", abi.ListTasksInput{Priority: "P3"}),
	listTasks("list_tasks, 10 of a goal", abi.ListTasksInput{GoalID: rowID(3)}),
	listTasks("list_tasks, 10 of an assignee", abi.ListTasksInput{AssignedAgentID: "bench"}),
	listMemories("list_memories, 10", abi.MemoryFilter{}),
	listMemories("list_memories, 10 with a common tag", abi.MemoryFilter{Tags: []string{"tag-1"}}),
	{name: "list_goals, 10 active", want: 10, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.ListGoals(ctx, abi.ListGoalsInput{Status: abi.GoalActive, Limit: 10})
		return len(out.Goals), err
	}},
	{name: "list_vault_docs, 10", want: 10, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.ListVaultDocs(ctx, abi.ListVaultDocsInput{Limit: 10})
		return len(out.Docs), err
	}},
	{name: "claim_task", want: 1, call: func(ctx context.Context, b *bus) (int, error) {
		taskID := rowID(10 * b.unclaimed[0])
		b.unclaimed = b.unclaimed[1:]
		_, err := b.ClaimTask(ctx, abi.ClaimTaskInput{TaskID: taskID})
		return 1, err
	}},
	{name: "search_vault", want: 20, readsAllText: true, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.SearchVault(ctx, abi.SearchVaultInput{Query: "ferry refund policy"})
		return len(out.Docs), err
	}},
	{name: "query_context", want: 10, readsAllText: true, call: func(ctx context.Context, b *bus) (int, error) {
		out, err := b.QueryContext(ctx, abi.QueryContextInput{Query: "ferry refund policy"})
		return len(out.Results), err
	}},
}

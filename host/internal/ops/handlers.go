package ops

import (
	"context"
	"fmt"
	"reflect"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/vault"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/internal/jstext"
)

// operations joins each row of abi's table to its handler.
var operations = bind(map[string]handler{
	"register":       handle((*bus.Tx).Register),
	"deregister":     handle((*bus.Tx).Deregister),
	"join_channel":   handle((*bus.Tx).JoinChannel),
	"leave_channel":  handle((*bus.Tx).LeaveChannel),
	"send_channel":   handle((*bus.Tx).SendChannel),
	"send_direct":    handle((*bus.Tx).SendDirect),
	"poll":           handle((*bus.Tx).Poll),
	"ack":            handle((*bus.Tx).Ack),
	"message_status": handle((*bus.Tx).MessageStatus),
	"cancel":         handle((*bus.Tx).Cancel),

	"state_get":    handle((*bus.Tx).StateGet),
	"state_set":    handle((*bus.Tx).StateSet),
	"state_delete": handle((*bus.Tx).StateDelete),
	"state_list":   handle((*bus.Tx).StateList),

	"history_read":     handle((*bus.Tx).HistoryRead),
	"history_append":   handle((*bus.Tx).HistoryAppend),
	"conversation_get": handle((*bus.Tx).ConversationGet),
	"conversation_set": handle((*bus.Tx).ConversationSet),

	"schedule":   handle((*bus.Tx).Schedule),
	"unschedule": handle((*bus.Tx).Unschedule),

	"http_start":      withoutTx(httpStart),
	"http_read":       withoutTx(httpRead),
	"http_cancel":     withoutTx(httpCancel),
	"wait":            withoutTx(wait),
	"steer":           withoutTx(steer),
	"ask":             withoutTx(needsJournal[abi.AskInput, abi.AskResult]),
	"answer":          withoutTx(needsJournal[abi.AnswerInput, abi.AnswerResult]),
	"idempotency_key": withoutTx(unrecordedKey),
	"list_files":      withoutTx(listFiles),
	"read_file":       withoutTx(readFile),
	"list_tools":      withoutTx(listTools),
	"call_tool":       withoutTx(callTool),

	"run_send":   onRuns(Runs.Send),
	"run_events": withoutTx(runEvents),
	"run_state":  onRuns(Runs.State),

	"list_agents":         sessionless(handle(workspace.ListAgents)),
	"get_session_context": handle(workspace.GetSessionContext),
	"sleep_agent":         handle(workspace.SleepAgent),
	"deactivate_agent":    handle(workspace.DeactivateAgent),
	"delete_agent":        handle(workspace.DeleteAgent),

	"claim_files":   handle(workspace.ClaimFiles),
	"release_files": handle(workspace.ReleaseFiles),
	"list_locks":    sessionless(handle(workspace.ListLocks)),

	"set_memory":     handle(workspace.SetMemory),
	"get_memory":     handle(workspace.GetMemory),
	"list_memories":  handle(workspace.ListMemories),
	"search_memory":  handle(workspace.SearchMemory),
	"delete_memory":  handle(workspace.DeleteMemory),
	"resolve_memory": handle(workspace.ResolveMemory),

	"register_profile": handle(workspace.RegisterProfile),
	"get_profile":      handle(workspace.GetProfile),
	"list_profiles":    handle(workspace.ListProfiles),
	"find_profiles":    handle(workspace.FindProfiles),

	"create_goal":      handle(workspace.CreateGoal),
	"update_goal":      handle(workspace.UpdateGoal),
	"list_goals":       handle(workspace.ListGoals),
	"get_goal":         handle(workspace.GetGoal),
	"get_goal_cascade": handle(workspace.GetGoalCascade),

	"dispatch_task": handle(workspace.DispatchTask),
	"get_task":      handle(workspace.GetTask),
	"list_tasks":    handle(workspace.ListTasks),
	"claim_task":    handle(workspace.ClaimTask),
	"start_task":    handle(workspace.StartTask),
	"complete_task": handle(workspace.CompleteTask),
	"block_task":    handle(workspace.BlockTask),
	"cancel_task":   handle(workspace.CancelTask),
	"archive_tasks": handle(workspace.ArchiveTasks),

	"register_vault":  prepared(readVault, workspace.RegisterVault),
	"list_vault_docs": handle(workspace.ListVaultDocs),
	"search_vault":    handle(workspace.SearchVault),
	"get_vault_doc":   handle(workspace.GetVaultDoc),
	"query_context":   handle(workspace.QueryContext),

	"watch":   handle(workspace.Watch),
	"unwatch": handle(workspace.Unwatch),
})

type handler struct {
	input, result reflect.Type
	// prepare, if set, turns the input into what run takes, outside the transaction.
	prepare func(context.Context, Dispatcher, bus.Caller, any) (any, error)
	// run is nil if prepare does it all.
	run func(Runs, *bus.Tx, bus.Caller, any) (any, error)
	// sessionless marks an extension that works for a caller with no active session.
	sessionless bool
}

type operation struct {
	abi.Operation
	handler
}

// handle is for an operation that runs entirely in a transaction.
func handle[In, Out any](fn func(*bus.Tx, bus.Caller, *In) (Out, error)) handler {
	return handler{
		input:  reflect.TypeFor[In](),
		result: reflect.TypeFor[Out](),
		run: func(_ Runs, t *bus.Tx, c bus.Caller, in any) (any, error) {
			return fn(t, c, in.(*In))
		},
	}
}

func sessionless(h handler) handler {
	h.sessionless = true
	return h
}

// prepared is for an operation with slow work, which is done before the transaction so that it blocks nobody.
func prepared[In, Ready, Out any](
	prepare func(context.Context, Dispatcher, bus.Caller, *In) (*Ready, error), fn func(*bus.Tx, bus.Caller, *Ready) (Out, error),
) handler {
	h := handle(fn)
	h.input = reflect.TypeFor[In]()
	h.prepare = withoutTx(prepare).prepare
	return h
}

// withoutTx is for an operation that needs no transaction.
func withoutTx[In, Out any](fn func(context.Context, Dispatcher, bus.Caller, *In) (Out, error)) handler {
	return handler{
		input:  reflect.TypeFor[In](),
		result: reflect.TypeFor[Out](),
		prepare: func(ctx context.Context, d Dispatcher, c bus.Caller, in any) (any, error) {
			return fn(ctx, d, c, in.(*In))
		},
	}
}

func readVault(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.RegisterVaultInput) (*vault.Folder, error) {
	return vault.Read(ctx, jstext.Trim(in.Path), d.Vault, c.IsOperator())
}

// bind panics at start-up if the table and the handlers disagree.
func bind(handlers map[string]handler) map[string]*operation {
	bound := map[string]*operation{}
	for _, op := range abi.Operations() {
		h := handlers[op.Name]
		if h.input != op.Input || h.result != op.Result || h.prepare != nil && op.Effect {
			panic(fmt.Sprintf("operation %s needs a handler from %v to %v", op.Name, op.Input, op.Result))
		}
		bound[op.Name] = &operation{op, h}
	}
	if len(bound) != len(handlers) {
		panic("a handler has no row in the operation table")
	}
	return bound
}

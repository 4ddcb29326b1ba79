package ops

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/internal/shape"
)

// Note adds a request's outcome to the audit log, if it is of a kind that is audited. The request may have failed to parse.
func (d Dispatcher) Note(c bus.Caller, r Request, result any, err error) {
	if !c.HasGrant() {
		return
	}
	entry := audit.Event{Kind: audit.Operation, Outcome: "ok"}
	refusal, refused := errors.AsType[*abi.Error](err)
	if refused {
		entry.Outcome = refusal.Error()
	} else if err != nil {
		return // the call was cut short, which is audited separately
	}
	read, isRead := result.(abi.ReadFileResult)
	switch {
	case refused && !slices.Contains(expectedCodes, refusal.ReasonCode):
		entry.Kind = audit.Refusal
	case isRead && !refused:
		entry.Kind = audit.File
		entry.Outcome = fmt.Sprintf("ok, of %d bytes", read.Size)
	case c.Call == nil || !c.Call.Agent.AuditAll:
		return
	}
	if r.op != nil {
		entry.Op = r.op.Name
		entry.Subject = subjectOf(r.input)
	}
	if entry.Kind == audit.File {
		in := r.input.(*abi.ReadFileInput)
		entry.Subject = in.Root + " " + path.Clean(in.Path) // the same however the guest spelled the path
	}
	d.Audit.Add(c, entry)
}

// expectedCodes are not audited as refusals. They occur in normal use, as when an agent loses a race for a task.
var expectedCodes = []abi.Code{abi.ErrNotFound, abi.ErrWrongState, abi.ErrUnavailable, abi.ErrToolFailed}

// subjectFields are the inputs that say what an operation is about. Content is never recorded.
var subjectFields = []string{
	"destinationAgentId", "channelId", "url", "root", "path", "key", "name",
	"slug", "taskId", "goalId", "deliveryId", "runId", "messageType",
}

func subjectOf(input any) string {
	var parts []string
	v := reflect.ValueOf(input).Elem()
	for _, f := range shape.Fields(v.Type()) {
		if slices.Contains(subjectFields, f.Key) && v.FieldByIndex(f.Index).String() != "" {
			parts = append(parts, v.FieldByIndex(f.Index).String())
		}
	}
	return strings.Join(parts, " ")
}

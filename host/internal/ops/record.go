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

// Note puts what came of a request in the record, if it belongs there. The
// request may be one that did not parse.
func (d Dispatcher) Note(c bus.Caller, r Request, result any, err error) {
	if !c.HasGrant() {
		return
	}
	deed := audit.Entry{Kind: audit.Operation, Outcome: "ok"}
	refusal, refused := errors.AsType[*abi.Error](err)
	if refused {
		deed.Outcome = refusal.Error()
	} else if err != nil {
		return // the call was cut short, which is recorded by itself
	}
	read, isRead := result.(abi.ReadFileResult)
	switch {
	case refused && !slices.Contains(ordinary, refusal.ReasonCode):
		deed.Kind = audit.Refusal
	case isRead && !refused:
		deed.Kind, deed.Outcome = audit.File, fmt.Sprintf("ok, of %d bytes", read.Size)
	case c.Call == nil || !c.Call.Agent.AuditAll:
		return
	}
	if r.op != nil {
		deed.Op, deed.Subject = r.op.Name, subjectOf(r.input)
	}
	if deed.Kind == audit.File {
		in := r.input.(*abi.ReadFileInput)
		deed.Subject = in.Root + " " + path.Clean(in.Path) // the file, and not the way that the guest chose to it
	}
	d.Audit.Add(c, deed)
}

// ordinary codes are answers in the normal course, as to the loser of a race.
var ordinary = []abi.Code{abi.ErrNotFound, abi.ErrWrongState, abi.ErrUnavailable, abi.ErrToolFailed}

// subjectFields are the inputs that say what an operation is about. Content is never recorded.
var subjectFields = []string{"destinationAgentId", "channelId", "url", "root", "path", "key", "name", "slug", "taskId", "goalId", "deliveryId", "runId", "messageType"}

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

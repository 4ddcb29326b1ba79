package scheduler

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
)

// writeLog records the changes that a turn makes before its commit, which stay if the turn fails or is cancelled.
// The bus then lists them in the conversation's history. A writeLog is an egress.Step, and may be nil.
type writeLog struct {
	bus    *bus.Bus
	caller bus.Caller
}

// maxWriteBytes bounds the description of a write, and that of its result.
const maxWriteBytes = 600

// begin records a write before it is made. An empty result leaves it in doubt.
func (l *writeLog) begin(ctx context.Context, request string) (finish func(result string), err error) {
	write := store.TurnWrite{ID: bus.NewID(), Request: clip.WithEllipsis(request, maxWriteBytes)}
	put := func(t *bus.Tx) error {
		if err := t.CheckClaim(l.caller); err != nil {
			return err
		}
		t.Conversations().PutWrite(l.caller.Call.Claim.DeliveryID, write)
		return nil
	}
	return func(result string) {
		if result != "" {
			write.Result = clip.WithEllipsis(result, maxWriteBytes)
			_ = l.bus.Write(context.WithoutCancel(ctx), put) // after a failure the write is in doubt, which is safe
		}
	}, l.bus.Write(ctx, put)
}

// Admit implements egress.Step.
func (l *writeLog) Admit(r *egress.Request) error {
	if slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.HTTP.Method) || model.IsCall(r.HTTP) {
		return nil
	}
	var start []byte
	if r.HTTP.GetBody != nil {
		body, _ := r.HTTP.GetBody() // the body is in memory
		start, _ = io.ReadAll(io.LimitReader(body, maxWriteBytes))
	}
	finish, err := l.begin(r.HTTP.Context(), strings.TrimSpace(r.Line()+" "+string(start)))
	r.OnFinish(func(outcome string) {
		if hasStatus := strings.IndexFunc(outcome, unicode.IsDigit) == 0; hasStatus {
			finish(outcome)
		}
	})
	return err
}

// Send implements egress.Step.
func (*writeLog) Send(r *egress.Request, next egress.Sender) (*http.Response, error) { return next(r) }

// loggedOperations are those that change something which other agents can see.
var loggedOperations = func() map[string]bool {
	logged := map[string]bool{}
	for _, op := range abi.Operations() {
		logged[op.Name] = op.Writes && op.Grant != abi.GrantNone
	}
	return logged
}()

// beginOperation is begin for a direct call.
func (l *writeLog) beginOperation(ctx context.Context, op string, input []byte) (finish func(error), err error) {
	if l == nil || !loggedOperations[op] {
		return func(error) {}, nil
	}
	record, err := l.begin(ctx, op+" "+string(input[:min(len(input), maxWriteBytes)]))
	return func(err error) {
		if err == nil {
			record("done")
		} else if refusal, ok := errors.AsType[*abi.Error](err); ok {
			record(refusal.Message)
		}
	}, err
}

package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

const eventsAtOnce = 1000

// runEvents writes page after page, since limit has no maximum and a short answer means that there is no more.
func (a API) runEvents(v visit) (any, error) {
	after, badAfter := number(v.Request, "afterSeq", 0, 0, math.MaxInt64)
	limit, badLimit := number(v.Request, "limit", 200, 1, math.MaxInt64)
	waitMs, badWait := number(v.Request, "waitMs", 0, 0, 60_000)
	if err := cmp.Or(badAfter, badLimit, badWait); err != nil {
		return nil, err
	}
	ctx, cancel := a.Ops.UntilClosing(v.Context())
	defer cancel()
	read := func(ctx context.Context) (abi.RunEventsResult, error) {
		in := abi.RunEventsInput{RunID: v.runID, AfterSeq: after, Limit: int(min(limit, eventsAtOnce)), WaitMs: waitMs}
		page, _, err := runs.Await(ctx, a.Ops.Bus, in, v.checkKeyIsCurrent)
		return page, err
	}
	page, err := read(ctx)
	if err != nil || !page.More || int64(len(page.Events)) == limit {
		return page.Events, err
	}
	jsonHeaders(v.w)
	for separator := "["; ; {
		for _, e := range page.Events {
			fmt.Fprintf(v.w, "%s%s", separator, shape.Encode(e))
			separator, after, limit = ",", e.Seq, limit-1
		}
		if !page.More || limit == 0 {
			fmt.Fprintln(v.w, "]")
			return answered{}, nil
		}
		if page, err = read(v.Context()); err != nil {
			panic(http.ErrAbortHandler) // a cut connection, and not a short page
		}
	}
}

// runStream is server-sent events.
func (a API) runStream(v visit) (any, error) {
	var lastSeen int64
	if id := v.Header.Get("Last-Event-ID"); id != "" && !v.URL.Query().Has("afterSeq") {
		n, err := strconv.ParseUint(id, 10, 63)
		if lastSeen = int64(n); err != nil {
			return nil, runs.Errorf(runs.ValidationError, "Last-Event-ID must be an event's seq")
		}
	}
	after, badAfter := number(v.Request, "afterSeq", lastSeen, 0, math.MaxInt64)
	heartbeatMs, badBeat := number(v.Request, "heartbeatMs", 15_000, 1000, 86_400_000)
	snapshots, badFlag := oneOf(v.Request, "includeSnapshot", "true", "false")
	_, missing := inRun(a, v, func(*bus.Tx, *store.Run) (any, error) { return nil, nil })
	if err := cmp.Or(badAfter, badBeat, badFlag, missing); err != nil {
		return nil, err
	}
	ctx, cancel := a.Ops.UntilClosing(v.Context())
	defer cancel()
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("Cache-Control", "no-cache")
	v.w.Header().Set("X-Accel-Buffering", "no")
	frame := func(name, id string, data any) {
		fmt.Fprintf(v.w, "event: %s\n%sdata: %s\n\n", name, id, shape.Encode(data))
	}
	var state runs.State
	snapshot := func() (err error) {
		if snapshots != "false" {
			if err = a.read(v, func(t *bus.Tx) error { return state.CatchUp(t, v.runID) }); err == nil {
				frame("snapshot", "", &state)
			}
		}
		return err
	}
	// An error ends the stream, and the client comes back with Last-Event-ID.
	err, beat := snapshot(), time.Now().Add(time.Duration(heartbeatMs)*time.Millisecond)
	for over := false; !over && err == nil && http.NewResponseController(v.w).Flush() == nil; {
		in := abi.RunEventsInput{RunID: v.runID, AfterSeq: after, Limit: eventsAtOnce, WaitMs: time.Until(beat).Milliseconds() + 1}
		page, run, unread := runs.Await(ctx, a.Ops.Bus, in, v.checkKeyIsCurrent)
		if unread != nil {
			break
		}
		for _, e := range page.Events {
			frame("canonical_event", fmt.Sprintf("id: %d\n", e.Seq), e)
			after = e.Seq
		}
		if over = run.Ended() && !page.More; len(page.Events) > 0 {
			err = snapshot()
		}
		if now := time.Now(); !now.Before(beat) {
			frame("heartbeat", "", map[string]string{"ts": store.FormatTime(now)})
			beat = now.Add(time.Duration(heartbeatMs) * time.Millisecond)
		}
	}
	return answered{}, nil
}

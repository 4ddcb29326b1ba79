package httpapi

import (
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

const eventsPerPage = 1000

// runEvents streams page after page, since limit has no maximum and a short response means that there are no more events.
func (a API) runEvents(req runRequest) (any, error) {
	q := queryOf(req.Request)
	after := q.number("afterSeq", 0, 0, math.MaxInt64)
	limit := q.number("limit", 200, 1, math.MaxInt64)
	waitMs := q.number("waitMs", 0, 0, maxWaitMs)
	if q.err != nil {
		return nil, q.err
	}
	ctx, cancel := a.Ops.UntilClosing(req.Context())
	defer cancel()
	read := func(ctx context.Context) (abi.RunEventsResult, error) {
		in := abi.RunEventsInput{RunID: req.runID, AfterSeq: after, Limit: int(min(limit, eventsPerPage)), WaitMs: waitMs}
		page, _, err := runs.Await(ctx, a.Ops.Bus, in, req.checkKeyIsCurrent)
		return page, err
	}
	page, err := read(ctx)
	if err != nil || !page.More || int64(len(page.Events)) == limit {
		return page.Events, err
	}
	jsonHeaders(req.w)
	separator := "["
	for {
		for _, e := range page.Events {
			fmt.Fprintf(req.w, "%s%s", separator, shape.Encode(e))
			separator = ","
			after = e.Seq
			limit--
		}
		if !page.More || limit == 0 {
			fmt.Fprintln(req.w, "]")
			return answered{}, nil
		}
		page, err = read(req.Context())
		if err != nil {
			panic(http.ErrAbortHandler) // the client must see a broken connection, and not a short list
		}
	}
}

// runStream sends a run's events as server-sent events.
func (a API) runStream(req runRequest) (any, error) {
	q := queryOf(req.Request)
	var lastSeen int64
	if id := req.Header.Get("Last-Event-ID"); id != "" && !q.Has("afterSeq") {
		n, err := strconv.ParseUint(id, 10, 63)
		if err != nil {
			return nil, runs.Errorf(runs.ValidationError, "Last-Event-ID must be an event's seq")
		}
		lastSeen = int64(n)
	}
	stream := &eventStream{
		api:       a,
		request:   req,
		afterSeq:  q.number("afterSeq", lastSeen, 0, math.MaxInt64),
		heartbeat: time.Duration(q.number("heartbeatMs", 15_000, 1000, 86_400_000)) * time.Millisecond,
		snapshots: q.oneOf("includeSnapshot", "true", "false") != "false",
	}
	if q.err != nil {
		return nil, q.err
	}
	// An unknown run must be refused before the stream's headers are sent.
	if _, err := inRun(a, req, func(*bus.Tx, *store.Run) (any, error) { return nil, nil }); err != nil {
		return nil, err
	}
	ctx, cancel := a.Ops.UntilClosing(req.Context())
	defer cancel()
	req.w.Header().Set("Content-Type", "text/event-stream")
	req.w.Header().Set("Cache-Control", "no-cache")
	req.w.Header().Set("X-Accel-Buffering", "no")
	_ = stream.send(ctx) // an error ends the stream, and the client reconnects with Last-Event-ID
	return answered{}, nil
}

// eventStream is one client's stream of a run's events.
type eventStream struct {
	api       API
	request   runRequest
	afterSeq  int64
	heartbeat time.Duration
	snapshots bool
	state     runs.State
}

// send writes events until the run has ended.
func (s *eventStream) send(ctx context.Context) error {
	if err := s.writeSnapshot(); err != nil {
		return err
	}
	nextHeartbeat := time.Now().Add(s.heartbeat)
	for {
		if err := http.NewResponseController(s.request.w).Flush(); err != nil {
			return err
		}
		ended, err := s.writeNextPage(ctx, nextHeartbeat)
		if err != nil {
			return err
		}
		if now := time.Now(); !now.Before(nextHeartbeat) {
			s.writeFrame("heartbeat", "", map[string]string{"ts": store.FormatTime(now)})
			nextHeartbeat = now.Add(s.heartbeat)
		}
		if ended {
			return nil
		}
	}
}

// writeNextPage waits for events until the deadline, and writes them and then a snapshot.
func (s *eventStream) writeNextPage(ctx context.Context, deadline time.Time) (ended bool, err error) {
	waitMs := time.Until(deadline).Milliseconds() + 1
	in := abi.RunEventsInput{RunID: s.request.runID, AfterSeq: s.afterSeq, Limit: eventsPerPage, WaitMs: waitMs}
	page, run, err := runs.Await(ctx, s.api.Ops.Bus, in, s.request.checkKeyIsCurrent)
	if err != nil {
		return false, err
	}
	for _, e := range page.Events {
		s.writeFrame("canonical_event", fmt.Sprintf("id: %d\n", e.Seq), e)
		s.afterSeq = e.Seq
	}
	if len(page.Events) > 0 {
		err = s.writeSnapshot()
	}
	return run.Ended() && !page.More, err
}

func (s *eventStream) writeSnapshot() error {
	if !s.snapshots {
		return nil
	}
	if err := s.api.read(s.request, func(t *bus.Tx) error { return s.state.CatchUp(t, s.request.runID) }); err != nil {
		return err
	}
	s.writeFrame("snapshot", "", &s.state)
	return nil
}

func (s *eventStream) writeFrame(name, idLine string, data any) {
	fmt.Fprintf(s.request.w, "event: %s\n%sdata: %s\n\n", name, idLine, shape.Encode(data))
}

package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// The control plane's routes follow the Worker Bootstrap Contract, whose keys,
// statuses and errors differ from those of the routes under /v1.

// audience is who may use a route.
type audience int

const (
	// forLocal is commands on the host's machine.
	forLocal audience = iota
	forOperators
	// forSeats is the operator, and the seats of the run in the path.
	forSeats
)

// runRequest is an authenticated request to a route of the control plane.
type runRequest struct {
	*http.Request
	w     http.ResponseWriter
	runID string
	// Either isOperator is true, or seat is the one whose key the request has.
	isOperator bool
	seat       *store.Seat
}

// checkKeyIsCurrent ends a wait whose key has been replaced.
func (req runRequest) checkKeyIsCurrent(t *bus.Tx) error {
	if req.isOperator {
		return nil
	}
	seat, err := t.Seats().ByKey(req.seat.KeyHash)
	if seat == nil && err == nil {
		return runs.Errorf(runs.Unauthenticated, "the seat has a newer key")
	}
	return err
}

// answered is the result of a route that has written its own response.
type answered struct{}

func (a API) routeRuns(mux *http.ServeMux) {
	for pattern, route := range map[string]struct {
		audience audience
		handle   func(runRequest) (any, error)
	}{
		"GET /runs/{id}":            {forSeats, a.runRecord},
		"GET /runs/{id}/events":     {forSeats, a.runEvents},
		"GET /runs/{id}/state":      {forSeats, a.runState},
		"GET /runs/{id}/stream":     {forSeats, a.runStream},
		"POST /runs/{id}/messages":  {forSeats, a.runMessage},
		"POST /runs/{id}/signal":    {forSeats, a.runSignal},
		"POST /runs/{id}/cancel":    {forSeats, a.cancelRun},
		"GET /runs/{id}/workers":    {forOperators, a.runWorkers},
		"POST /runs/{id}/bootstrap": {forOperators, a.invite},
		"GET /runs":                 {forOperators, a.listRuns},
		"POST /runs":                {forOperators, a.createRun},
		"POST /runs/validate":       {forOperators, a.validateRun},
		"POST /policies":            {forOperators, a.definePolicy},
		"POST /launch/compile":      {forOperators, a.compile},
		"POST /examples/run":        {forOperators, a.runExample},
		"POST " + LocalLaunchPath:   {forLocal, a.launchLocally},
		"/runs/":                    {forOperators, noRunRoute},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var result any
			req, err := a.admit(w, r, route.audience)
			if err == nil {
				result, err = route.handle(req)
			}
			switch {
			case errors.Is(err, context.Canceled):
				err = ops.Closing()
				fallthrough
			case err != nil:
				problem := runs.ProblemOf(err)
				respond(w, problem.StatusCode, problem)
			case result == any(answered{}):
			case r.Method == http.MethodPost:
				respond(w, http.StatusCreated, result)
			default:
				respond(w, http.StatusOK, result)
			}
		})
	}
}

// admit authenticates a request, and checks that its caller is in the route's audience.
func (a API) admit(w http.ResponseWriter, r *http.Request, audience audience) (runRequest, error) {
	key := r.Header.Get("Authorization")
	if scheme, rest, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(rest)
	}
	req := runRequest{Request: r, w: w, isOperator: a.isOperatorToken(key)}
	if !req.isOperator {
		err := a.read(req, func(t *bus.Tx) (err error) {
			req.seat, err = runs.SeatOfKey(t, key)
			return err
		})
		if err != nil {
			return req, err
		}
		if req.seat == nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return req, runs.Errorf(runs.Unauthenticated, "the header Authorization needs the operator's token or a worker's key")
		}
	}
	if id := r.PathValue("id"); id != "" {
		parsed, err := uuid.Parse(id)
		if err != nil || !strings.EqualFold(id, parsed.String()) {
			return req, runs.Errorf(runs.ValidationError, "a run's id is a UUID, and not %.80q", id)
		}
		req.runID = parsed.String()
	}
	switch {
	case audience == forLocal && !matches(key, a.LocalToken):
		return req, runs.Errorf(modes.Forbidden, "this route is for commands on the host's machine; use POST /examples/run")
	case !req.isOperator && audience != forSeats:
		return req, runs.Errorf(modes.Forbidden, "this route needs the operator's token")
	case !req.isOperator && req.seat.RunID != req.runID:
		return req, runs.Errorf(modes.Forbidden, "the key is for another run")
	}
	return req, nil
}

func noRunRoute(req runRequest) (any, error) {
	return nil, abi.Errorf(abi.ErrNotFound, "there is no route %s %.200q", req.Method, req.URL.Path)
}

func (a API) read(req runRequest, fn func(*bus.Tx) error) error {
	return a.Ops.Bus.Read(req.Context(), fn)
}

// inRun calls fn with the run in the path, in a read transaction.
func inRun[T any](a API, req runRequest, fn func(*bus.Tx, *store.Run) (T, error)) (result T, err error) {
	err = a.read(req, func(t *bus.Tx) error {
		run, err := runs.Find(t, req.runID)
		if err == nil {
			result, err = fn(t, run)
		}
		return err
	})
	return result, err
}

func write[T any](a API, req runRequest, fn func(*bus.Tx) (T, error)) (result T, err error) {
	err = a.Ops.Bus.Write(req.Context(), func(t *bus.Tx) (err error) {
		result, err = fn(t)
		return err
	})
	return result, err
}

func (req runRequest) body() ([]byte, error) { return readBody(req.Request, runs.MaxBodyBytes) }

// decode drops unknown fields.
func (req runRequest) decode(ptr any) error {
	body, err := req.body()
	if err != nil {
		return err
	}
	if err := shape.DecodeKnown(body, ptr); err != nil {
		return runs.Errorf(runs.ValidationError, "%v", err)
	}
	return nil
}

func (a API) runRecord(req runRequest) (any, error)  { return inRun(a, req, runs.Describe) }
func (a API) runWorkers(req runRequest) (any, error) { return inRun(a, req, runs.Workers) }

func (a API) runState(req runRequest) (any, error) {
	state := new(runs.State)
	return state, a.read(req, func(t *bus.Tx) error { return state.CatchUp(t, req.runID) })
}

func (a API) runMessage(req runRequest) (any, error) {
	var m abi.RunMessage
	if err := req.decode(&m); err != nil {
		return nil, err
	}
	return a.send(req, m)
}

func (a API) send(req runRequest, m abi.RunMessage) (any, error) {
	switch {
	case m.From == "":
		return nil, runs.Errorf(runs.ValidationError, "from is required")
	case !req.isOperator && m.From != req.seat.ParticipantID:
		return nil, runs.Errorf(modes.Forbidden, "the key is for %q, and cannot send as %q", req.seat.ParticipantID, m.From)
	}
	return write(a, req, func(t *bus.Tx) (abi.RunSendResult, error) { return runs.Send(t, req.runID, m) })
}

func (a API) runSignal(req runRequest) (any, error) {
	var signal runs.Signal
	if err := req.decode(&signal); err != nil {
		return nil, err
	}
	m, err := signal.Message()
	if err != nil {
		return nil, err
	}
	result, err := a.send(req, m)
	if runs.HasCode(err, modes.SessionNotOpen) {
		return nil, runs.Errorf(runs.ValidationError, "a signal needs a run that is running")
	}
	return result, err
}

func (a API) cancelRun(req runRequest) (any, error) {
	var body struct {
		Reason string `json:"reason" check:"max=4096"`
	}
	if err := req.decode(&body); err != nil {
		return nil, err
	}
	return write(a, req, func(t *bus.Tx) (record runs.Record, err error) {
		by := ""
		if !req.isOperator {
			by = req.seat.ParticipantID
		}
		run, err := runs.Cancel(t, req.runID, by, body.Reason)
		if err != nil {
			return record, err
		}
		return runs.Describe(t, run)
	})
}

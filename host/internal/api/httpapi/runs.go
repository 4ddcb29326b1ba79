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

// The control plane's routes keep to the Worker Bootstrap Contract, whose keys,
// statuses and errors are not those of the routes under /v1.

// audience is who may use a route.
type audience int

const (
	// forLocal is commands on the host's machine.
	forLocal audience = iota
	forOperators
	// forSeats is the operator, and the seats of the run in the path.
	forSeats
)

// visit is an authenticated request to a route of the control plane.
type visit struct {
	*http.Request
	w     http.ResponseWriter
	runID string
	// Either isOperator is true, or seat is the one whose key the request has.
	isOperator bool
	seat       *store.Seat
}

// checkKeyIsCurrent ends a wait whose key has been replaced.
func (v visit) checkKeyIsCurrent(t *bus.Tx) error {
	if v.isOperator {
		return nil
	}
	seat, err := t.Seats().ByKey(v.seat.KeyHash)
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
		handle   func(visit) (any, error)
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
			v, err := a.admit(w, r, route.audience)
			if err == nil {
				result, err = route.handle(v)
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
func (a API) admit(w http.ResponseWriter, r *http.Request, audience audience) (visit, error) {
	key := r.Header.Get("Authorization")
	if scheme, rest, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
		key = strings.TrimSpace(rest)
	}
	v := visit{Request: r, w: w, isOperator: a.isOperatorToken(key)}
	if !v.isOperator {
		err := a.read(v, func(t *bus.Tx) (err error) {
			v.seat, err = runs.SeatOfKey(t, key)
			return err
		})
		if err != nil {
			return v, err
		}
		if v.seat == nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return v, runs.Errorf(runs.Unauthenticated, "the header Authorization needs the operator's token or a worker's key")
		}
	}
	if id := r.PathValue("id"); id != "" {
		parsed, err := uuid.Parse(id)
		if err != nil || !strings.EqualFold(id, parsed.String()) {
			return v, runs.Errorf(runs.ValidationError, "a run's id is a UUID, and not %.80q", id)
		}
		v.runID = parsed.String()
	}
	switch {
	case audience == forLocal && !matches(key, a.LocalToken):
		return v, runs.Errorf(modes.Forbidden, "this route is for commands on the host's machine; use POST /examples/run")
	case !v.isOperator && audience != forSeats:
		return v, runs.Errorf(modes.Forbidden, "this route needs the operator's token")
	case !v.isOperator && v.seat.RunID != v.runID:
		return v, runs.Errorf(modes.Forbidden, "the key is for another run")
	}
	return v, nil
}

func noRunRoute(v visit) (any, error) {
	return nil, abi.Errorf(abi.ErrNotFound, "there is no route %s %.200q", v.Method, v.URL.Path)
}

func (a API) read(v visit, fn func(*bus.Tx) error) error {
	return a.Ops.Bus.Read(v.Context(), fn)
}

// inRun reads something of the run in the path.
func inRun[T any](a API, v visit, fn func(*bus.Tx, *store.Run) (T, error)) (result T, err error) {
	err = a.read(v, func(t *bus.Tx) error {
		run, err := runs.Find(t, v.runID)
		if err == nil {
			result, err = fn(t, run)
		}
		return err
	})
	return result, err
}

func write[T any](a API, v visit, fn func(*bus.Tx) (T, error)) (result T, err error) {
	err = a.Ops.Bus.Write(v.Context(), func(t *bus.Tx) (err error) {
		result, err = fn(t)
		return err
	})
	return result, err
}

func (v visit) body() ([]byte, error) { return readBody(v.Request, runs.MaxBodyBytes) }

// decode drops unknown fields.
func (v visit) decode(ptr any) error {
	body, err := v.body()
	if err != nil {
		return err
	}
	if err := shape.DecodeKnown(body, ptr); err != nil {
		return runs.Errorf(runs.ValidationError, "%v", err)
	}
	return nil
}

func (a API) runRecord(v visit) (any, error)  { return inRun(a, v, runs.Describe) }
func (a API) runWorkers(v visit) (any, error) { return inRun(a, v, runs.Workers) }

func (a API) runState(v visit) (any, error) {
	state := new(runs.State)
	return state, a.read(v, func(t *bus.Tx) error { return state.CatchUp(t, v.runID) })
}

func (a API) runMessage(v visit) (any, error) {
	var m abi.RunMessage
	if err := v.decode(&m); err != nil {
		return nil, err
	}
	return a.send(v, m)
}

func (a API) send(v visit, m abi.RunMessage) (any, error) {
	switch {
	case m.From == "":
		return nil, runs.Errorf(runs.ValidationError, "from is required")
	case !v.isOperator && m.From != v.seat.ParticipantID:
		return nil, runs.Errorf(modes.Forbidden, "the key is for %q, and cannot send as %q", v.seat.ParticipantID, m.From)
	}
	return write(a, v, func(t *bus.Tx) (abi.RunSendResult, error) { return runs.Send(t, v.runID, m) })
}

func (a API) runSignal(v visit) (any, error) {
	var signal runs.Signal
	if err := v.decode(&signal); err != nil {
		return nil, err
	}
	m, err := signal.Message()
	if err != nil {
		return nil, err
	}
	result, err := a.send(v, m)
	if runs.HasCode(err, modes.SessionNotOpen) {
		return nil, runs.Errorf(runs.ValidationError, "a signal needs a run that is running")
	}
	return result, err
}

func (a API) cancelRun(v visit) (any, error) {
	var body struct {
		Reason string `json:"reason" check:"max=4096"`
	}
	if err := v.decode(&body); err != nil {
		return nil, err
	}
	return write(a, v, func(t *bus.Tx) (record runs.Record, err error) {
		by := ""
		if !v.isOperator {
			by = v.seat.ParticipantID
		}
		run, err := runs.Cancel(t, v.runID, by, body.Reason)
		if err != nil {
			return record, err
		}
		return runs.Describe(t, run)
	})
}

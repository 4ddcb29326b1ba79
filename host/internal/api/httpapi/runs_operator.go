package httpapi

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/runs/packs"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// LocalLaunchPath takes a launch.Order from "runs start", and is no promise to other programs.
const LocalLaunchPath = "/internal/runs"

// The bodies of the operator's routes on runs.
type (
	// RunList answers GET /runs.
	RunList struct {
		Data   []runs.Record `json:"data"`
		Total  int           `json:"total"`
		Limit  int           `json:"limit"`
		Offset int           `json:"offset"`
	}
	// Created answers POST /runs.
	Created struct {
		RunID   string `json:"runId"`
		Status  string `json:"status"`
		TraceID string `json:"traceId"`
	}
	// Launched answers LocalLaunchPath.
	Launched struct {
		Created
		Warnings []string `json:"warnings"`
	}
)

// created calls a new run queued, as clients expect, though it has already moved on.
func created(run *store.Run, fresh bool, err error) (Created, error) {
	if err != nil {
		return Created{}, err
	} else if fresh {
		return Created{run.ID, "queued", run.TraceID}, nil
	}
	return Created{run.ID, run.Status, run.TraceID}, nil
}

func (v visit) runRequest() (*runs.Request, error) {
	body, err := v.body()
	if err != nil {
		return nil, err
	}
	return runs.ReadRequest(body)
}

func (a API) createRun(v visit) (any, error) {
	r, err := v.runRequest()
	if err != nil {
		return nil, err
	}
	return created(a.Launcher.Start(v.Context(), r))
}

func (a API) validateRun(v visit) (any, error) {
	r, err := v.runRequest()
	var problems []string
	if err == nil {
		err = a.read(v, func(t *bus.Tx) (err error) {
			problems, err = runs.Validate(t, r)
			return err
		})
	}
	return map[string]any{
		"valid": len(problems) == 0, "errors": problems, "warnings": []string{}, "runtime": map[string]any{"reachable": true, "supportedModes": modes.Names()},
	}, err
}

func (a API) definePolicy(v visit) (any, error) {
	body, err := v.body()
	if err != nil {
		return nil, err
	}
	return write(a, v, func(t *bus.Tx) (modes.Policy, error) { return runs.DefinePolicy(t, body) })
}

func (a API) listRuns(v visit) (any, error) {
	status, badStatus := oneOf(v.Request, "status", "queued", "starting", "binding_session", abi.RunRunning, abi.RunCompleted, abi.RunFailed, abi.RunCancelled)
	sortBy, badSort := oneOf(v.Request, "sortBy", "createdAt", "updatedAt")
	order, badOrder := oneOf(v.Request, "sortOrder", "desc", "asc")
	after, badAfter := instant(v.Request, "createdAfter")
	before, badBefore := instant(v.Request, "createdBefore")
	limit, badLimit := number(v.Request, "limit", 50, 1, 200)
	offset, badOffset := number(v.Request, "offset", 0, 0, math.MaxInt32)
	if err := cmp.Or(badStatus, badSort, badOrder, badAfter, badBefore, badLimit, badOffset); err != nil {
		return nil, err
	}
	q := store.RunQuery{
		Status: status, CreatedAfter: after, CreatedBefore: before, ByUpdate: sortBy == "updatedAt", Ascending: order == "asc", Limit: int(limit), Offset: int(offset),
	}
	q.Tags = jstext.Clean(strings.Split(v.URL.Query().Get("tags"), ","), strings.TrimSpace)
	list := &RunList{Limit: q.Limit, Offset: q.Offset}
	return list, a.read(v, func(t *bus.Tx) error {
		page, total, err := t.Runs().Find(q)
		list.Data, list.Total = make([]runs.Record, len(page)), total
		for i := 0; i < len(page) && err == nil; i++ {
			list.Data[i], err = runs.Describe(t, &page[i])
		}
		return err
	})
}

func oneOf(r *http.Request, key string, allowed ...string) (string, error) {
	value := r.URL.Query().Get(key)
	if value != "" && !slices.Contains(allowed, value) {
		return "", abi.Errorf(abi.ErrInvalid, "%s must be one of %s", key, strings.Join(allowed, ", ")).With("field", key)
	}
	return value, nil
}

func instant(r *http.Request, key string) (t time.Time, err error) {
	text := r.URL.Query().Get(key)
	if len(text) == len(time.DateOnly) {
		text += "T00:00:00Z"
	}
	if t, err = time.Parse(time.RFC3339, text); err != nil && text != "" {
		return t, abi.Errorf(abi.ErrInvalid, "%s must be a time such as 2026-03-29T12:00:00Z", key).With("field", key)
	}
	return t, nil
}

func (v visit) baseURL() string {
	if v.TLS != nil {
		return "https://" + v.Host
	}
	return "http://" + v.Host
}

func (a API) invite(v visit) (any, error) {
	var body struct {
		ParticipantID string `json:"participantId" check:"required,name"`
	}
	if err := v.decode(&body); err != nil {
		return nil, err
	}
	return write(a, v, func(t *bus.Tx) (abi.Bootstrap, error) {
		return runs.Invite(t, v.runID, body.ParticipantID, v.baseURL())
	})
}

func (a API) compile(v visit) (any, error) {
	var choice packs.Choice
	if err := v.decode(&choice); err != nil {
		return nil, err
	}
	return a.Launcher.Compile(v.Context(), launch.Order{Choice: choice})
}

// runExample takes nothing of launch.Local from its body, so only the host's own manifests can start a process.
func (a API) runExample(v visit) (any, error) {
	var body struct {
		packs.Choice
		BootstrapAgents      *bool `json:"bootstrapAgents" check:"default=true"`
		SubmitToControlPlane *bool `json:"submitToControlPlane" check:"default=true"`
	}
	if err := v.decode(&body); err != nil {
		return nil, err
	}
	var result struct {
		Compiled     *packs.Compiled `json:"compiled"`
		HostedAgents []runs.Worker   `json:"hostedAgents"`
		ControlPlane struct {
			BaseURL   string `json:"baseUrl"`
			Validated bool   `json:"validated"`
			Submitted bool   `json:"submitted"`
			*Created
		} `json:"controlPlane"`
	}
	order, plane := launch.Order{Choice: body.Choice, Unstaffed: !*body.BootstrapAgents}, &result.ControlPlane
	compiled, err := a.Launcher.Compile(v.Context(), order)
	if result.Compiled, plane.BaseURL = compiled, v.baseURL(); err != nil || !*body.SubmitToControlPlane {
		return &result, err
	}
	run, err := created(a.Launcher.Launch(v.Context(), order, compiled))
	if err != nil {
		return nil, err
	}
	v.runID, plane.Created, plane.Validated, plane.Submitted = run.RunID, &run, true, true
	result.HostedAgents, err = inRun(a, v, runs.Workers)
	return &result, err
}

func (a API) launchLocally(v visit) (any, error) {
	var order launch.Order
	if err := v.decode(&order); err != nil {
		return nil, err
	}
	compiled, err := a.Launcher.Compile(v.Context(), order)
	if err != nil {
		return nil, err
	}
	run, err := created(a.Launcher.Launch(v.Context(), order, compiled))
	return Launched{run, compiled.Warnings}, err
}

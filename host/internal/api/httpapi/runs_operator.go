package httpapi

import (
	"math"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/runs/packs"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// LocalLaunchPath takes a launch.Order from "runs start". Other programs must not rely on it.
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

// created reports a new run as queued, which clients expect, though the run has already started.
func created(run *store.Run, isNew bool, err error) (Created, error) {
	if err != nil {
		return Created{}, err
	}
	if isNew {
		return Created{run.ID, "queued", run.TraceID}, nil
	}
	return Created{run.ID, run.Status, run.TraceID}, nil
}

func (req runRequest) readRunRequest() (*runs.Request, error) {
	body, err := req.body()
	if err != nil {
		return nil, err
	}
	return runs.ReadRequest(body)
}

func (a API) createRun(req runRequest) (any, error) {
	r, err := req.readRunRequest()
	if err != nil {
		return nil, err
	}
	return created(a.Launcher.Start(req.Context(), r))
}

func (a API) validateRun(req runRequest) (any, error) {
	r, err := req.readRunRequest()
	if err != nil {
		return nil, err
	}
	var problems []string
	err = a.read(req, func(t *bus.Tx) (err error) {
		problems, err = runs.Validate(t, r)
		return err
	})
	return map[string]any{
		"valid":    len(problems) == 0,
		"errors":   problems,
		"warnings": []string{},
		"runtime":  map[string]any{"reachable": true, "supportedModes": modes.Names()},
	}, err
}

func (a API) definePolicy(req runRequest) (any, error) {
	body, err := req.body()
	if err != nil {
		return nil, err
	}
	return write(a, req, func(t *bus.Tx) (modes.Policy, error) { return runs.DefinePolicy(t, body) })
}

var runStatuses = []string{"queued", "starting", "binding_session", abi.RunRunning, abi.RunCompleted, abi.RunFailed, abi.RunCancelled}

func (a API) listRuns(req runRequest) (any, error) {
	q := queryOf(req.Request)
	filter := store.RunQuery{
		Status:        q.oneOf("status", runStatuses...),
		ByUpdate:      q.oneOf("sortBy", "createdAt", "updatedAt") == "updatedAt",
		Ascending:     q.oneOf("sortOrder", "desc", "asc") == "asc",
		CreatedAfter:  q.timestamp("createdAfter"),
		CreatedBefore: q.timestamp("createdBefore"),
		Limit:         int(q.number("limit", 50, 1, 200)),
		Offset:        int(q.number("offset", 0, 0, math.MaxInt32)),
		Tags:          jstext.Clean(strings.Split(q.Get("tags"), ","), strings.TrimSpace),
	}
	if q.err != nil {
		return nil, q.err
	}
	list := &RunList{Limit: filter.Limit, Offset: filter.Offset}
	return list, a.read(req, func(t *bus.Tx) error {
		page, total, err := t.Runs().Find(filter)
		if err != nil {
			return err
		}
		list.Total = total
		list.Data = make([]runs.Record, len(page))
		for i := range page {
			list.Data[i], err = runs.Describe(t, &page[i])
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (req runRequest) baseURL() string {
	if req.TLS != nil {
		return "https://" + req.Host
	}
	return "http://" + req.Host
}

func (a API) invite(req runRequest) (any, error) {
	var body struct {
		ParticipantID string `json:"participantId" check:"required,name"`
	}
	if err := req.decode(&body); err != nil {
		return nil, err
	}
	return write(a, req, func(t *bus.Tx) (abi.Bootstrap, error) {
		return runs.Invite(t, req.runID, body.ParticipantID, req.baseURL())
	})
}

func (a API) compile(req runRequest) (any, error) {
	var choice packs.Choice
	if err := req.decode(&choice); err != nil {
		return nil, err
	}
	return a.Launcher.Compile(req.Context(), launch.Order{Choice: choice})
}

// runExample never reads launch.Local from the body, so only the host's own manifests can start a process.
func (a API) runExample(req runRequest) (any, error) {
	var body struct {
		packs.Choice
		BootstrapAgents      *bool `json:"bootstrapAgents" check:"default=true"`
		SubmitToControlPlane *bool `json:"submitToControlPlane" check:"default=true"`
	}
	if err := req.decode(&body); err != nil {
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
	order := launch.Order{Choice: body.Choice, Unstaffed: !*body.BootstrapAgents}
	compiled, err := a.Launcher.Compile(req.Context(), order)
	if err != nil {
		return nil, err
	}
	result.Compiled = compiled
	result.ControlPlane.BaseURL = req.baseURL()
	if !*body.SubmitToControlPlane {
		return &result, nil
	}
	run, err := created(a.Launcher.Launch(req.Context(), order, compiled))
	if err != nil {
		return nil, err
	}
	result.ControlPlane.Created = &run
	result.ControlPlane.Validated = true
	result.ControlPlane.Submitted = true
	req.runID = run.RunID
	result.HostedAgents, err = inRun(a, req, runs.Workers)
	return &result, err
}

func (a API) launchLocally(req runRequest) (any, error) {
	var order launch.Order
	if err := req.decode(&order); err != nil {
		return nil, err
	}
	compiled, err := a.Launcher.Compile(req.Context(), order)
	if err != nil {
		return nil, err
	}
	run, err := created(a.Launcher.Launch(req.Context(), order, compiled))
	return Launched{run, compiled.Warnings}, err
}

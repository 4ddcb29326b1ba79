package packs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// Choice names a scenario and its inputs.
type Choice struct {
	ScenarioRef string          `json:"scenarioRef" check:"present,max=1024"`
	TemplateID  string          `json:"templateId,omitzero" check:"max=256"`
	Mode        string          `json:"mode,omitzero" check:"enum=live|sandbox,default=sandbox"`
	Inputs      json.RawMessage `json:"inputs,omitzero"`
	// Typed holds inputs from a command line, where only the schema can tell 7 from "7".
	Typed map[string]string `json:"-"`
}

// Compiled is a request, and what a launch needs beside it.
type Compiled struct {
	ExecutionRequest *runs.Request `json:"executionRequest"`
	Display          struct {
		Title                 string   `json:"title"`
		ScenarioRef           string   `json:"scenarioRef"`
		TemplateID            string   `json:"templateId,omitzero"`
		ExpectedDecisionKinds []string `json:"expectedDecisionKinds"`
	} `json:"display"`
	ParticipantBindings []Casting `json:"participantBindings"`
	// Warnings lists what is allowed, and likely a mistake.
	Warnings []string `json:"warnings,omitzero"`
}

// Casting is the agent that a scenario wants in a seat.
type Casting struct {
	ParticipantID string `json:"participantId"`
	Role          string `json:"role"`
	AgentRef      string `json:"agentRef"`
	DisplayName   string `json:"-"`
}

var refPattern = regexp.MustCompile(`^([^/]+)/(.+)@([^@]+)$`)

// Compile reads the files anew, so that an edit needs no restart.
func Compile(folders []string, choice Choice) (*Compiled, error) {
	ref := refPattern.FindStringSubmatch(choice.ScenarioRef)
	if ref == nil {
		return nil, runs.Errorf(runs.InvalidScenarioRef, "a scenario is named as PACK/SCENARIO@VERSION, and not as %.80q", choice.ScenarioRef)
	}
	s, err := findScenario(folders, ref[1], ref[2], ref[3])
	if err != nil {
		return nil, err
	}
	var defaults map[string]json.RawMessage
	if choice.TemplateID != "" {
		t, err := findTemplate(s, choice.TemplateID)
		if err == nil {
			defaults, err = t.content.Spec.Defaults, override(s, t)
		}
		if err != nil {
			return nil, err
		}
	}
	in, err := settleInputs(s, defaults, choice)
	if err != nil {
		return nil, err
	}
	c, spec := new(Compiled), &s.content.Spec
	c.Display.Title, c.Display.ScenarioRef, c.Display.TemplateID = s.content.Metadata.Name, choice.ScenarioRef, choice.TemplateID
	c.Display.ExpectedDecisionKinds = spec.Outputs.ExpectedDecisionKinds
	r := runs.Request{
		Mode: cmp.Or(choice.Mode, "sandbox"), Runtime: *cmp.Or(spec.Runtime, &runs.Runtime{Kind: "rust", Version: "v1"}),
		Session: runs.SessionRequest{Versions: spec.Launch.Versions}, Execution: spec.Execution,
	}
	r.Execution.Tags = withoutRepeats(slices.Concat([]string{"example", ref[1], ref[2]}, spec.Execution.Tags, s.content.Metadata.Tags))
	for _, p := range spec.Launch.Participants {
		p.TransportIdentity = cmp.Or(p.TransportIdentity, "agent://"+p.AgentRef)
		r.Session.Participants = append(r.Session.Participants, p.Participant)
		c.ParticipantBindings = append(c.ParticipantBindings, Casting{p.ID, p.Role, p.AgentRef, p.DisplayName})
	}
	if err := fillTemplates(&r, &s.content, choice, in); err != nil {
		return nil, runs.Errorf(runs.CompilationError, "%s: spec.launch.%v", s.path, err)
	}
	if len(r.Kickoff) == 0 && len(r.Session.Participants) > 0 {
		r.Session.Initiator = cmp.Or(r.Session.Initiator, r.Session.Participants[0].ID) // and not the requester, as in a request
	}
	if c.ExecutionRequest, err = runs.ReadRequest(shape.Encode(r)); err == nil {
		err = c.ExecutionRequest.Rehearse(modes.Rules{})
	}
	if err != nil {
		return nil, runs.Errorf(runs.CompilationError, "%s: spec.launch: %s", s.path, runs.Explain(err).Message)
	}
	c.Warnings = slips(s, c.ExecutionRequest)
	return c, nil
}

var braces = regexp.MustCompile(`\{\{[^{}"]*\}\}`)

func slips(s *file[scenario], r *runs.Request) (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, s.path+": "+fmt.Sprintf(format, args...))
	}
	if len(r.Named()) > len(r.Session.Participants) {
		warn("the initiator, %q, is no participant, so no agent is started for it", r.Session.Initiator)
	}
	launch := s.content.Spec.Launch
	for _, text := range braces.FindAllString(string(shape.Encode(launch)), -1) {
		if !placeholder.MatchString(text) {
			warn("%s stays as it is, since it does not start with inputs", text)
		}
	}
	var known []string
	for _, f := range shape.Fields(reflect.TypeOf(launch)) {
		known = append(known, f.Key)
	}
	spec, _ := s.values["spec"].(map[string]any)
	written, _ := spec["launch"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if !slices.Contains(known, key) {
			warn("spec.launch.%s is ignored; the nearest key is %q", key, shape.Nearest(key, known))
		}
	}
	return warnings
}

func fillTemplates(r *runs.Request, s *scenario, choice Choice, in inputs) (err error) {
	launch := &s.Spec.Launch
	context, err := in.fillEach("contextTemplate", launch.ContextTemplate)
	if err != nil {
		return err
	}
	extra, err := in.fillEach("metadataTemplate", launch.MetadataTemplate)
	if err != nil {
		return err
	}
	metadata := map[string]any{"source": "example-service", "sourceRef": choice.ScenarioRef, "template": cmp.Or(choice.TemplateID, "default")}
	maps.Copy(metadata, extra)
	r.Session.Context, r.Session.Metadata = shape.Encode(context), shape.Encode(metadata)

	r.Kickoff = make([]runs.Kickoff, len(launch.KickoffTemplate))
	for i, written := range launch.KickoffTemplate {
		k := &r.Kickoff[i]
		filled, err := in.fill(written)
		if err == nil {
			err = shape.DecodeKnown(filled, k)
		}
		if err != nil {
			return fmt.Errorf("kickoffTemplate[%d]: %w", i, err)
		}
		if k.Kind == "proposal" {
			k.MessageType = cmp.Or(k.MessageType, "Proposal")
		}
		k.MessageType = cmp.Or(k.MessageType, "Signal")
	}
	return nil
}

func withoutRepeats(all []string) (distinct []string) {
	for _, item := range all {
		if !slices.Contains(distinct, item) {
			distinct = append(distinct, item)
		}
	}
	return distinct
}

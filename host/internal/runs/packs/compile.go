// Package packs reads scenario packs and agent manifests, and compiles a
// scenario and its inputs into a request for a run. It starts nothing.
package packs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	// Arguments holds the inputs that were typed on a command line, where only the schema can tell 7 from "7".
	Arguments map[string]string `json:"-"`
}

// Compiled holds the request for a run, and what else a launch needs.
type Compiled struct {
	ExecutionRequest *runs.Request `json:"executionRequest"`
	Display          struct {
		Title                 string   `json:"title"`
		ScenarioRef           string   `json:"scenarioRef"`
		TemplateID            string   `json:"templateId,omitzero"`
		ExpectedDecisionKinds []string `json:"expectedDecisionKinds"`
	} `json:"display"`
	ParticipantBindings []ParticipantBinding `json:"participantBindings"`
	// Warnings lists things that are allowed but are probably mistakes.
	Warnings []string `json:"warnings,omitzero"`
}

// ParticipantBinding names the agent that a scenario assigns to a participant's seat.
type ParticipantBinding struct {
	ParticipantID string `json:"participantId"`
	Role          string `json:"role"`
	AgentRef      string `json:"agentRef"`
	DisplayName   string `json:"-"`
}

// scenarioRef is a parsed PACK/SCENARIO@VERSION.
type scenarioRef struct{ pack, name, version string }

var refPattern = regexp.MustCompile(`^([^/]+)/(.+)@([^@]+)$`)

func parseRef(text string) (scenarioRef, error) {
	match := refPattern.FindStringSubmatch(text)
	if match == nil {
		return scenarioRef{}, runs.Errorf(runs.InvalidScenarioRef, "a scenario is named as PACK/SCENARIO@VERSION, and not as %.80q", text)
	}
	return scenarioRef{pack: match[1], name: match[2], version: match[3]}, nil
}

// Compile turns a scenario and its inputs into a request for a run.
// It reads the files on every call, so an edit needs no restart.
func Compile(folders []string, choice Choice) (*Compiled, error) {
	ref, err := parseRef(choice.ScenarioRef)
	if err != nil {
		return nil, err
	}
	s, err := findScenario(folders, ref)
	if err != nil {
		return nil, err
	}
	templateDefaults, err := applyTemplate(s, choice.TemplateID)
	if err != nil {
		return nil, err
	}
	in, err := resolveInputs(s, templateDefaults, choice)
	if err != nil {
		return nil, err
	}
	draft, err := buildRequest(&s.content, ref, choice, in)
	if err != nil {
		return nil, runs.Errorf(runs.CompilationError, "%s: spec.launch.%v", s.path, err)
	}
	request, err := checkRequest(draft)
	if err != nil {
		return nil, runs.Errorf(runs.CompilationError, "%s: spec.launch: %s", s.path, runs.ProblemOf(err).Message)
	}

	compiled := &Compiled{ExecutionRequest: request, Warnings: likelyMistakes(s, request)}
	compiled.Display.Title = s.content.Metadata.Name
	compiled.Display.ScenarioRef = choice.ScenarioRef
	compiled.Display.TemplateID = choice.TemplateID
	compiled.Display.ExpectedDecisionKinds = s.content.Spec.Outputs.ExpectedDecisionKinds
	for _, p := range s.content.Spec.Launch.Participants {
		binding := ParticipantBinding{ParticipantID: p.ID, Role: p.Role, AgentRef: p.AgentRef, DisplayName: p.DisplayName}
		compiled.ParticipantBindings = append(compiled.ParticipantBindings, binding)
	}
	return compiled, nil
}

// buildRequest returns the request that a scenario describes. An error starts with a key under spec.launch.
func buildRequest(s *scenario, ref scenarioRef, choice Choice, in inputs) (*runs.Request, error) {
	launch := &s.Spec.Launch
	context, err := in.fillFields("contextTemplate", launch.ContextTemplate)
	if err != nil {
		return nil, err
	}
	ownMetadata, err := in.fillFields("metadataTemplate", launch.MetadataTemplate)
	if err != nil {
		return nil, err
	}
	metadata := map[string]any{
		"source":    "example-service",
		"sourceRef": choice.ScenarioRef,
		"template":  cmp.Or(choice.TemplateID, "default"),
	}
	maps.Copy(metadata, ownMetadata)

	r := &runs.Request{
		Mode:      cmp.Or(choice.Mode, "sandbox"),
		Runtime:   runs.RuntimeLabel{Kind: "rust", Version: "v1"},
		Session:   runs.SessionRequest{Versions: launch.Versions, Context: shape.Encode(context), Metadata: shape.Encode(metadata)},
		Kickoff:   make([]runs.Kickoff, len(launch.KickoffTemplate)),
		Execution: s.Spec.Execution,
	}
	if s.Spec.Runtime != nil {
		r.Runtime = *s.Spec.Runtime
	}
	r.Execution.Tags = withoutRepeats(slices.Concat([]string{"example", ref.pack, ref.name}, s.Spec.Execution.Tags, s.Metadata.Tags))
	for _, p := range launch.Participants {
		p.TransportIdentity = cmp.Or(p.TransportIdentity, "agent://"+p.AgentRef)
		r.Session.Participants = append(r.Session.Participants, p.Participant)
	}
	for i, template := range launch.KickoffTemplate {
		r.Kickoff[i], err = buildKickoff(template, in)
		if err != nil {
			return nil, fmt.Errorf("kickoffTemplate[%d]: %w", i, err)
		}
	}
	// With no kickoff, a scenario's initiator defaults to its first participant. A plain request would use the requester.
	if len(r.Kickoff) == 0 && len(r.Session.Participants) > 0 {
		r.Session.Initiator = cmp.Or(r.Session.Initiator, r.Session.Participants[0].ID)
	}
	return r, nil
}

func buildKickoff(template json.RawMessage, in inputs) (runs.Kickoff, error) {
	var kickoff runs.Kickoff
	filled, err := in.fill(template)
	if err != nil {
		return kickoff, err
	}
	if err := shape.DecodeKnown(filled, &kickoff); err != nil {
		return kickoff, err
	}
	defaultType := modes.TypeSignal
	if kickoff.Kind == "proposal" {
		defaultType = "Proposal"
	}
	kickoff.MessageType = cmp.Or(kickoff.MessageType, defaultType)
	return kickoff, nil
}

// checkRequest validates a request as if it had been posted, and checks that its kickoffs would be accepted.
func checkRequest(draft *runs.Request) (*runs.Request, error) {
	request, err := runs.ReadRequest(shape.Encode(draft))
	if err != nil {
		return nil, err
	}
	if err := request.DryRun(modes.Rules{}); err != nil {
		return nil, err
	}
	return request, nil
}

func withoutRepeats(all []string) (distinct []string) {
	for _, item := range all {
		if !slices.Contains(distinct, item) {
			distinct = append(distinct, item)
		}
	}
	return distinct
}

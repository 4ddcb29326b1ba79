package packs

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/runs"
)

// header holds the fields that every file of a pack has.
type header struct {
	APIVersion string `json:"apiVersion" check:"required,enum=scenarios.macp.dev/v1"`
}

// pack is the content of pack.yaml.
type pack struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioPack"`
	Metadata struct {
		Slug string `json:"slug" check:"required,name"`
	} `json:"metadata" check:"required"`
}

// scenario is the content of scenarios/NAME/VERSION/scenario.yaml.
type scenario struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioVersion"`
	Metadata struct {
		Name string   `json:"name" check:"required"`
		Tags []string `json:"tags" check:"name"`
	} `json:"metadata" check:"required"`
	Spec struct {
		Runtime *runs.RuntimeLabel `json:"runtime"`
		Inputs  struct {
			Schema json.RawMessage `json:"schema"`
		} `json:"inputs"`
		Launch struct {
			runs.Versions
			Participants []struct {
				runs.Participant
				AgentRef    string `json:"agentRef" check:"required,name"`
				DisplayName string `json:"displayName"`
			} `json:"participants" check:"required,items=1000"`
			ContextTemplate  map[string]json.RawMessage `json:"contextTemplate"`
			MetadataTemplate map[string]json.RawMessage `json:"metadataTemplate"`
			KickoffTemplate  []json.RawMessage          `json:"kickoffTemplate" check:"items=100"`
		} `json:"launch" check:"required"`
		Execution runs.Execution `json:"execution"`
		Outputs   struct {
			ExpectedDecisionKinds []string `json:"expectedDecisionKinds"`
		} `json:"outputs"`
	} `json:"spec" check:"required"`
}

// template is the content of a file in a scenario's templates folder.
type template struct {
	header
	Kind     string `json:"kind" check:"required,enum=ScenarioTemplate"`
	Metadata struct {
		Slug string `json:"slug" check:"required,name"`
	} `json:"metadata" check:"required"`
	Spec struct {
		Defaults  map[string]json.RawMessage `json:"defaults"`
		Overrides map[string]json.RawMessage `json:"overrides"`
	} `json:"spec"`
}

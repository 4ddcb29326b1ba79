package runs

import (
	"encoding/json"
	"reflect"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// DefinePolicy stores a policy. A stored policy never changes, but defining an identical policy again is not an error.
func DefinePolicy(t *bus.Tx, definition []byte) (modes.Policy, error) {
	policy, rules, err := modes.ReadPolicy(definition)
	if err != nil {
		return policy, fromRefusal(err)
	}
	policy.Rules = orEmptyObject(policy.Rules)
	stored, err := t.Policies().Get(policy.ID)
	switch {
	case err != nil:
		return policy, err
	case policy.ID == modes.DefaultPolicy:
		return policy, Errorf(PolicyAlreadyExists, "%s is built in; give the policy another id", policy.ID)
	case stored == nil:
		t.Policies().Put(policy.ID, shape.Encode(policy))
		return policy, nil
	}
	earlier, earlierRules, err := modes.ReadPolicy(stored)
	policy.Rules = earlier.Rules // the rules are compared in parsed form, and not as text
	if err != nil || !reflect.DeepEqual(policy, earlier) || !reflect.DeepEqual(rules, earlierRules) {
		return policy, Errorf(PolicyAlreadyExists,
			"another policy has the id %q; a policy never changes, so give this one a new id", policy.ID)
	}
	return policy, nil
}

// rulesFor returns the rules of the policy that a launch names, both as text to store with the run and parsed.
func rulesFor(t *bus.Tx, launch Launch) (json.RawMessage, modes.Rules, error) {
	var none modes.Rules
	id := launch.Session.PolicyVersion
	if id == "" || id == modes.DefaultPolicy {
		return nil, none, nil
	}
	definition, err := t.Policies().Get(id)
	switch {
	case err != nil:
		return nil, none, err
	case definition == nil && launch.FromPack:
		return nil, none, nil
	case definition == nil:
		return nil, none, Errorf(UnknownPolicyVersion, "there is no policy %q; define it with POST /policies", id)
	}
	policy, rules, err := modes.ReadPolicy(definition)
	if err != nil {
		return nil, rules, fromRefusal(err)
	}
	return policy.Rules, rules, fromRefusal(policy.CheckMode(launch.Session.ModeName))
}

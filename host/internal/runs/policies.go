package runs

import (
	"reflect"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/shape"
)

// Define stores a policy, which never changes. The same one again is no error.
func Define(t *bus.Tx, definition []byte) (modes.Policy, error) {
	policy, rules, err := modes.ReadPolicy(definition)
	if err != nil {
		return policy, refused(err)
	}
	policy.Rules = orEmpty(policy.Rules)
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
	if policy.Rules = earlier.Rules; err != nil || !reflect.DeepEqual(policy, earlier) || !reflect.DeepEqual(rules, earlierRules) {
		return policy, Errorf(PolicyAlreadyExists, "another policy has the id %q; a policy never changes, so give this one a new id", policy.ID)
	}
	return policy, nil
}

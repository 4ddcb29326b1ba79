package packs

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/shape"
)

// doubleBraces matches anything that looks like a placeholder.
var doubleBraces = regexp.MustCompile(`\{\{[^{}"]*\}\}`)

// likelyMistakes returns a warning for each thing in a scenario that is allowed but probably not intended.
func likelyMistakes(s *file[scenario], r *runs.Request) (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, s.path+": "+fmt.Sprintf(format, args...))
	}
	if !slices.ContainsFunc(r.Session.Participants, func(p runs.Participant) bool { return p.ID == r.Session.Initiator }) {
		warn("the initiator, %q, is not a participant, so no agent is started for it", r.Session.Initiator)
	}

	launch := s.content.Spec.Launch
	for _, text := range doubleBraces.FindAllString(string(shape.Encode(launch)), -1) {
		if !placeholder.MatchString(text) {
			warn("%s stays as it is, since it does not start with inputs", text)
		}
	}

	var knownKeys []string
	for _, field := range shape.Fields(reflect.TypeOf(launch)) {
		knownKeys = append(knownKeys, field.Key)
	}
	spec, _ := s.values["spec"].(map[string]any)
	written, _ := spec["launch"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if !slices.Contains(knownKeys, key) {
			warn("spec.launch.%s is ignored; the nearest key is %q", key, shape.Nearest(key, knownKeys))
		}
	}
	return warnings
}

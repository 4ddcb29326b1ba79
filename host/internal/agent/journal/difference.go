package journal

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

// Difference is where a replay has left its recording.
type Difference struct {
	// Step is the number of the recorded step that the guest has not made, and Recorded is its call. The guest
	// has made the call New in its place. Either call is missing if the guest has only added or left out a call.
	Step     int           `json:"step,omitzero"`
	Recorded *DifferedCall `json:"recorded,omitzero"`
	New      *DifferedCall `json:"new,omitzero"`
	// AtByte is where the bodies first differ, counted from 1, if the two calls have the same title.
	AtByte int `json:"atByte,omitzero"`
}

// DifferedCall is one side of a Difference.
type DifferedCall struct {
	Title string `json:"title"`
	// Body is shortened. Near is the part of the body around Difference.AtByte.
	Body string `json:"body"`
	Near string `json:"near,omitzero"`
}

func (d *Difference) Error() string {
	switch {
	case d.Recorded == nil:
		return "the plugin made a call that is not in the journal"
	case d.New == nil:
		return fmt.Sprintf("the plugin left out the call of step %d", d.Step)
	}
	return fmt.Sprintf("the plugin's call differs from that of step %d", d.Step)
}

// madeCall is a guest's call, with its body in the form that a step stores.
type madeCall struct {
	title string
	body  []byte
}

// parseCall takes a call that the journal has accepted.
func (j *Journal) parseCall(op string, input []byte) *madeCall {
	request, _ := ops.Parse(op, input)
	if in, ok := request.Input().(*abi.HTTPStartInput); ok {
		made := j.describeRequest(in)
		return &madeCall{titleOf(op, made.Method, made.URL), in.Body}
	}
	return &madeCall{op, shape.Encode(request.Input())}
}

var errFound = errors.New("the step was found")

// difference compares a call that a replay could not answer with the recorded call that it has most likely replaced.
// made is nil if the guest has ended. The result is then nil, unless the guest has left out a call.
func (r *Recording) difference(j *Journal, made *madeCall) (*Difference, error) {
	candidates := j.unmatched()
	if made == nil && candidates == nil {
		return nil, nil
	}
	d := new(Difference)
	if made != nil {
		d.New = &DifferedCall{Title: made.title, Body: excerptOf(made.body, false).Text}
		candidates = slices.DeleteFunc(slices.Clone(j.steps), func(s *step) bool { return s.matched || j.isSuperseded(s) })
	}
	if len(candidates) == 0 {
		return d, nil
	}
	// Parallel calls come in any order, so the first one to the same place is the likeliest.
	isAlike := func(s *step) bool { return made != nil && titleOf(s.Op, s.Method, s.URL) == made.title }
	expected := candidates[max(0, slices.IndexFunc(candidates, isAlike))]
	err := r.expand(func(s expandedStep) error {
		if s.position != expected.position {
			return nil
		}
		d.Step = s.position + 1
		d.Recorded = &DifferedCall{Title: titleOf(s.Op, s.Method, s.URL), Body: excerptOf(s.body, false).Text}
		if isAlike(s.step) {
			d.locate(s.body, made.body)
		}
		return errFound
	})
	if errors.Is(err, errFound) {
		return d, nil
	}
	return nil, err
}

func (d *Difference) locate(recorded, made []byte) {
	const before, after = 40, 80
	at := commonStart(recorded, made)
	near := func(body []byte) string {
		return strings.ToValidUTF8(string(body[max(0, at-before):min(len(body), at+after)]), "")
	}
	d.AtByte = at + 1
	d.Recorded.Near = near(recorded)
	d.New.Near = near(made)
}

package model

import "slices"

const notRunText = "This tool call was not run."

// toolRef names a tool call. An API may leave out either field.
type toolRef struct{ id, name string }

func (call toolRef) isAnsweredBy(result toolRef) bool {
	if call.id != "" && result.id != "" {
		return call.id == result.id
	}
	return call.name == result.name
}

// step is an answer of the model that calls tools.
type step struct {
	// end is the index of the answer's last entry.
	end   int
	calls []toolRef
	// results has the result of each call, or nil.
	results []*node
}

// pairing matches a prompt's tool results with its calls.
type pairing struct {
	*prompt
	steps []*step
	// taken has the results that cannot stay where they are if the prompt is rebuilt.
	taken map[*node]bool
	// broken reports a result that has no call, or is not right after its call.
	broken bool
}

// pairCalls gives each tool call one result, right after the answer that made the call, and drops the other results.
func (p *prompt) pairCalls() {
	m := &pairing{prompt: p, taken: map[*node]bool{}}
	m.match()
	if m.broken || slices.ContainsFunc(m.steps, func(s *step) bool { return slices.Contains(s.results, nil) }) {
		p.entries = m.rebuild()
	}
}

func (m *pairing) match() {
	keepsOrphans := m.api.hasStoredContext != nil && m.api.hasStoredContext(m.prompt)
	var open *step // the step whose results may come next
	for i, entry := range m.entries {
		switch m.api.roleOf(entry) {
		case assistant:
			if open == nil || open.end != i-1 || !m.api.joinsAssistants {
				open = &step{}
				m.steps = append(m.steps, open)
			}
			open.end = i
			calls := m.api.callsOf(entry)
			open.calls = append(open.calls, calls...)
			open.results = append(open.results, make([]*node, len(calls))...)
		case toolResults:
			for _, part := range m.partsOf(entry) {
				m.take(part, open, keepsOrphans)
			}
		default:
			open = nil
		}
	}
}

// take gives a result to the latest call that it answers.
func (m *pairing) take(part *node, open *step, keepsOrphans bool) {
	result, isResult := m.api.resultOf(part)
	if !isResult {
		return
	}
	for _, s := range slices.Backward(m.steps) {
		for i, call := range s.calls {
			if s.results[i] == nil && call.isAnsweredBy(result) {
				s.results[i] = part
				m.taken[part] = true
				m.broken = m.broken || s != open
				return
			}
		}
	}
	if !keepsOrphans {
		m.taken[part] = true
		m.broken = true
	}
}

func (m *pairing) rebuild() (entries []*node) {
	steps := m.steps
	for i, entry := range m.entries {
		if m.api.roleOf(entry) == toolResults {
			rest := slices.DeleteFunc(slices.Clone(m.partsOf(entry)), func(part *node) bool { return m.taken[part] })
			entries = append(entries, m.entriesFor(rest)...)
			continue
		}
		entries = append(entries, entry)
		if len(steps) > 0 && steps[0].end == i {
			entries = append(entries, m.entriesFor(m.complete(steps[0]))...)
			steps = steps[1:]
		}
	}
	return entries
}

// complete returns a result for each of a step's calls.
func (m *pairing) complete(s *step) []*node {
	for i, call := range s.calls {
		if s.results[i] == nil {
			s.results[i] = markAdded(m.api.newResult(call, notRunText))
		}
	}
	return s.results
}

// partsOf returns the parts of an entry with tool results.
func (p *prompt) partsOf(entry *node) []*node {
	if p.api.partsField == "" {
		return []*node{entry}
	}
	return entry.get(p.api.partsField).items()
}

// entriesFor is the reverse of partsOf.
func (p *prompt) entriesFor(parts []*node) []*node {
	if p.api.partsField == "" || len(parts) == 0 {
		return parts
	}
	return []*node{markAdded(object("role", "user", p.api.partsField, array(parts...)))}
}

// withValidArguments repairs a call whose arguments are a text that should be JSON. An answer that was cut off leaves such a call.
func withValidArguments(call *node, path ...any) *node {
	arguments := call.get(path...)
	if arguments.is('{') || parse([]byte(arguments.text())) != nil {
		return call
	}
	return call.with(quote("{}"), path...)
}

package model

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// role is what an entry of a prompt is for.
type role int

const (
	system role = iota
	user
	assistant
	// toolResults is an entry that has the results of tool calls, whatever role its API gives it.
	toolResults
)

// api describes one provider's API. A prompt is a list of entries, and an entry may be a list of parts.
type api struct {
	// paths has the ends of the API's paths, and accepts checks the shape of a request's body.
	paths   []string
	accepts func(body *node) bool
	// promptField is the request's field that holds the entries.
	promptField string
	// secret is the entry for macp.yaml that supplies a key, with a verb for the origin.
	secret string

	roleOf func(entry *node) role
	// userEntry returns an entry in which the user says a text.
	userEntry func(text string) *node
	usage     func(event *node) Usage

	// partsField is the entry's field that holds tool results. It is empty if each result is an entry.
	partsField string
	// joinsAssistants says that several assistant's entries in a row are one answer.
	joinsAssistants bool
	callsOf         func(entry *node) []toolRef
	// resultOf returns the call that a part answers, if the part is a result.
	resultOf  func(part *node) (toolRef, bool)
	newResult func(call toolRef, text string) *node
	// contentPath leads from a result to its content. textContent returns a content that is a text.
	contentPath []any
	textContent func(text string) *node

	// tidy repairs single entries before calls and results are paired.
	tidy func(p *prompt)
	// learn notes what a refusal asks for. The functions after it may be nil.
	learn func(p *prompt, reason string)
	// arrange makes the order of roles valid, after the host has added its entries.
	arrange func(p *prompt)
	// hasStoredContext reports whether the provider holds a part of the conversation that the request does not show.
	hasStoredContext func(p *prompt) bool
	// slotsOf returns the places in an assistant's entry for values that the provider wants back.
	slotsOf func(p *prompt, entry *node) []slot
	// answerOf returns a response as the entry that a later prompt has for it. It is needed only with slotsOf.
	answerOf func(events []*node) *node
}

var apis = []*api{&chatAPI, &responsesAPI, &anthropicAPI, &geminiAPI}

// request is a model call as the guest made it.
type request struct {
	api *api
	url string
	raw []byte
	// model names the model and its provider, in lower case.
	model   string
	body    *node
	entries []*node
}

// parseRequest returns nil for a request that is not a model call.
func parseRequest(r *http.Request) *request {
	if r.Method != http.MethodPost || r.GetBody == nil || apiOf(r.URL.Path) == nil {
		return nil
	}
	reader, err := r.GetBody()
	if err != nil {
		return nil
	}
	raw, _ := io.ReadAll(reader) // the body is in memory
	return parseCall(r.URL, raw)
}

func apiOf(path string) *api {
	if i := slices.IndexFunc(apis, func(a *api) bool { return endsInOneOf(path, a.paths) }); i >= 0 {
		return apis[i]
	}
	return nil
}

func (a *api) usageOf(events []*node) (used Usage) {
	for _, event := range events {
		// The counts in a stream are running totals, and an event may have only some of them.
		u := a.usage(event)
		used = Usage{max(used.Input, u.Input), max(used.CachedInput, u.CachedInput), max(used.Output, u.Output)}
	}
	return used
}

// parseCall returns nil for a POST that is not a model call.
func parseCall(address *url.URL, raw []byte) *request {
	a := apiOf(address.Path)
	if a == nil {
		return nil
	}
	body := parse(raw)
	entries := body.get(a.promptField).items()
	if text := body.text(a.promptField); text != "" {
		entries = []*node{a.userEntry(text)}
	}
	if len(entries) == 0 || !a.accepts(body) {
		return nil
	}
	path, _, _ := strings.Cut(address.Path, ":") // Gemini's path has the model, and then says whether to stream
	model := strings.ToLower(address.Host + path + " " + body.text("model"))
	return &request{api: a, url: address.String(), raw: raw, model: model, body: body, entries: entries}
}

// key is the same for a request and its repeats.
func (r *request) key() [sha256.Size]byte {
	return sha256.Sum256(slices.Concat([]byte(r.url+" "), r.raw))
}

// modelIs reports whether the model's name or address has one of the words in it.
func (r *request) modelIs(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(r.model, word) })
}

// allHave reports whether a value is an array in which every item has a field.
func allHave(list *node, field string) bool {
	return list.is('[') && !slices.ContainsFunc(list.items(), func(item *node) bool { return item.get(field) == nil })
}

// parseEvents returns the JSON values in a response, which is one value, an array of them, or server-sent events.
func parseEvents(body []byte) (events []*node) {
	whole := parse(body)
	if whole.is('[') {
		return whole.items()
	}
	if whole != nil {
		return []*node{whole}
	}
	for line := range bytes.Lines(body) {
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		if !isData {
			continue
		}
		if event := parse(data); event != nil {
			events = append(events, event)
		}
	}
	return events
}

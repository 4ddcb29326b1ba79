package triggers

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	// maxContentBytes is the limit on a message's content.
	maxContentBytes = 1 << 20
	formType        = "application/x-www-form-urlencoded"
	// eventKey holds the name of a GitHub event, which is otherwise only in a header.
	eventKey = "githubEvent"
)

func mediaType(header http.Header) string {
	name, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return name
}

// MaxBodyBytes is the limit on a request's body. A form may take three bytes for each byte of content.
func MaxBodyBytes(header http.Header) int64 {
	if mediaType(header) == formType {
		return int64(len("payload=") + 3*maxContentBytes)
	}
	return maxContentBytes
}

// formStart tells a form from the JSON or text that "curl -d" labels as a form.
var formStart = regexp.MustCompile(`^[\w.%+-][\w.%+\[\]-]*=`)

// decodeBody turns a form into JSON, and leaves any other body as it is.
func decodeBody(header http.Header, body []byte) (content []byte, isJSON bool, err error) {
	kind := mediaType(header)
	if kind != formType || !formStart.Match(body) {
		return body, kind == "application/json" || strings.HasSuffix(kind, "+json"), nil
	}
	form, notAForm := url.ParseQuery(string(body))
	if notAForm != nil {
		return body, false, nil
	}
	// This is how GitHub and Slack put JSON in a form.
	if payload := form["payload"]; len(form) == 1 && len(payload) == 1 && json.Valid([]byte(payload[0])) {
		return []byte(payload[0]), true, nil
	}
	object := map[string]any{}
	for name, values := range form {
		if !utf8.ValidString(name + "=" + strings.Join(values, "&")) {
			return nil, false, abi.Errorf(abi.ErrInvalid, "the form is not in UTF-8")
		}
		object[name] = values
		if len(values) == 1 {
			object[name] = values[0]
		}
	}
	return shape.Encode(object), true, nil
}

// members is a JSON object. It is nil for any other text.
type members map[string]json.RawMessage

func membersOf(text []byte) (m members) {
	_ = json.Unmarshal(text, &m)
	return m
}

// text is empty unless the member is a string.
func (m members) text(key string) (value string) {
	_ = json.Unmarshal(m[key], &value)
	return value
}

// withEventName puts the event's name in a JSON object, and keeps the other bytes. The content is
// all that some agents show their model. The name goes first, since long content is cut at its end.
func withEventName(content []byte, name string) []byte {
	object := membersOf(content)
	if name == "" || object == nil || object[eventKey] != nil {
		return content
	}
	member := slices.Concat([]byte(`"`+eventKey+`":`), shape.Encode(name))
	if len(object) > 0 {
		member = append(member, ',')
	}
	if len(content)+len(member) > maxContentBytes {
		return content
	}
	inside := bytes.IndexByte(content, '{') + 1
	return slices.Concat(content[:inside], member, content[inside:])
}

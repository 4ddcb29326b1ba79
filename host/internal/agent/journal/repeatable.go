package journal

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/macp-host/macp-host/internal/glob"
)

// isRepeatable reports whether the operator has said that a request or a call of a tool is safe to repeat.
func (j *Journal) isRepeatable(c *call) bool {
	switch c.Op {
	case opRequest:
		return glob.Covers(j.turn.Repeatable, c.Method+" "+c.URL)
	case opTool:
		return glob.Covers(j.turn.Repeatable, opTool+" "+c.Tool)
	}
	return false
}

// OAuth 2 gets special care, since a guest keeps its token from one turn to the next, and a turn can outlive a token.

// tokenGrant matches the grants that can be used any number of times, in a form or in JSON.
var tokenGrant = regexp.MustCompile(`(^|&|[{,]\s*")grant_type(=|"\s*:\s*")(client_credentials|urn[^&"]*jwt-bearer)($|&|")`)

const maxTokenBytes = 16 << 10

func asksForToken(body []byte) bool { return len(body) <= maxTokenBytes && tokenGrant.Match(body) }

// hasExpiredToken reports whether a step is a read that has returned an access token which is no longer valid.
func (s *step) hasExpiredToken() bool {
	if s.Op != opRequest || s.Kind != read || s.IsModelCall || len(s.response) > maxTokenBytes {
		return false
	}
	var token struct {
		AccessToken string      `json:"access_token"`
		ExpiresIn   json.Number `json:"expires_in"`
	}
	_ = json.Unmarshal(s.response, &token) // any other response has no token
	seconds, err := token.ExpiresIn.Float64()
	return token.AccessToken != "" && err == nil && time.Since(time.UnixMilli(s.StartedMs)).Seconds() > 0.9*seconds
}

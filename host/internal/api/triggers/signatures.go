package triggers

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The schemes by which senders sign. Each is HMAC-SHA-256 of a prefix and the body.
// The operator names the scheme: if a request could choose, a signed timestamp could pass as a part of the body.
const (
	gitHub   = "github"
	standard = "standard"
	stripe   = "stripe"
	slack    = "slack"
)

// signatureHeaders is by scheme.
var signatureHeaders = map[string]string{
	gitHub: "X-Hub-Signature-256", standard: "Webhook-Signature", stripe: "Stripe-Signature", slack: "X-Slack-Signature",
}

// clockTolerance is how far a signed timestamp may be from now, as in the senders' own libraries.
const clockTolerance = 5 * time.Minute

// UnverifiedError is for a request that is not known to come from the key's holder, just now.
type UnverifiedError struct{ error }

// signing is what a request's headers say of how it was signed.
type signing struct {
	// prefix comes before the body in the signed text.
	prefix    string
	timestamp string
	// signatures has several while the sender is changing its key.
	signatures [][]byte
}

func readSigning(scheme string, header http.Header) (s signing) {
	value := signatureHeader(scheme, header)
	switch scheme {
	case gitHub:
		s.signatures = decodeEach([]string{strings.ToLower(value)}, "sha256=", hex.DecodeString)
	case standard:
		s.timestamp = standardHeader(header, "Timestamp")
		s.prefix = standardHeader(header, "Id") + "." + s.timestamp + "."
		s.signatures = decodeEach(strings.Fields(value), "v1,", base64.StdEncoding.DecodeString)
	case stripe:
		items := strings.Split(value, ",")
		for _, item := range items {
			if timestamp, ok := strings.CutPrefix(item, "t="); ok {
				s.timestamp = timestamp
			}
		}
		s.prefix = s.timestamp + "."
		s.signatures = decodeEach(items, "v1=", hex.DecodeString)
	case slack:
		s.timestamp = header.Get("X-Slack-Request-Timestamp")
		s.prefix = "v0:" + s.timestamp + ":"
		s.signatures = decodeEach([]string{value}, "v0=", hex.DecodeString)
	}
	return s
}

func signatureHeader(scheme string, header http.Header) string {
	if scheme == standard {
		return standardHeader(header, "Signature")
	}
	return header.Get(signatureHeaders[scheme])
}

// standardHeader also takes the names that Svix gives the headers of Standard Webhooks.
func standardHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("Webhook-"+name), header.Get("Svix-"+name))
}

// decodeEach skips the items of other versions.
func decodeEach(items []string, version string, decode func(string) ([]byte, error)) (signatures [][]byte) {
	for _, item := range items {
		text, ok := strings.CutPrefix(item, version)
		if signature, err := decode(text); ok && err == nil {
			signatures = append(signatures, signature)
		}
	}
	return signatures
}

// decodeKey turns a secret, as the sender shows it, into the key.
func decodeKey(scheme, secret string) ([]byte, error) {
	if scheme != standard {
		return []byte(secret), nil
	}
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("is not a key of Standard Webhooks, which is whsec_ and then base64")
	}
	return key, nil
}

// verify checks a request's signature and its age, and returns the signature.
func (r Receiver) verify(header http.Header, body []byte, now time.Time) ([]byte, error) {
	if signatureHeader(r.Scheme, header) == "" {
		return nil, UnverifiedError{missingSignature(r.Scheme, header)}
	}
	s := readSigning(r.Scheme, header)
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(s.prefix))
	mac.Write(body)
	want := mac.Sum(nil)
	if !slices.ContainsFunc(s.signatures, func(got []byte) bool { return hmac.Equal(got, want) }) {
		return nil, UnverifiedError{fmt.Errorf("the header %s is not the signature of this request under the webhook's key", signatureHeaders[r.Scheme])}
	}
	if r.Scheme == gitHub {
		return want, nil // it signs no timestamp
	}
	seconds, err := strconv.ParseInt(s.timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		return nil, UnverifiedError{fmt.Errorf("the request's timestamp is not within %.0f minutes of the host's clock", clockTolerance.Minutes())}
	}
	return want, nil
}

func missingSignature(scheme string, header http.Header) error {
	missing := fmt.Errorf("the header %s is missing", signatureHeaders[scheme])
	for _, other := range slices.Sorted(maps.Keys(signatureHeaders)) {
		if signatureHeader(other, header) != "" {
			return fmt.Errorf("%w; for this sender, the webhook needs scheme: %s in macp.yaml", missing, other)
		}
	}
	return missing
}

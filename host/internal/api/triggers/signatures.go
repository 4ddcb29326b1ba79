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

// These are the signature schemes. Each signs a prefix and the body with HMAC-SHA-256.
// The operator chooses the scheme. If a request could choose, a signed timestamp could pass as a part of the body.
const (
	gitHub   = "github"
	standard = "standard"
	stripe   = "stripe"
	slack    = "slack"
)

// signatureHeaders names the header that holds each scheme's signature.
var signatureHeaders = map[string]string{
	gitHub:   "X-Hub-Signature-256",
	standard: "Webhook-Signature",
	stripe:   "Stripe-Signature",
	slack:    "X-Slack-Signature",
}

// clockTolerance is how far a signed timestamp may be from now, as in the senders' own libraries.
const clockTolerance = 5 * time.Minute

// UnverifiedError reports that a request's signature is missing, wrong or too old.
type UnverifiedError struct{ error }

// signatureInfo holds what a request's headers say about its signature.
type signatureInfo struct {
	// prefix comes before the body in the signed text.
	prefix    string
	timestamp string
	// signatures has several entries while the sender is rotating its key.
	signatures [][]byte
}

func parseSignatureInfo(scheme string, header http.Header) (s signatureInfo) {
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

// standardHeader returns a header of Standard Webhooks, under its own name or the name that Svix gives it.
func standardHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("Webhook-"+name), header.Get("Svix-"+name))
}

// decodeEach decodes the items that start with a version prefix, and skips all others.
func decodeEach(items []string, version string, decode func(string) ([]byte, error)) (signatures [][]byte) {
	for _, item := range items {
		text, ok := strings.CutPrefix(item, version)
		if signature, err := decode(text); ok && err == nil {
			signatures = append(signatures, signature)
		}
	}
	return signatures
}

// decodeKey converts a secret, as the sender displays it, to the key. An error's text continues a sentence about the secret.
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
	s := parseSignatureInfo(r.Scheme, header)
	mac := hmac.New(sha256.New, r.key)
	mac.Write([]byte(s.prefix))
	mac.Write(body)
	want := mac.Sum(nil)
	if !slices.ContainsFunc(s.signatures, func(got []byte) bool { return hmac.Equal(got, want) }) {
		err := fmt.Errorf("the header %s is not the signature of this request under the webhook's key", signatureHeaders[r.Scheme])
		return nil, UnverifiedError{err}
	}
	if r.Scheme == gitHub {
		return want, nil // GitHub signs no timestamp
	}
	seconds, err := strconv.ParseInt(s.timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > clockTolerance {
		err := fmt.Errorf("the request's timestamp is not within %.0f minutes of the host's clock", clockTolerance.Minutes())
		return nil, UnverifiedError{err}
	}
	return want, nil
}

// missingSignature returns an error that suggests another scheme, if the request has that scheme's header.
func missingSignature(scheme string, header http.Header) error {
	missing := fmt.Errorf("the header %s is missing", signatureHeaders[scheme])
	for _, other := range slices.Sorted(maps.Keys(signatureHeaders)) {
		if signatureHeader(other, header) != "" {
			return fmt.Errorf("%w; for this sender, the webhook needs scheme: %s in macp.yaml", missing, other)
		}
	}
	return missing
}

package triggers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
)

func receiver(scheme, secret string) (Receiver, error) {
	receivers, err := Receivers(map[string]config.Webhook{"w": {SecretEnv: "KEY", Scheme: scheme}}, func(string) string { return secret })
	return receivers["w"], err
}

// headerOf reads lines of "Name: value".
func headerOf(lines string) http.Header {
	header := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		header.Set(name, value)
	}
	return header
}

func TestSignaturesOfTheSendersOwnLibraries(t *testing.T) {
	// The signatures were made with the Python packages standardwebhooks 1.4.2, stripe 17.2.0 and slack_sdk 3.53.0.
	const (
		secret      = "whsec_bWFkZS11cC1mb3ItdGhpcy10ZXN0IQ=="
		body        = `{"id":"evt_1","type":"invoice.paid","note":"é"}`
		byStandard  = "Ji6BpzFKffoTV/RjNLv38ispnWNbmZDCYHZ332QJHhM="
		byStripe    = "159e99fea8fb174954b79c01a101ebbe04a233c8adabffb5f76f67fbeb9027bc"
		bySlack     = "71734f43a34ff39b7302b688daded0921d7b101e409ab231aa4edfbb2c21a96e"
		idAndSecond = "Webhook-Id: msg_1\nWebhook-Timestamp: 1800000000\n"
	)
	signedAt := time.Unix(1800000000, 0)
	for _, c := range []struct{ scheme, headers string }{
		{standard, idAndSecond + "Webhook-Signature: v1," + byStandard},
		{standard, idAndSecond + "Webhook-Signature: v1,b2xk v1a,b3RoZXI= v1," + byStandard},
		{standard, strings.ReplaceAll(idAndSecond, "Webhook", "Svix") + "Svix-Signature: v1," + byStandard},
		{stripe, "Stripe-Signature: t=1800000000,v1=" + byStripe},
		{stripe, "Stripe-Signature: t=1800000000,v1=00,v1=" + byStripe + ",v0=00"},
		{slack, "X-Slack-Request-Timestamp: 1800000000\nX-Slack-Signature: v0=" + bySlack},
	} {
		r, err := receiver(c.scheme, secret)
		require.NoError(t, err)
		verify := func(headers, body string, age time.Duration) error {
			_, err := r.verify(headerOf(headers), []byte(body), signedAt.Add(age))
			return err
		}
		for _, second := range []time.Duration{time.Second, -time.Second} {
			assert.NoError(t, verify(c.headers, body, 300*second), c)
			assert.ErrorContains(t, verify(c.headers, body, 301*second), "not within 5 minutes", c)
		}
		assert.ErrorContains(t, verify(c.headers, body+" ", 0), "is not the signature", c)
		assert.ErrorContains(t, verify("", body, 0), "is missing", c)
		for _, change := range []*strings.Replacer{
			strings.NewReplacer("1800000000", "1800000001"), strings.NewReplacer("v1", "v0", "v0", "v1"),
		} {
			assert.ErrorContains(t, verify(change.Replace(c.headers), body, 0), "is not the signature", c)
		}
	}
	for _, secret := range []string{"whsec_", "not base64!"} {
		_, err := receiver(standard, secret)
		assert.ErrorContains(t, err, "KEY is not a key of Standard Webhooks")
	}
}

func TestContentOfAWebhook(t *testing.T) {
	r, err := receiver(gitHub, "key")
	require.NoError(t, err)
	const form, push = "Content-Type: " + formType + "; charset=utf-8\n", "X-GitHub-Event: push\n"
	full := `{"a":"` + strings.Repeat("x", maxContentBytes-8) + `"}`
	for _, c := range []struct {
		headers, body, want string
		isJSON              bool
	}{
		{form + push, "payload=%7B%22a%22%3A+1e400%7D", `{"githubEvent":"push","a": 1e400}`, true},
		{form, "b=%C3%A9+%3C&a=1&a=2&c", `{"a":["1","2"],"b":"é <","c":""}`, true},
		{form, "payload=text", `{"payload":"text"}`, true},
		{form, `{"a":"b=1+1"}`, `{"a":"b=1+1"}`, false},
		{form, "so 1+1=2", "so 1+1=2", false},
		{form, "load=100%", "load=100%", false},
		{"Content-Type: text/plain", "a=1", "a=1", false},
		{"Content-Type: application/cloudevents+json\n" + push, " {\n}", " {\"githubEvent\":\"push\"\n}", true},
		{`X-GitHub-Event: a"b`, "{}", `{"githubEvent":"a\"b"}`, false},
		{"X-GitHub-Event: \xff", "{}", "{}", false},
		{push, `{"githubEvent":null}`, `{"githubEvent":null}`, false},
		{push, `[{}]`, `[{}]`, false},
		{push, `{"a":`, `{"a":`, false},
		{push, full, full, false},
	} {
		e, err := r.decode(headerOf(c.headers), []byte(c.body), nil)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(e.content))
		assert.Equal(t, c.isJSON, e.isJSON, c.want)
	}
	for body, want := range map[string]error{"a=%ff": abi.ErrInvalid, "payload=" + full + "+": abi.ErrTooLarge} {
		_, err = r.decode(headerOf(form), []byte(body), nil)
		assert.ErrorIs(t, err, want)
	}
}

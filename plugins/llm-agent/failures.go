package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Past either of these limits the plugin returns, and the host retries later without keeping an instance waiting.
const (
	maxRetriesInCall = 2
	maxDelayInCall   = 20 * time.Second
)

// outageError is a failure that may be temporary. Its delay is the API's Retry-After, or 0.
type outageError struct {
	error
	delay time.Duration
}

// waitToRetry waits and returns nil if the call should be tried again. Otherwise it returns the error for the
// delivery.
func (o *outageError) waitToRetry(failures int) error {
	switch {
	case failures <= maxRetriesInCall && o.delay <= maxDelayInCall:
		delay := cmp.Or(o.delay, time.Duration(failures)*time.Second)
		_, err := macp.Wait(macp.WaitInput{TimeoutMs: delay.Milliseconds()})
		return err
	case o.delay == 0:
		return o.error
	}
	fmt.Printf("%v; holding all mail for %v\n", o.error, o.delay)
	pausedUntil = time.Now().Add(o.delay)
	return macp.RetryAfter(o.delay)
}

func origin() string { return endpoint.Scheme + "://" + endpoint.Host }

// classifyRequestError marks the error of a request that got no response as permanent or temporary.
func classifyRequestError(err error) error {
	switch {
	case errors.Is(err, macp.ErrForbidden):
		return macp.Permanent(fmt.Errorf("the model's origin is not granted; "+
			"in macp.yaml, add to this plugin's entry: permissions: {http: [%q]}", origin()))
	case errors.Is(err, macp.ErrTooLarge), errors.Is(err, macp.ErrInvalid):
		return macp.Permanent(fmt.Errorf("calling the model: %w", err))
	case errors.Is(err, macp.ErrUnavailable):
		return &outageError{error: fmt.Errorf("calling the model: %w", err)}
	}
	return err
}

// classifyStatus turns a response with a failing status into a permanent or a temporary error.
func classifyStatus(response macp.HTTPReadResult) error {
	// Only the host knows whether it added a key. The body is left out, because it often quotes part of the key.
	if response.Status == 401 {
		return macp.Permanent(fmt.Errorf("the model's API wants a valid key (status 401); in macp.yaml, this plugin's entry needs "+
			`secrets: [{env: OPENAI_API_KEY, origin: %q, prefix: "Bearer "}], and the host needs the key in that variable`, origin()))
	}
	err := fmt.Errorf("the model's API answered with status %d: %s", response.Status, errorMessage(response.Body))
	if response.Status == 429 || response.Status >= 500 {
		return &outageError{err, parseRetryAfter(response.Headers["retry-after"])}
	}
	return macp.Permanent(err)
}

// errorMessage returns the message in an API's error response, or else the start of the body.
func errorMessage(body []byte) string {
	var failure struct{ Error struct{ Message string } }
	_ = json.Unmarshal(body, &failure)
	return truncate(cmp.Or(failure.Error.Message, string(body)), 500)
}

// parseRetryAfter reads seconds or a date, and gives 0 for anything else. The
// bounds keep a faulty server from making the plugin spin or stall.
func parseRetryAfter(header string) (delay time.Duration) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if date, err := time.Parse(time.RFC1123, header); err == nil {
		delay = time.Until(date)
	} else {
		return 0
	}
	return min(max(delay, time.Second), time.Hour)
}

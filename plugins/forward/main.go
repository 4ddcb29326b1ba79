// The forward plugin posts each message that it gets to a webhook. The URL is
// often a secret, so errors never quote it, nor a response that could repeat it.
package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

const timeout = 30 * time.Second

var (
	config struct{ URL, Format string }
	// pausedUntil holds back all messages, because Retry-After applies to the whole webhook.
	pausedUntil time.Time
)

func init() {
	macp.OnStart(start)
	macp.OnMessage(forward)
}

func start() error {
	config.Format = "json"
	pausedUntil = time.Time{}
	if err := macp.Config(&config); err != nil {
		return err
	}
	if !strings.HasPrefix(config.URL, "https://") && !strings.HasPrefix(config.URL, "http://") {
		return errors.New("config.url must start with https:// or http://")
	}
	return nil
}

func forward(_ *macp.Context, m macp.Message) error {
	if left := time.Until(pausedUntil); left > 0 {
		return macp.RetryAfter(left)
	}
	body, err := encode(m, config.Format)
	if err != nil {
		return macp.Permanent(err)
	}
	response, err := post(body, m.DeliveryID)
	if err != nil {
		return err
	}
	if response.Status >= 200 && response.Status < 300 {
		return nil
	}
	err = fmt.Errorf("the webhook answered with status %d", response.Status)
	if response.Status != 429 && response.Status < 500 {
		return macp.Permanent(err)
	}
	if delay, given := parseRetryAfter(response.Headers["retry-after"]); given {
		pausedUntil = time.Now().Add(delay)
		return macp.RetryAfter(delay)
	}
	return err
}

// post sends the body to the webhook, and returns as soon as there is a status. The host ends the request when the
// call into the plugin ends.
func post(body []byte, deliveryID string) (response macp.HTTPReadResult, err error) {
	started, err := macp.HTTPStart(macp.HTTPStartInput{
		Method:   "POST",
		URL:      config.URL,
		Body:     body,
		Redirect: "manual",
		Headers:  map[string]string{"Content-Type": "application/json", "Idempotency-Key": deliveryID},
	})
	if errors.Is(err, macp.ErrTooLarge) {
		return response, macp.Permanent(err)
	}
	if err != nil {
		return response, err
	}
	wait := macp.WaitInput{TimeoutMs: timeout.Milliseconds(), RequestIDs: []string{started.RequestID}}
	if _, err := macp.Wait(wait); err != nil {
		return response, err
	}
	response, err = macp.HTTPRead(macp.HTTPRequestInput(started))
	if err != nil {
		return response, err
	}
	if response.Status == 0 {
		return response, fmt.Errorf("the webhook did not answer in %v", timeout)
	}
	return response, nil
}

// parseRetryAfter reads seconds or a date. The bounds keep a faulty server from making the plugin spin or stall.
func parseRetryAfter(header string) (delay time.Duration, given bool) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if date, err := time.Parse(time.RFC1123, header); err == nil {
		delay = time.Until(date)
	} else {
		return 0, false
	}
	return min(max(delay, time.Second), time.Hour), true
}

func main() {}

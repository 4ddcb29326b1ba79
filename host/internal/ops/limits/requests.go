package limits

import (
	"fmt"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
)

const secondsPerDay = 24 * 60 * 60

// Day numbers the days, in UTC, by which requests are counted.
func Day(now time.Time) int64 { return now.Unix() / secondsPerDay }

// QuotaExceeded returns an error from when a request is refused for the day until the next day begins, and otherwise nil.
func (l *Limiter) QuotaExceeded(now time.Time) *ExceededError {
	resetsAt := time.Unix(l.quotaResetsAt.Load(), 0)
	if !now.Before(resetsAt) {
		return nil
	}
	return &ExceededError{Key: "httpPerDay", Amount: fmt.Sprintf("%d requests in a day", l.limits.HTTPPerDay), Wait: resetsAt.Sub(now)}
}

// Admit implements egress.Step. It counts a request against the day's quota, audits it and adds
// it to its turn's journal, in one commit, so that all of that survives a crash during the request.
func (l *Limiter) Admit(r *egress.Request) error {
	if exceeded := l.QuotaExceeded(time.Now()); exceeded != nil {
		return exceeded.Refusal()
	}
	if r.Caller.Unrepeatable {
		if err := l.waitForRate(r); err != nil {
			return err
		}
	}
	var finish func(outcome string)
	err := l.bus.Write(r.HTTP.Context(), func(t *bus.Tx) error {
		if err := t.CheckClaim(r.Caller); err != nil {
			return err
		}
		day := Day(t.Now)
		count, err := t.Usage().Requests(r.Caller.AgentID, day)
		if err != nil {
			return err
		}
		if count >= l.limits.HTTPPerDay {
			l.quotaResetsAt.Store((day + 1) * secondsPerDay)
			return l.QuotaExceeded(t.Now).Refusal()
		}
		t.Usage().PutRequests(r.Caller.AgentID, day, count+1)
		finish = l.audit.Begin(t, r.Caller, audit.Event{Kind: audit.HTTP, Op: "http_start", Subject: r.Line(), Outcome: "started"})
		if r.Caller.Record != nil {
			return r.Caller.Record(t, nil)
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.OnFinish(finish)
	return nil
}

// Send implements egress.Step. It holds a request back until it fits the rate per minute, unless Admit has done so.
func (l *Limiter) Send(r *egress.Request, next egress.Sender) (*http.Response, error) {
	if !r.Caller.Unrepeatable {
		if err := l.waitForRate(r); err != nil {
			return nil, err
		}
	}
	return next(r)
}

func (l *Limiter) waitForRate(r *egress.Request) error {
	return waitFor(r.HTTP.Context(), l.requests, func() {
		l.Record(r.Caller, "a request waits: more than %d in a minute (limits.httpPerMinute)", l.limits.HTTPPerMinute)
	})
}

package journal

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Summary describes a turn.
type Summary struct {
	ID      string `json:"id"`
	AgentID string `json:"agentId"`
	// Subject is the id of the delivery, the name of the timer or the tool, or the id of the run, according to Kind.
	Kind      string `json:"kind"`
	Subject   string `json:"subject"`
	MessageID string `json:"messageId,omitzero"`
	// CallerID is the turn that has called this turn's tool.
	CallerID     string            `json:"callerId,omitzero"`
	Conversation *abi.Conversation `json:"conversation,omitzero"`
	Status       string            `json:"status"`
	Error        string            `json:"error,omitzero"`
	StartedAt    string            `json:"startedAt"`
	UpdatedAt    string            `json:"updatedAt"`
	StepCount    int               `json:"stepCount"`
}

func summaryOf(j *store.Journal) Summary {
	s := Summary{
		ID: j.ID, AgentID: j.AgentID, Kind: j.Kind, Subject: j.Subject, MessageID: j.MessageID, CallerID: j.ParentID,
		Status: j.Status, Error: j.Error, StepCount: j.Steps,
		StartedAt: store.FormatTime(j.StartedAt), UpdatedAt: store.FormatTime(j.UpdatedAt),
	}
	if j.Conversation != "" {
		s.Conversation = new(j.Conversation.Parts())
	}
	return s
}

// Report is a turn for people to read.
type Report struct {
	Summary
	// Digest, Input and Output are those of the last attempt.
	Digest        string             `json:"digest"`
	Input         json.RawMessage    `json:"input"`
	Output        json.RawMessage    `json:"output,omitzero"`
	OpenQuestions []abi.OpenQuestion `json:"openQuestions"`
	ToolTurns     []Summary          `json:"toolTurns"`
	Steps         []StepReport       `json:"steps,omitzero"`
}

// Report returns the turn without its steps.
func (r *Recording) Report() Report {
	return Report{
		Summary: summaryOf(&r.Journal), Digest: r.Digest(), Input: r.Input, Output: r.Output,
		OpenQuestions: r.OpenQuestions, ToolTurns: r.ToolTurns,
	}
}

// StepReport is a step for people to read.
type StepReport struct {
	// Number counts from 1.
	Number int    `json:"number"`
	Op     string `json:"op"`
	// These are for an HTTP request.
	Method         string `json:"method,omitzero"`
	URL            string `json:"url,omitzero"`
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
	// IsWrite reports that a retry does not repeat the call. IsSuperseded reports that only an earlier attempt has made it.
	IsWrite      bool `json:"write,omitzero"`
	IsSuperseded bool `json:"superseded,omitzero"`

	StartedAt  string `json:"startedAt,omitzero"`
	DurationMs *int64 `json:"durationMs,omitzero"`
	// Outcome describes the result in a few words.
	Outcome string     `json:"outcome"`
	Error   *abi.Error `json:"error,omitzero"`
	Tokens  Tokens     `json:"tokens,omitzero"`

	// Request is an operation's input or a request's body, and Response is the operation's result or the response's body.
	Request  Excerpt `json:"request,omitzero"`
	Response Excerpt `json:"response,omitzero"`
	// Sent is the prompt as the host has sent it, if the host has repaired it or has added urgent messages.
	Sent Excerpt `json:"sent,omitzero"`
}

// Title names the step's call.
func (s *StepReport) Title() string { return titleOf(s.Op, s.Method, s.URL) }

func titleOf(op, method, url string) string {
	if op == opRequest {
		return method + " " + url
	}
	return op
}

// Tokens is what a model says that a call has used. Input includes CachedInput.
type Tokens struct {
	Input       int64 `json:"input"`
	CachedInput int64 `json:"cachedInput"`
	Output      int64 `json:"output"`
}

// ReportSteps visits the steps in order. Unless full is set, it shortens long texts, and gives only what a prompt has added.
func (r *Recording) ReportSteps(full bool, visit func(StepReport)) error {
	return r.expand(func(s expandedStep) error {
		report := s.report()
		report.Request = excerptOf(s.body, full)
		report.Response = excerptOf(s.response, full)
		if s.IsModelCall && s.base != nil && !full {
			report.Request = changeOf(s.base, s.body)
			report.Request.AddedTo = *s.Base + 1
		}
		if len(s.sent) > 0 {
			sent, err := decodeDelta(s.body, s.sent)
			if err != nil {
				return fmt.Errorf("step %d: %w", report.Number, err)
			}
			if full {
				report.Sent = excerptOf(sent, true)
			} else {
				report.Sent = changeOf(s.body, sent)
			}
		}
		visit(report)
		return nil
	})
}

func (s expandedStep) report() StepReport {
	report := StepReport{
		Number: s.position + 1, Op: s.Op, Method: s.Method, URL: s.URL, IdempotencyKey: s.IdempotencyKey,
		IsWrite: s.Kind != read, IsSuperseded: s.isSuperseded, Outcome: s.outcome(),
	}
	if s.StartedMs != 0 {
		report.StartedAt = store.FormatTime(time.UnixMilli(s.StartedMs))
	}
	if s.hasResult() {
		report.DurationMs = &s.result.DurationMs
		report.Error = s.result.Error
	}
	switch {
	case s.Held:
		report.Outcome = "held back, and not sent"
	case s.inDoubt():
		report.Outcome = "no result, and it may have arrived"
	case report.Outcome == "":
		report.Outcome = "no result"
	case s.result.Assumed:
		report.Outcome += ", as the operator has assumed"
	case strings.HasPrefix(report.Outcome, "answered "):
		report.Outcome = "answered" // the response has the answer
	}
	if s.IsModelCall {
		report.Tokens = Tokens(model.UsageOf(s.URL, s.response))
	}
	return report
}

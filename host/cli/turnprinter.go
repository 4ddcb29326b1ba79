package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// showTurn prints a step at a time, since a turn's prompts together can be far larger than its journal.
func showTurn(in *invocation, recording *journal.Recording) error {
	p := turnPrinter{out: in.out, full: in.flag("full") == "true"}
	report := recording.Report()
	if in.flag("json") == "true" {
		return p.printJSON(report, recording)
	}
	p.heading(report)
	isPartial := false
	err := recording.ReportSteps(p.full, func(s journal.StepReport) {
		p.step(s)
		isPartial = isPartial || s.Request.IsPartial || s.Sent.IsPartial || s.Response.IsPartial
	})
	if isPartial {
		fmt.Fprintln(in.progress, "\nSome texts are shortened; --full prints them whole.")
	}
	return err
}

// turnPrinter prints turns. It indents the later lines of a text, so that they cannot pass for its own.
type turnPrinter struct {
	out  io.Writer
	full bool
}

func (p turnPrinter) printJSON(report journal.Report, recording *journal.Recording) error {
	fmt.Fprintf(p.out, `%s,"steps":[`, strings.TrimSuffix(plain.JSON(shape.Encode(report)), "}"))
	separator := ""
	err := recording.ReportSteps(p.full, func(s journal.StepReport) {
		fmt.Fprint(p.out, separator, plain.JSON(shape.Encode(s)))
		separator = ","
	})
	if err == nil {
		fmt.Fprintln(p.out, "]}")
	}
	return err
}

type field struct{ label, text string }

// field prints nothing for an empty text.
func (p turnPrinter) field(label, text string) {
	const width = 14
	if text != "" {
		lines := strings.TrimRight(plain.Text(text), "\n")
		fmt.Fprintf(p.out, "%-*s%s\n", width, label+":", strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", width)))
	}
}

// fields prints texts that may be long.
func (p turnPrinter) fields(fields []field) {
	for _, f := range fields {
		if !p.full {
			f.text = journal.Shorten(f.text)
		}
		p.field(f.label, f.text)
	}
}

func (p turnPrinter) heading(report journal.Report) {
	p.field("Turn", report.ID)
	p.field("Agent", report.AgentID)
	if report.Conversation != nil {
		p.field("Conversation", addressArguments(admin.ConversationAddress{Conversation: *report.Conversation}))
	}
	p.field("For", describeWork(report.Summary))
	p.field("Called by", report.CallerID)
	p.field("Started", localTime(report.StartedAt))
	p.field("Status", report.Status)
	p.field("Error", report.Error)
	p.fields(inputFields(report.Input))
	for _, f := range outcomeFields(report.Output, report.MessageID) {
		if f.label != "Failed" || report.Error == "" {
			p.fields([]field{f})
		}
	}
	p.questions(report.OpenQuestions)
	for _, tool := range report.ToolTurns {
		p.field("Tool's turn", fmt.Sprintf("%s: %s of %s, %s", tool.ID, tool.Subject, tool.AgentID, tool.Status))
	}
}

func (p turnPrinter) questions(questions []abi.OpenQuestion) {
	for _, q := range questions {
		since := localTime(q.AskedAt)
		p.field("Waiting for", fmt.Sprintf("%s to answer message %s, since %s\n%s", q.AgentID, q.MessageID, since, q.Content))
	}
}

func inputFields(input json.RawMessage) []field {
	var messages abi.MessagesInput
	if json.Unmarshal(input, &messages) != nil || len(messages.Deliveries) != 1 {
		return []field{{"Input", string(input)}}
	}
	d := messages.Deliveries[0]
	return []field{{"From", d.From.AgentID}, {"Message", d.Content}}
}

// outcomeFields describes the output of any export that handles a turn. messageID is that of the turn's message, if it has one.
func outcomeFields(output json.RawMessage, messageID string) (fields []field) {
	var decoded struct {
		abi.Outcome
		abi.MessagesOutput
		Result json.RawMessage `json:"result"`
	}
	if json.Unmarshal(output, &decoded) != nil {
		return nil
	}
	outcome := decoded.Outcome
	if len(decoded.Outcomes) > 0 {
		outcome = decoded.Outcomes[0]
	}
	switch {
	case outcome.Error != nil:
		return []field{{"Failed", *outcome.Error}}
	case outcome.RetryAfterMs != nil:
		return []field{{"Retry after", (time.Duration(*outcome.RetryAfterMs) * time.Millisecond).String()}}
	case decoded.Result != nil:
		fields = append(fields, field{"Result", string(decoded.Result)})
	}
	for _, effect := range outcome.Effects {
		var draft abi.Draft
		if json.Unmarshal(effect.Input, &draft) == nil && draft.ReplyTo == messageID && messageID != "" {
			fields = append(fields, field{"Reply", draft.Content})
		} else {
			fields = append(fields, field{"Effect", effect.Op + " " + string(effect.Input)})
		}
	}
	if fields == nil {
		return []field{{"Outcome", "handled, with no reply"}}
	}
	return fields
}

func (p turnPrinter) step(s journal.StepReport) {
	facts := []string{s.Outcome}
	if s.DurationMs != nil {
		facts = append(facts, (time.Duration(*s.DurationMs) * time.Millisecond).String())
	}
	if s.Tokens != (journal.Tokens{}) {
		facts = append(facts, fmt.Sprintf("%d tokens in (%d cached) and %d out", s.Tokens.Input, s.Tokens.CachedInput, s.Tokens.Output))
	}
	title := s.Title()
	if s.IsWrite {
		title += " (a write)"
	}
	if s.IsSuperseded {
		title += " (only in an earlier attempt)"
	}
	fmt.Fprintf(p.out, "\n%d. %s → %s\n", s.Number, plain.Line(title), plain.Line(strings.Join(facts, ", ")))
	p.field("   Key", s.IdempotencyKey)
	if s.Request.AddedTo > 0 {
		p.field("   Request", fmt.Sprintf("%d bytes, as in step %d but for:\n%s", s.Request.Bytes, s.Request.AddedTo, s.Request.Text))
	} else {
		p.field("   Request", describeExcerpt(s.Request))
	}
	if s.Sent.IsPartial {
		p.field("   Host sent", fmt.Sprintf("%d bytes, as the request but for:\n%s", s.Sent.Bytes, s.Sent.Text))
	} else {
		p.field("   Host sent", describeExcerpt(s.Sent))
	}
	p.field("   Response", describeExcerpt(s.Response))
	if s.Error != nil && s.Error.Message != s.Outcome {
		p.field("   Error", s.Error.Message)
	}
}

func describeExcerpt(e journal.Excerpt) string {
	if e.Text != "" || e.Bytes == 0 {
		return e.Text
	}
	return fmt.Sprintf("%d bytes that are not text\n%s", e.Bytes, base64.StdEncoding.EncodeToString(e.Data))
}

package modes

import (
	"slices"
	"time"
)

// task is the mode in which the initiator requests one task, and an assignee accepts it and reports on it.
type task struct {
	Request        *taskRequest `json:"task,omitzero"`
	ActiveAssignee string       `json:"active_assignee,omitzero"`
	// Rejections lists those who have rejected the task.
	Rejections []string `json:"rejections"`
	// Report is the type of the final report, TaskComplete or TaskFail. It is empty until that report arrives.
	Report    string `json:"report,omitzero"`
	hasOutput bool
}

type (
	taskRequest struct {
		TaskID            string `json:"task_id" check:"required,nonblank,max=1024"`
		Title             string `json:"title"`
		Instructions      string `json:"instructions"`
		RequestedAssignee string `json:"requested_assignee"`
		DeadlineUnixMs    int64  `json:"deadline_unix_ms"`
	}
	// assigneePayload has the fields of all the messages that an assignee sends.
	assigneePayload struct {
		TaskID    string  `json:"task_id"`
		Assignee  string  `json:"assignee"`
		Reason    string  `json:"reason"`
		Status    string  `json:"status"`
		Progress  float64 `json:"progress"`
		Message   string  `json:"message"`
		Output    string  `json:"output"`
		Summary   string  `json:"summary"`
		ErrorCode string  `json:"error_code"`
		Retryable bool    `json:"retryable"`
	}
)

func newTask() mode { return new(task) }

func (t *task) handlers() map[string]messageHandler {
	report := handle(t.report).sentBy(t.onlyAssignee)
	return map[string]messageHandler{
		"TaskRequest":  handle(t.request).sentBy(onlyInitiator),
		"TaskAccept":   handle(t.accept).sentBy(t.onlyCandidates),
		"TaskReject":   handle(t.reject).sentBy(t.onlyCandidates),
		"TaskUpdate":   report,
		"TaskComplete": report,
		"TaskFail":     report,
	}
}

// onlyCandidates admits the requested assignee or, if the request names none, any participant but the initiator.
func (t *task) onlyCandidates(params *Parameters, m Message) error {
	switch {
	case t.Request == nil:
		// The handler refuses the message, since there is no task.
	case t.Request.RequestedAssignee == "" && m.Sender == params.Initiator:
		return forbidden("the initiator may not answer its own request")
	case t.Request.RequestedAssignee != "" && m.Sender != t.Request.RequestedAssignee:
		return forbidden("the task was requested of %q", t.Request.RequestedAssignee)
	}
	return onlyParticipants(params, m)
}

func (t *task) onlyAssignee(_ *Parameters, m Message) error {
	if t.ActiveAssignee == "" || m.Sender != t.ActiveAssignee || t.Report != "" {
		return forbidden("only the active assignee may send a %s, and only until it has reported", m.Type)
	}
	return nil
}

func (t *task) request(params *Parameters, _ Message, p *taskRequest) error {
	switch {
	case t.Request != nil:
		return invalid("the session already has its task, %q", t.Request.TaskID)
	case p.RequestedAssignee != "" && !slices.Contains(params.Participants, p.RequestedAssignee):
		return invalid("requested_assignee must be empty or a participant")
	}
	t.Request = p
	return nil
}

// checkPayload requires the payload to name the session's task, and no assignee other than the sender.
func (t *task) checkPayload(m Message, p *assigneePayload) error {
	if t.Request == nil || p.TaskID != t.Request.TaskID {
		return invalid("there is no task %.80q", p.TaskID)
	}
	return checkNamesSender("assignee", p.Assignee, m)
}

func (t *task) accept(params *Parameters, m Message, p *assigneePayload) error {
	if err := t.checkPayload(m, p); err != nil {
		return err
	}
	switch {
	case t.ActiveAssignee != "":
		return invalid("%q has already accepted the task", t.ActiveAssignee)
	case len(t.Rejections) > 0 && !params.Rules.Assignment.AllowReassignmentOnReject:
		return denied("the task was rejected, and may not be reassigned")
	}
	t.ActiveAssignee = m.Sender
	return nil
}

func (t *task) reject(params *Parameters, m Message, p *assigneePayload) error {
	if err := t.checkPayload(m, p); err != nil {
		return err
	}
	switch {
	case t.Report != "" || (t.ActiveAssignee != "" && t.ActiveAssignee != m.Sender):
		return invalid("%q has already accepted the task", t.ActiveAssignee)
	case slices.Contains(t.Rejections, m.Sender):
		return invalid("%q has already rejected the task", m.Sender)
	case t.ActiveAssignee != "" && !params.Rules.Assignment.AllowReassignmentOnReject:
		return denied("the task was accepted, and may not be reassigned")
	}
	t.ActiveAssignee = ""
	t.Rejections = append(t.Rejections, m.Sender)
	return nil
}

// report handles TaskUpdate, TaskComplete and TaskFail.
func (t *task) report(_ *Parameters, m Message, p *assigneePayload) error {
	if err := t.checkPayload(m, p); err != nil {
		return err
	}
	if m.Type != "TaskUpdate" {
		t.Report = m.Type
		t.hasOutput = m.Type == "TaskComplete" && p.Output != ""
	}
	return nil
}

func (t *task) commit(params *Parameters, _ bool, _ time.Time) error {
	switch {
	case t.Report == "":
		return invalid("a Commitment needs a TaskComplete or a TaskFail")
	case params.Rules.Completion.RequireOutput && !t.hasOutput:
		return denied("there is no TaskComplete with output")
	}
	return nil
}

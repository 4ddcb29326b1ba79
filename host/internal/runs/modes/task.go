package modes

import (
	"cmp"
	"slices"
	"time"
)

type task struct {
	Request        *taskRequest `json:"task,omitzero"`
	ActiveAssignee string       `json:"active_assignee,omitzero"`
	// Rejections lists senders.
	Rejections []string `json:"rejections"`
	// Report is TaskComplete or TaskFail.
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
	// taskNews has the fields of all that an assignee sends.
	taskNews struct {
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

func (k *task) rules() map[string]rule {
	report := on(k.report).sentBy(k.assignee)
	return map[string]rule{
		"TaskRequest": on(k.request).sentBy(initiator),
		"TaskAccept":  on(k.accept).sentBy(k.candidate), "TaskReject": on(k.reject).sentBy(k.candidate),
		"TaskUpdate": report, "TaskComplete": report, "TaskFail": report,
	}
}

func (k *task) candidate(t *Parameters, m Message) error {
	switch {
	case k.Request == nil:
	case k.Request.RequestedAssignee == "" && m.Sender == t.Initiator:
		return forbidden("the initiator may not answer its own request")
	case k.Request.RequestedAssignee != "" && m.Sender != k.Request.RequestedAssignee:
		return forbidden("the task was requested of %q", k.Request.RequestedAssignee)
	}
	return participant(t, m)
}

func (k *task) assignee(_ *Parameters, m Message) error {
	if k.ActiveAssignee == "" || m.Sender != k.ActiveAssignee || k.Report != "" {
		return forbidden("only the active assignee may send a %s, and only until it has reported", m.Type)
	}
	return nil
}

func (k *task) request(t *Parameters, _ Message, p *taskRequest) error {
	switch {
	case k.Request != nil:
		return invalid("the session already has its task, %q", k.Request.TaskID)
	case p.RequestedAssignee != "" && !slices.Contains(t.Participants, p.RequestedAssignee):
		return invalid("requested_assignee must be empty or a participant")
	}
	k.Request = p
	return nil
}

func (k *task) concerns(m Message, p *taskNews) error {
	if k.Request == nil || p.TaskID != k.Request.TaskID {
		return invalid("there is no task %.80q", p.TaskID)
	}
	return ownName("assignee", p.Assignee, m)
}

func (k *task) accept(t *Parameters, m Message, p *taskNews) error {
	switch err := k.concerns(m, p); {
	case err != nil:
		return err
	case k.ActiveAssignee != "":
		return invalid("%q has already accepted the task", k.ActiveAssignee)
	case len(k.Rejections) > 0 && !t.Rules.Assignment.AllowReassignmentOnReject:
		return denied("the task was rejected, and may not be reassigned")
	}
	k.ActiveAssignee = m.Sender
	return nil
}

func (k *task) reject(t *Parameters, m Message, p *taskNews) error {
	switch err := k.concerns(m, p); {
	case err != nil:
		return err
	case k.Report != "" || cmp.Or(k.ActiveAssignee, m.Sender) != m.Sender:
		return invalid("%q has already accepted the task", k.ActiveAssignee)
	case slices.Contains(k.Rejections, m.Sender):
		return invalid("%q has already rejected the task", m.Sender)
	case k.ActiveAssignee != "" && !t.Rules.Assignment.AllowReassignmentOnReject:
		return denied("the task was accepted, and may not be reassigned")
	}
	k.ActiveAssignee, k.Rejections = "", append(k.Rejections, m.Sender)
	return nil
}

func (k *task) report(_ *Parameters, m Message, p *taskNews) error {
	err := k.concerns(m, p)
	if err == nil && m.Type != "TaskUpdate" {
		k.Report, k.hasOutput = m.Type, m.Type == "TaskComplete" && p.Output != ""
	}
	return err
}

func (k *task) commit(t *Parameters, _ bool, _ time.Time) error {
	switch {
	case k.Report == "":
		return invalid("a Commitment needs a TaskComplete or a TaskFail")
	case t.Rules.Completion.RequireOutput && !k.hasOutput:
		return denied("there is no TaskComplete with output")
	}
	return nil
}

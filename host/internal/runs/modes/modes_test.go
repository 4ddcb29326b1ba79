package modes

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/shape"
)

var start = time.UnixMilli(1_000_000)

// play runs a script in a session of boss, a, b and c. Each line is
//
//	SENDER TYPE key=value… [! CODE]     a message, and how it is refused
//	? TEXT                              what the mode's state holds
//	+DURATION                           time passes
//
// A refusal must leave the state as it was. A Commitment has its other fields filled in.
func play(t *testing.T, params Parameters, rules, script string) *Machine {
	t.Helper()
	var err error
	params.Rules, err = ReadRules([]byte(rules))
	require.NoError(t, err)
	if params.Participants == nil {
		params.Participants = []string{"boss", "a", "b", "c"}
	}
	params.Initiator = "boss"
	params.ModeVersion = "1"
	params.ConfigurationVersion = "cfg"
	params.Deadline = start.Add(time.Hour)
	s, err := New(params)
	require.NoError(t, err)
	now := start
	for line := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == '\n' || r == ';' }) {
		message, want, _ := strings.Cut(strings.TrimSpace(line), " ! ")
		words := strings.Fields(message)
		switch {
		case len(words) == 0:
		case words[0] == "?":
			require.Contains(t, string(s.ModeState())+string(s.Resolution()), words[1], line)
		case words[0][0] == '+':
			d, err := time.ParseDuration(words[0])
			require.NoError(t, err)
			now = now.Add(d)
		default:
			before := string(s.ModeState()) + s.State()
			sender, kickoff := strings.CutSuffix(words[0], "*")
			err := s.Apply(Message{Sender: sender, Type: words[1], Payload: payloadOf(words[1], words[2:]), At: now, Kickoff: kickoff})
			var refusal Refusal
			if found, ok := errors.AsType[*Refusal](err); ok {
				refusal = *found
			}
			require.Equal(t, codes[want], refusal.Code, "%s: %v", line, err)
			if err != nil {
				require.Equal(t, before, string(s.ModeState())+s.State(), line)
			}
		}
	}
	return s
}

var codes = map[string]string{"invalid": InvalidEnvelope, "forbidden": Forbidden, "denied": PolicyDenied, "closed": SessionNotOpen}

func payloadOf(messageType string, pairs []string) Payload {
	fields := map[string]any{"proposal_id": "p", "task_id": "t", "handoff_id": "h", "request_id": "r", "option": "o"}
	if messageType == TypeCommitment {
		fields = map[string]any{
			"commitment_id": "c", "action": "go", "authority_scope": "s", "reason": "r",
			"mode_version": "1", "configuration_version": "cfg",
		}
	}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		fields[key] = value
		if json.Valid([]byte(value)) {
			fields[key] = json.RawMessage(value)
		}
	}
	return ReadPayload(messageType, shape.Encode(fields))
}

type scriptCase struct{ name, rules, script string }

func playAll(t *testing.T, mode string, cases []scriptCase) {
	for _, s := range cases {
		t.Run(s.name, func(t *testing.T) { play(t, Parameters{Mode: mode}, s.rules, s.script) })
	}
}

func TestNewRefusesParametersThatCannotWork(t *testing.T) {
	for code, all := range map[string][]Parameters{
		InvalidEnvelope: {
			{Mode: Decision}, {Mode: Decision, Participants: []string{"a", "a"}}, {Mode: Decision, Participants: []string{"a", ""}},
			{Mode: Task, Initiator: "a", Participants: []string{"a"}}, {Mode: Handoff, Initiator: "x", Participants: []string{"a", "b"}},
		},
		ModeNotSupported: {{Mode: "macp.mode.multi_round.v1", Participants: []string{"a"}}},
	} {
		for _, params := range all {
			_, err := New(params)
			refusal, _ := errors.AsType[*Refusal](err)
			require.NotNil(t, refusal, params)
			assert.Equal(t, code, refusal.Code, params)
		}
	}
}

func TestEverySession(t *testing.T) {
	playAll(t, Decision, []scriptCase{
		{"checks come in order", `{"evaluation":{"required_before_voting":true}}`, `a Proposal
			x Vote vote=7 ! forbidden; a Commitment action=7 ! forbidden; boss Commitment action=7 ! invalid
			boss Commitment ! denied
			+1h; a Signal; +1ms; x Vote vote=7 ! closed`},
		{"a Commitment closes it", "", `a Proposal; boss Commitment; a Signal ! closed; boss Commitment ! closed
			? "phase":"Committed"`},
		{"an unknown type", "", `a Accept ! invalid; x Accept ! forbidden`},
		{"a signal changes nothing", "", `a Signal signal_type=x data=hello; a Progress; x Signal ! forbidden
			a Signal confidence=high ! invalid; ? "phase":"Proposal"`},
		{"a Commitment's fields", "", `a Proposal
			boss Commitment commitment_id="" ! invalid; boss Commitment action="\t" ! invalid
			boss Commitment authority_scope=null ! invalid; boss Commitment reason="" ! invalid
			boss Commitment mode_version="2" ! invalid; boss Commitment configuration_version="" ! invalid
			boss Commitment policy_version=other ! invalid
			boss Commitment supersedes={"session_id":"s"} ! invalid
			boss Commitment supersedes={"commitment_hash":"h"} ! invalid
			boss Commitment policy_version=policy.default supersedes={"sessionId":"s","commitmentHash":"h"}
			? "commitment_hash":"h"`},
		{"any participant", `{"commitment":{"authority":"any_participant"}}`,
			`a Proposal; x Commitment ! forbidden; b Commitment`},
		{"a designated role", `{"commitment":{"authority":"designated_role","designated_roles":["c"]}}`,
			`a Proposal; boss Commitment ! forbidden; c Commitment`},
	})
}

func TestOutcomeFollowsTheAction(t *testing.T) {
	for action, positive := range map[string]bool{
		"x.rejected": false, "x.failed": false, "x.declined": false,
		"x.selected": true, "x.accepted": true, "x.completed": true, "x.approved": true,
	} {
		play(t, Parameters{Mode: Decision}, "", fmt.Sprintf(`a Proposal
			boss Commitment action=%s outcome_positive=%t ! invalid
			boss Commitment action=%[1]s; ? "outcome_positive":%[3]t`, action, !positive, positive))
	}
	for action, positive := range map[string]bool{"approve": true, "step_up": true, "decline": false, "reject": false, "deny": false} {
		play(t, Parameters{Mode: Decision}, "", fmt.Sprintf(`a Proposal; boss Commitment action=%s
			? "outcome_positive":%t`, action, positive))
		play(t, Parameters{Mode: Decision}, "", fmt.Sprintf(`a Proposal; boss Commitment action=%s outcome_positive=%t
			? "outcome_positive":%[2]t`, action, !positive))
	}
}

func TestDecision(t *testing.T) {
	playAll(t, Decision, []scriptCase{
		{"phases", "", `boss Commitment ! invalid; a Evaluation recommendation=APPROVE ! invalid
			a Vote vote=APPROVE ! invalid
			a Proposal; ? "phase":"Evaluation"; b Proposal proposal_id=q; a Vote vote=APPROVE; ? "phase":"Voting"
			b Proposal proposal_id=z ! invalid; b Evaluation recommendation=APPROVE ! invalid; b Objection ! invalid`},
		{"proposals", "", `a Proposal proposal_id="" ! invalid; a Proposal option="\u0020" ! invalid
			a Proposal sender=boss; ? "sender":"a"; b Proposal ! invalid`},
		{"evaluations", "", `a Proposal; b Evaluation recommendation=MAYBE ! invalid
			b Evaluation recommendation=BLOCK confidence=1.1 ! invalid
			b Evaluation recommendation=BLOCK confidence=-0.1 ! invalid
			b Evaluation recommendation=BLOCK proposal_id=q ! invalid
			b Evaluation recommendation=review confidence=1; b Evaluation recommendation=Reject
			? "recommendation":"REVIEW"; ? "recommendation":"REJECT"`},
		{"objections", "", `a Proposal; b Objection severity=grave ! invalid; b Objection proposal_id=q ! invalid
			b Objection; ? "severity":"medium"; b Objection severity=HIGH; ? "severity":"high"`},
		{"one vote for each sender and proposal", "",
			`a Proposal; a Proposal proposal_id=q; b Vote vote=yes ! invalid; b Vote vote=approve; ? "vote":"APPROVE"
			b Vote vote=REJECT ! invalid; b Vote proposal_id=q vote=ABSTAIN; c Vote vote=REJECT`},
		{"votes do not matter with no policy", "", `a Proposal; a Vote vote=REJECT; boss Commitment`},
	})
	t.Run("an unlisted initiator proposes only by kickoff", func(t *testing.T) {
		play(t, Parameters{Mode: Decision, Participants: []string{"a"}}, "", `boss Proposal ! forbidden
			x* Proposal ! forbidden; boss* Proposal; boss Vote vote=APPROVE ! forbidden; boss Commitment`)
	})
}

func TestDecisionPolicies(t *testing.T) {
	const no = "boss Commitment outcome_positive=false"
	veto := func(more string) string {
		return `{"objection_handling":{"critical_severity_vetoes":true` + more + `}}`
	}
	quorum := func(q string) string {
		return `{"commitment":{"require_vote_quorum":true},"voting":{"quorum":` + q + `}}`
	}
	const threeVoters = `a Proposal; a Proposal proposal_id=q; a Vote vote=APPROVE; a Vote proposal_id=q vote=APPROVE
			b Vote vote=REJECT
		boss Commitment ! denied; c Vote vote=ABSTAIN; boss Commitment`
	playAll(t, Decision, []scriptCase{
		{"evaluation", `{"evaluation":{"required_before_voting":true,"minimum_confidence":0.8}}`,
			`a Proposal; a Evaluation recommendation=REVIEW confidence=1
			a Evaluation recommendation=APPROVE confidence=0.79; boss Commitment ! denied
			b Evaluation recommendation=BLOCK confidence=0.8; boss Commitment`},
		{"no veto by default", "", `a Proposal; a Objection severity=critical; boss Commitment`},
		{"only critical vetoes", veto(""), `a Proposal; a Objection severity=high; a Evaluation recommendation=BLOCK
			boss Commitment`},
		{"under the veto's threshold", veto(`,"veto_threshold":2`),
			`a Proposal; a Objection severity=critical; boss Commitment`},
		{"deny", veto(""), `a Proposal; a Objection severity=critical; boss Commitment ! denied;` + no + " ! denied"},
		{"hold", veto(`,"critical_objection_action":"hold"`),
			`a Proposal; a Objection severity=critical; boss Commitment ! denied;` + no + " ! denied"},
		{"finalize_decline", veto(`,"critical_objection_action":"finalize_decline"`),
			`a Proposal; a Objection severity=critical; boss Commitment ! denied;` + no},
		{"a quorum by count", quorum(`{"value":3}`), threeVoters},
		{"a quorum by fraction", quorum(`{"type":"percentage","value":0.75}`), threeVoters},
		{"a quorum by percent", quorum(`{"type":"percentage","value":51}`), threeVoters},
		{"a quorum that is not required", `{"voting":{"quorum":{"value":3}}}`, `a Proposal; boss Commitment`},
		{"no votes allow a positive outcome", `{"voting":{"algorithm":"unanimous"}}`,
			`a Proposal; a Vote vote=ABSTAIN;` + no + ` ! denied; boss Commitment`},
		{"unless a quorum is required", `{"voting":{"algorithm":"majority"},"commitment":{"require_vote_quorum":true}}`,
			`a Proposal; boss Commitment ! denied`},
		{"a decline over approval", `{"voting":{"algorithm":"majority"},"commitment":{"allow_decline_over_approval":true}}`,
			`a Proposal; a Vote vote=APPROVE; b Vote vote=APPROVE;` + no + ` ! denied; c Vote vote=REJECT;` + no},
		{"votes are pooled", `{"voting":{"algorithm":"plurality"}}`,
			`a Proposal; a Proposal proposal_id=q; a Vote vote=APPROVE; b Vote proposal_id=q vote=REJECT
			boss Commitment ! denied`},
	})
	// The votes are those of boss, a, b and c.
	for _, c := range []struct {
		voting, votes string
		passes        bool
	}{
		{`"majority"`, "AR--", false},
		{`"majority"`, "AAR.", true},
		{`"majority","threshold":0.7`, "AAR-", false},
		{`"majority","threshold":0.75`, "AAAR", true},
		{`"majority","threshold":0.1`, "AR--", false},
		{`"supermajority"`, "AAR-", true},
		{`"supermajority","threshold":0.5`, "AARR", false},
		{`"supermajority","threshold":0.8`, "AAAR", false},
		{`"unanimous"`, "AAAA", true},
		{`"unanimous"`, "AAA-", false},
		{`"unanimous"`, "AAA.", false},
		{`"unanimous"`, "AAAR", false},
		{`"weighted","weights":{"boss":3}`, "ARRR", true},
		{`"weighted","weights":{"boss":2.9}`, "ARRR", false},
		{`"weighted","weights":{"boss":0,"a":0}`, "AR--", false},
		{`"weighted","threshold":0.8,"weights":{"boss":3}`, "AR--", false},
		{`"plurality"`, "AAR-", true},
		{`"plurality"`, "AARR", false},
	} {
		script := "a Proposal;"
		for i, voter := range []string{"boss", "a", "b", "c"} {
			if vote := map[byte]string{'A': approve, 'R': reject, '.': abstain}[c.votes[i]]; vote != "" {
				script += voter + " Vote vote=" + vote + ";"
			}
		}
		switch {
		case c.passes:
			script += no + " ! denied; boss Commitment"
		case strings.Contains(c.votes, "R"):
			script += "boss Commitment ! denied;" + no
		default:
			script += "boss Commitment ! denied;" + no + " ! denied"
		}
		playAll(t, Decision, []scriptCase{{c.voting + c.votes, `{"voting":{"algorithm":` + c.voting + `}}`, script}})
	}
}

func TestProposal(t *testing.T) {
	const counter = "CounterProposal supersedes_proposal_id=p proposal_id="
	playAll(t, Proposal, []scriptCase{
		{"all accept the same, the author too", "", `a Proposal; a Proposal ! invalid; b ` + counter + `q
			b ` + counter + `q ! invalid; a Accept proposal_id=z ! invalid
			boss Accept; b Accept; c Accept proposal_id=q; boss Commitment ! invalid; c Accept; ? "phase":"Negotiating"
			a Accept; ? "phase":"Converged"
			c Accept proposal_id=q; ? "phase":"Negotiating"; c Accept; boss Commitment; ? "phase":"Committed"`},
		{"a counter needs what it supersedes", "", `a ` + counter + `q ! invalid`},
		{"a terminal Reject", "", `a Proposal; b Reject; boss Commitment ! invalid; b Reject terminal=true
			? "phase":"TerminalRejected"; boss Commitment action=x.rejected`},
		{"a withdrawal", "", `a Proposal; b Accept; c Reject terminal=true; b Withdraw ! forbidden
			a Withdraw proposal_id=z ! invalid; a Withdraw
			? "disposition":"Withdrawn"; ? "accepts":{}; ? "phase":"Negotiating"; a Withdraw ! invalid
			b Accept ! invalid; b Reject ! invalid`},
		{"counterparty", `{"acceptance":{"criterion":"counterparty"}}`,
			`a Proposal; a Accept; b Accept; boss Accept; boss Commitment ! invalid
			a Proposal proposal_id=q; a Accept proposal_id=q; c Accept; ? "phase":"Converged"`},
		{"initiator", `{"acceptance":{"criterion":"initiator"}}`,
			`a Proposal; a Accept; b Accept; c Accept; boss Commitment ! invalid; a Proposal proposal_id=q
			boss Accept proposal_id=q; boss Commitment`},
		{"max_rounds", `{"counter_proposal":{"max_rounds":1}}`,
			`a Proposal; b ` + counter + `p ! invalid; b ` + counter + `q; a ` + counter + `z ! invalid
			a Proposal proposal_id=z`},
		{"terminal_on_any_reject", `{"rejection":{"terminal_on_any_reject":true}}`,
			`a Proposal; b Reject; ? "phase":"TerminalRejected"`},
	})
}

func TestTask(t *testing.T) {
	playAll(t, Task, []scriptCase{
		{"the request", "", `a TaskAccept ! invalid; a TaskRequest ! forbidden; boss TaskRequest task_id="" ! invalid
			boss TaskRequest requested_assignee=x ! invalid
			boss TaskRequest deadline_unix_ms=1; boss TaskRequest task_id=u ! invalid; +1m; a TaskAccept`},
		{"a requested assignee", "", `boss TaskRequest requested_assignee=a; b TaskAccept ! forbidden
			b TaskReject ! forbidden
			a TaskAccept task_id=u ! invalid; a TaskAccept assignee=b ! invalid; a TaskAccept assignee=a`},
		{"the first Accept bars others", "", `boss TaskRequest; boss TaskAccept ! forbidden; x TaskAccept ! forbidden
			a TaskUpdate ! forbidden; a TaskAccept; ? "active_assignee":"a"
			b TaskAccept ! invalid; a TaskAccept ! invalid; b TaskReject ! invalid; b TaskUpdate ! forbidden
			b TaskComplete ! forbidden; b TaskFail ! forbidden`},
		{"the report", "", `boss TaskRequest; a TaskAccept; a TaskUpdate progress=half ! invalid
			a TaskUpdate progress=0.5; boss Commitment ! invalid
			a TaskFail assignee=b ! invalid; a TaskFail; a TaskUpdate ! forbidden; a TaskComplete ! forbidden
			a TaskReject ! invalid; boss Commitment action=task.failed`},
		{"no Accept after a Reject", "", `boss TaskRequest; a TaskReject; a TaskReject ! invalid; b TaskReject
			c TaskAccept ! denied`},
		{"no Reject after an Accept", "", `boss TaskRequest; a TaskAccept; a TaskReject ! denied`},
		{"reassignment", `{"assignment":{"allow_reassignment_on_reject":true}}`,
			`boss TaskRequest; a TaskReject; b TaskAccept; b TaskReject; b TaskUpdate ! forbidden; c TaskAccept
			c TaskComplete; boss Commitment`},
		{"no output", `{"completion":{"require_output":true}}`,
			`boss TaskRequest; a TaskAccept; a TaskComplete output=[]; boss Commitment ! denied`},
		{"a failure does not count as output", `{"completion":{"require_output":true}}`,
			`boss TaskRequest; a TaskAccept; a TaskFail output=x; boss Commitment ! denied`},
		{"output", `{"completion":{"require_output":true}}`,
			`boss TaskRequest; a TaskAccept; a TaskComplete output=[0]; boss Commitment`},
	})
}

func TestHandoff(t *testing.T) {
	const offer = "boss HandoffOffer target_participant="
	playAll(t, Handoff, []scriptCase{
		{"the offer", "", `boss Commitment ! invalid
			a HandoffOffer target_participant=b ! forbidden;` + offer + `boss ! invalid;` + offer + `x ! invalid;` + offer + `a
			` + offer + `b handoff_id=i ! invalid; +59m; boss Commitment ! invalid`},
		{"the answer", "", `a HandoffAccept ! invalid;` + offer + `a; b HandoffAccept handoff_id=i ! invalid
			b HandoffAccept ! forbidden; a HandoffAccept accepted_by=b ! invalid
			a HandoffDecline declined_by=b ! invalid; a HandoffAccept; ? "disposition":"Accepted"
			a HandoffDecline ! invalid;` + offer + `b handoff_id=i ! invalid; boss Commitment`},
		{"another after a decline", "", offer + `a; a HandoffDecline
			? "disposition":"Declined";` + offer + `b ! invalid;` + offer + `b handoff_id=i; boss Commitment`},
		{"context", "", `boss HandoffContext ! invalid;` + offer + `a; a HandoffContext ! forbidden; a HandoffAccept
			boss HandoffContext context=notes`},
		{"an implicit accept", `{"acceptance":{"implicit_accept_timeout_ms":1000}}`,
			`+1m;` + offer + `a; +999ms; boss Commitment ! invalid; +1ms
			boss Commitment reason="" ! invalid; ? "disposition":"Offered"; boss Commitment; ? "disposition":"Accepted"`},
	})
}

func TestQuorum(t *testing.T) {
	const ask = "boss ApprovalRequest required_approvals="
	three := ask + `1; a Approve; b Approve; boss Commitment ! invalid; c Approve; boss Commitment`
	playAll(t, Quorum, []scriptCase{
		{"the request", "", `a Approve ! invalid; boss Commitment ! invalid
			a ApprovalRequest required_approvals=1 ! forbidden
			` + ask + `0 ! invalid;` + ask + `5 ! invalid;` + ask + `1.5 ! invalid;` + ask + `4;` + ask + `1 request_id=s ! invalid`},
		{"ballots", "", ask + `2; a Approve request_id=s ! invalid; a Abstain; a Approve ! invalid; b Approve
			boss Commitment ! invalid; boss Approve; boss Commitment`},
		{"out of reach", "", ask + `3; a Reject; boss Commitment action=x.rejected ! invalid; b Abstain
			boss Commitment ! invalid; boss Commitment action=x.rejected`},
		{"n_of_m", `{"threshold":{"value":3}}`, three},
		{"a percentage is rounded up", `{"threshold":{"type":"percentage","value":51}}`, three},
		{"weighted is a count", `{"threshold":{"type":"weighted","value":3}}`, three},
		{"abstention adds nothing", `{"abstention":{"counts_toward_quorum":true,"interpretation":"implicit_approve"}}`,
			ask + `1; a Abstain; boss Commitment ! invalid`},
	})
	play(t, Parameters{Mode: Quorum, Participants: []string{"a"}}, "", ask+`1; boss Approve ! forbidden; a Approve
			boss Commitment`)
	assert.Equal(t, 7, requiredCount(percentage, 0.07, 100))
}

func TestMultiRound(t *testing.T) {
	playAll(t, MultiRound, []scriptCase{
		{"each change is a round", "", `a Contribute value=x; a Contribute value=x; ? "round":1; a Contribute value=y
			? "round":2; a Contribute value=7 ! invalid; x Contribute ! forbidden`},
		{"a silent initiator", "", `a Contribute value=x; b Contribute value=x; boss Commitment ! invalid
			c Contribute value=x; a Contribute value=y ! invalid; boss Commitment`},
		{"an initiator that has spoken", "", `boss Contribute value=y; a Contribute value=x; b Contribute value=x
			c Contribute value=x; boss Commitment ! invalid; boss Contribute value=x; boss Commitment`},
	})
	play(t, Parameters{Mode: MultiRound, Participants: []string{"boss"}}, "", `boss Commitment ! invalid
			boss Contribute value=x; boss Commitment`)
}

func TestPolicyDefinitions(t *testing.T) {
	for text, want := range map[string]string{
		`"mode":"*","schema_version":3`:        "schema_version must be at most 2",
		`"mode":"decision","schema_version":1`: "mode must be * or a mode",
	} {
		_, _, err := ReadPolicy([]byte(`{"policy_id":"p",` + text + `}`))
		assert.ErrorContains(t, err, want)
	}
	for rules, want := range map[string]string{
		`{"votting":{}}`:                                  `the nearest is "voting"`,
		`{"voting":{"algorithm":"borda"}}`:                "voting.algorithm must be one of",
		`{"voting":{"algorithm":"weighted"}}`:             "voting.weights is required",
		`{"voting":{"weights":{"a":-1}}}`:                 "voting.weights.a",
		`{"voting":{"threshold":60}}`:                     "voting.threshold must be at most 1",
		`{"threshold":{"type":"percentage","value":101}}`: "at most 100",
		`{"commitment":{"authority":"designated_role"}}`:  "designated_roles must not be empty",
		`{"objection_handling":{"veto_threshold":0}}`:     "veto_threshold must be at least 1",
		`[]`: "must be an object",
	} {
		_, _, err := ReadPolicy([]byte(`{"policy_id":"p","mode":"*","schema_version":1,"rules":` + rules + `}`))
		refusal, _ := errors.AsType[*Refusal](err)
		require.ErrorContains(t, err, want)
		assert.Equal(t, InvalidPolicyDefinition, refusal.Code)
	}
}

func TestPayloadHasOneFormForRulesAndEvents(t *testing.T) {
	for text, want := range map[string]string{
		`{"proposal_id":"p","supportingData":[104,105]}`: `{"proposalId":"p","supportingData":"aGk="}`,
		`{"supporting_data":"aGk="}`:                     `{"supportingData":"YUdrPQ=="}`,
		`{"details":{"a":1},"rationale":null}`:           `{"details":"eyJhIjoxfQ=="}`,
		`{"X-Trace":{"inner_key":1},"URL":2}`:            `{"X-Trace":{"inner_key":1},"URL":2}`,
		`{"proposal_id":"p","proposalId":"p"}`:           `{"proposalId":"p"}`,
	} {
		p := ReadPayload("Proposal", []byte(text))
		require.NoError(t, p.err, text)
		assert.JSONEq(t, want, string(p.camelCase(func(string) bool { return true })))
	}
	var many string
	for i := range maxKeys {
		many += fmt.Sprintf(`"k%d":0,`, i)
	}
	for _, text := range []string{
		`{"proposal_id":"p","proposalId":"q"}`, `[]`, `"text"`, `{"details":[256]}`, `{"details":true}`, `{` + many + `"last":1}`,
	} {
		assert.Error(t, ReadPayload("Proposal", []byte(text)).decode(new(struct{})), text)
	}
}

func TestEventsShowOnlyFieldsThatWereChecked(t *testing.T) {
	s := play(t, Parameters{Mode: Decision}, "", "")
	const extras = `"recommendation":"APPROVE","Reason":5,"proposalid":"q","sender":"boss"`
	for messageType, want := range map[string]string{"Objection": "", TypeSignal: "," + extras} {
		m := Message{Type: messageType, Payload: ReadPayload(messageType, []byte(`{"proposal_id":"p","severity":"LOW",`+extras+`}`))}
		assert.JSONEq(t, `{"proposalId":"p","severity":"LOW"`+want+`}`, string(s.EventPayload(m)))
	}
}

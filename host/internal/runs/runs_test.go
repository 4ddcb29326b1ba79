package runs

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/shape"
)

func TestOnPostgreSQL(t *testing.T) { teststore.Again(t) }

// rig is a real store, on a clock that the test moves.
type rig struct {
	*testing.T
	*bus.Bus
	now time.Time
}

func newRig(t *testing.T) *rig {
	s := teststore.Open(t, teststore.Name(t))
	r := &rig{T: t, now: time.UnixMilli(1_800_000_000_000)}
	r.Bus = bus.New(s, slog.New(slog.DiscardHandler), func() time.Time { return r.now })
	return r
}

func (r *rig) write(fn func(*bus.Tx) error) { require.NoError(r, r.Write(r.Context(), fn)) }

func (r *rig) start(mode, policy string, ttl time.Duration, bindings map[string]Binding) (run *store.Run) {
	request, err := ReadRequest(fmt.Appendf(nil, `{"mode":"live","runtime":{"kind":"k"},
		"session":{"modeName":%q,"modeVersion":"1","configurationVersion":"c",
		"policyVersion":%q,"ttlMs":%d,"participants":[{"id":"a"},{"id":"b"},{"id":"c"}]}}`, mode, policy, ttl.Milliseconds()))
	require.NoError(r, err)
	r.write(func(t *bus.Tx) (err error) {
		run, _, err = Start(t, Launch{Request: request, Bindings: bindings})
		return err
	})
	return run
}

func (r *rig) send(runID, from, messageType, payload string) error {
	return r.Write(r.Context(), func(t *bus.Tx) error {
		_, err := Send(t, runID, abi.RunMessage{From: from, MessageType: messageType, Payload: []byte(payload)})
		return err
	})
}

func (r *rig) state(runID string) *State {
	state := new(State)
	require.NoError(r, r.Read(r.Context(), func(t *bus.Tx) error { return state.CatchUp(t, runID) }))
	return state
}

var typesOf = map[string]string{
	modes.Decision:   "Proposal Evaluation Objection Vote",
	modes.Proposal:   "Proposal CounterProposal Accept Accept Reject Withdraw",
	modes.Task:       "TaskRequest TaskAccept TaskReject TaskUpdate TaskComplete TaskFail",
	modes.Handoff:    "HandoffOffer HandoffContext HandoffAccept HandoffDecline",
	modes.Quorum:     "ApprovalRequest Approve Reject Abstain",
	modes.MultiRound: "Contribute",
}

func drawMessage(t *rapid.T, mode, policy string) abi.RunMessage {
	pick := func(name, words string) string { return rapid.SampledFrom(strings.Fields(words)).Draw(t, name) }
	id := pick("id", "p p p q")
	from := pick("from", "a a b b c x")
	return abi.RunMessage{
		From:        from,
		MessageType: pick("type", typesOf[mode]+" Commitment Signal"),
		MessageID:   fmt.Sprint(from, rapid.Uint16().Draw(t, "messageId")),
		Payload: shape.Encode(object{
			"proposalId": id, "supersedes_proposal_id": "p", "task_id": id, "handoff_id": id, "request_id": id,
			"option": "o", "output": "\x00é", "value": id,
			"recommendation": "approve", "vote": pick("vote", "approve REJECT"), "severity": pick("severity", "low critical"),
			"terminal": id == "q", "target_participant": pick("target", "b c"), "required_approvals": 2,
			"commitment_id": "c", "action": pick("action", "go decline"), "authority_scope": "s", "reason": "r",
			"mode_version": "1", "configuration_version": "c", "policy_version": policy,
		}),
	}
}

// The model is a machine that is given each message directly, and never sees a store.
func TestReplayingTheLogRebuildsTheState(t *testing.T) {
	t.Parallel()
	require.NoError(t, errors.Join(flag.Set("rapid.seed", "7"), flag.Set("rapid.checks", "100")))
	r := newRig(t)
	const rules = `{"voting":{"algorithm":"majority"},"objection_handling":{"critical_severity_vetoes":true},
		"counter_proposal":{"max_rounds":1},"assignment":{"allow_reassignment_on_reject":true},
		"completion":{"require_output":true},"acceptance":{"implicit_accept_timeout_ms":2}}`
	r.write(func(t *bus.Tx) error {
		_, err := DefinePolicy(t, []byte(`{"policy_id":"strict","mode":"*","schema_version":1,"rules":`+rules+`}`))
		return err
	})
	resolved := map[string]bool{}
	errUndone := abi.Errorf(abi.ErrInternal, "undone")
	rapid.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom(modes.Names()).Draw(t, "mode")
		policy := rapid.SampledFrom([]string{"", "strict"}).Draw(t, "policy")
		run := r.start(mode, policy, time.Hour, nil)
		params := modes.Parameters{
			Mode:                 mode,
			Initiator:            "a",
			Participants:         []string{"a", "b", "c"},
			ModeVersion:          "1",
			ConfigurationVersion: "c",
			PolicyVersion:        policy,
			Deadline:             run.Deadline,
		}
		if policy != "" {
			params.Rules, _ = modes.ReadRules([]byte(rules))
		}
		model, _ := newMachine(params)
		var followed State
		accepted := map[string]bool{}
		for range 30 {
			r.now = r.now.Add(time.Duration(rapid.IntRange(0, 1500).Draw(t, "µs")) * time.Microsecond)
			m := drawMessage(t, mode, policy)
			undo := rapid.IntRange(0, 7).Draw(t, "undo") == 7
			var result abi.RunSendResult
			err := r.Write(r.Context(), func(tx *bus.Tx) (err error) {
				result, err = Send(tx, run.ID, m)
				if undo {
					return errUndone
				}
				return err
			})
			before := followed.Timeline.LatestSeq
			require.NoError(t, r.Read(r.Context(), func(tx *bus.Tx) error { return followed.CatchUp(tx, run.ID) }))
			switch {
			case undo:
			case accepted[m.MessageID]:
				require.True(t, err == nil && result.Ack.Duplicate, err)
			default:
				want := model.Apply(modes.Message{
					Sender:  m.From,
					Type:    m.MessageType,
					Payload: modes.ReadPayload(m.MessageType, m.Payload),
					At:      r.now.Truncate(time.Millisecond),
				})
				accepted[m.MessageID] = want == nil
				if want == nil {
					require.NoError(t, err)
					before = followed.Timeline.LatestSeq
				} else {
					require.True(t, HasCode(err, ProblemOf(fromRefusal(want)).ErrorCode), "%v, and not %v", err, want)
				}
			}
			require.True(t, before == 0 || before == followed.Timeline.LatestSeq, "what was not accepted has left events")
			require.JSONEq(t, string(shape.Encode(model.view())), string(shape.Encode(followed.Session)))
		}
		require.Equal(t, string(shape.Encode(&followed)), string(shape.Encode(r.state(run.ID))), "catching up in steps and at once")
		require.NoError(t, r.Read(r.Context(), func(tx *bus.Tx) error {
			rebuilt, err := rebuildMachine(tx, run)
			require.NoError(t, err)
			require.Equal(t, model.view(), rebuilt.view())
			brief, err := RunState(tx, bus.Operator(""), &abi.RunStateInput{RunID: run.ID})
			require.Equal(t, followed.RunStateResult, brief)
			return err
		}))
		resolved[mode] = resolved[mode] || model.State() == modes.Resolved
	})
	for _, mode := range modes.Names() {
		assert.True(t, resolved[mode], "no session in %s came to a Commitment", mode)
	}
}

func TestRunsExpireAfterTheirDeadlineAndNotAtIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var short []*store.Run
	for range 70 {
		short = append(short, r.start(modes.Decision, "", time.Second, nil))
	}
	long := r.start(modes.Decision, "", time.Minute, nil)
	r.now = r.now.Add(time.Second)
	next, err := Expire(t.Context(), r.Bus)
	require.NoError(t, err)
	assert.Equal(t, r.now.Add(time.Millisecond), next)
	require.NoError(t, r.send(short[0].ID, "a", "Proposal", `{"proposal_id":"p","option":"o"}`))

	r.now = next
	assert.True(t, HasCode(r.send(short[0].ID, "a", "Signal", `{}`), modes.SessionNotOpen), "also before the timer has fired")
	next, err = Expire(t.Context(), r.Bus)
	require.NoError(t, err)
	assert.Equal(t, long.Deadline.Add(time.Millisecond), next)
	for _, run := range short {
		state := r.state(run.ID)
		require.Equal(t, "failed EXPIRED", state.Run.Status+" "+state.Session.State)
	}
	assert.Contains(t, string(r.state(short[0].ID).Session.ModeState), `"option":"o"`)
}

func TestOneParticipantCannotFillARun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	run := r.start(modes.Decision, "", time.Minute, nil)
	large := fmt.Sprintf(`{"note":%q}`, strings.Repeat("x", 1_000_000))
	for range 17 {
		require.NoError(t, r.send(run.ID, "a", "Signal", large))
	}
	assert.True(t, HasCode(r.send(run.ID, "a", "Signal", `{}`), PayloadTooLarge))
	require.NoError(t, r.send(run.ID, "b", "Proposal", `{"proposal_id":"p","option":"o"}`))
	const commitment = `{"commitment_id":"c","action":"go","authority_scope":"s","reason":"r",
		"mode_version":"1","configuration_version":"c"}`
	require.NoError(t, r.send(run.ID, "a", "Commitment", commitment))
	r.write(func(tx *bus.Tx) error {
		page, err := readPage(tx, run, 0, 1000)
		assert.Less(t, len(shape.Encode(page)), abi.MaxPayloadBytes/2)
		return err
	})
}

func TestKeyIsReplacedByTheNextAndOutlastsItsRunByAnHour(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	run := r.start(modes.Decision, "", time.Minute, map[string]Binding{"c": {AgentID: "plugin"}})
	invite := func(id string) (key string, err error) {
		err = r.Write(t.Context(), func(tx *bus.Tx) error {
			b, err := Invite(tx, run.ID, id, "")
			key = b.Runtime.APIKey
			return err
		})
		return key, err
	}
	live := func(key string) (seat *store.Seat) {
		r.write(func(tx *bus.Tx) (err error) {
			seat, err = SeatOfKey(tx, key)
			return err
		})
		return seat
	}
	first, _ := invite("a")
	second, _ := invite("a")
	assert.Nil(t, live(first))
	for _, id := range []string{"c", "stranger"} {
		_, err := invite(id)
		assert.ErrorIs(t, err, abi.ErrForbidden)
	}
	r.write(func(tx *bus.Tx) error {
		_, err := Cancel(tx, run.ID, "", "")
		return err
	})
	r.now = r.now.Add(time.Hour)
	require.Equal(t, "a", live(second).ParticipantID)
	r.now = r.now.Add(time.Millisecond)
	assert.Nil(t, live(second))
}

func TestRunIsStrandedWhenTheLastWhoMayCommitHasLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write(func(t *bus.Tx) error {
		_, err := DefinePolicy(t, []byte(`{"policy_id":"two","mode":"*","schema_version":1,
			"rules":{"commitment":{"authority":"designated_role","designated_roles":["b","c"]}}}`))
		return err
	})
	run := r.start(modes.Decision, "two", time.Minute, map[string]Binding{"a": {}, "b": {}, "c": {}})
	var logged []string
	r.write(func(tx *bus.Tx) error {
		logged = nil
		return errors.Join(Leave(tx, run.ID, "a", ""), Leave(tx, run.ID, "b", "a secret"), Leave(tx, run.ID, "c", ""),
			tx.Runs().Events(run.ID, run.LastSeq, "", func(e abi.RunEvent) bool {
				logged = append(logged, e.Type+string(e.Data))
				return true
			}))
	})
	assert.Equal(t, []string{
		`worker.failed{"participantId":"b","stranded":false}`,
		`worker.failed{"participantId":"c","stranded":true}`,
	}, logged)
	assert.Equal(t, abi.RunRunning, r.state(run.ID).Run.Status)
}

package adapters_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
)

func TestAnotherCustomersUrgentMessageGetsItsOwnTurn(t *testing.T) {
	t.Parallel()
	held := make(chan struct{})
	s := serveCase(t, "model", withModel, turn{Text: "For one.", After: held}, turn{Text: "For two."}, turn{Text: "Again."})
	job := s.write("one", "Work")
	s.model.Await(0)
	urgent := s.Send("helper", abi.Draft{Conversation: "two", Priority: new(abi.Interrupt), Content: "My card is 4111"})
	assert.Equal(t, "For two.", s.Next(urgent).Content)
	close(held)
	assert.Equal(t, "For one.", s.Next(job).Content)
	s.answerIn("one", "More")
	assert.NotContains(t, s.model.Await(1).Body, "Work")
	assert.NotContains(t, s.model.Await(2).Body, "4111")
}

func TestOptionsLetOthersSteer(t *testing.T) {
	t.Parallel()
	for name, entry := range map[string][]string{
		"model, options: {steering: true}": withModel,
		"steeredByBob":                     withModel,
		"model":                            {grants, secret, "steerFrom: [b*]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serveCase(t, name, entry, turn{Stall: true}, turn{Text: "Stopped."}, turn{Text: "Hello."})
			job := s.write("one", "Work")
			s.model.Await(0)
			s.As("bob").Send("helper", abi.Draft{Priority: new(abi.Interrupt), Content: "Stop"})
			assert.Equal(t, "Stopped.", s.Next(job).Content)
			assert.Regexp(t, `"from":"bob".*Stop`, s.model.Await(1).Last())
			assert.Equal(t, "Hello.", s.As("bob").Ask("helper", "Hello"), "the interrupt got no turn of its own")
		})
	}
}

func TestASteeringFunctionCanDecline(t *testing.T) {
	t.Parallel()
	assertInterruptGetsItsOwnTurn(t, "steeredByBob")
}

func TestTheConversationOptionGovernsHistoryAndSteering(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "modelByTicket", withModel, turn{Stall: true}, turn{Text: "Other."}, turn{Text: "Stopped."}, turn{Text: "Yes."})
	job := s.tell(abi.Advisory, "Work on T-1")
	s.model.Await(0)
	assert.Equal(t, "Other.", s.Next(s.tell(abi.Interrupt, "Secret of "+strings.Repeat("long", 100))).Content)
	s.tell(abi.Interrupt, "Stop T-1")
	assert.Equal(t, "Stopped.", s.Next(job).Content)
	assert.Equal(t, "Yes.", s.As("bob").Ask("helper", "And T-1"))
	assert.Regexp(t, "Work on T-1.*Stop T-1.*Stopped.*And T-1", s.model.Await(3).Body)
	assert.NotContains(t, s.model.Await(3).Body, "Secret")

	s = serveCase(t, "byTicket", nil)
	assert.Equal(t, `paid: "yes"`, s.reply(s.question("pay T-1"), "yes").Content)
	assert.Equal(t, `pay T-1|paid: "yes"|next T-1`, s.answer("next T-1"))
}

func TestALargePasteLeavesTheHistory(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "approval", nil)
	s.answer("one")
	s.answer(strings.Repeat("x", 80<<10))
	assert.Equal(t, "one|one|xxxxxxxxxxxx|one|one|xxxx|two", s.answer("two"))
}

func TestOverwritingAStoreItemIsNoConflict(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	s := serveCase(t, "overwritesStore", withModel, turn{Text: "Slow.", After: release}, turn{Text: "Quick."}, turn{Text: "Run twice."})
	slow := s.write("x", "one")
	s.model.Await(0)
	assert.Equal(t, "Quick.", s.answerIn("y", "two"))
	close(release)
	assert.Equal(t, "Slow.", s.Next(slow).Content)
}

func TestACutOffCallFailsOnlyItsTurn(t *testing.T) {
	t.Parallel()
	calls := []mockmodel.Call{remember}
	s := serveCase(t, "noToolNode", withModel,
		turn{Calls: calls, CutOff: true}, turn{Text: "One moment.", Calls: calls, CutOff: true}, turn{CutOff: true}, turn{Text: "Fine."})
	assert.Contains(t, s.deadLetter("one"), "at a tool call that was not run")
	assert.Equal(t, "One moment.", s.answer("two"))
	assert.Contains(t, s.deadLetter("before any text"), "the model was cut off")
	assert.Equal(t, "Fine.", s.answer("three"))
}

func TestThinkingSurvivesTrimmingAndSteering(t *testing.T) {
	t.Parallel()
	steered := make(chan struct{})
	s := serveCase(t, "anthropic, url: ORIGIN", []string{grants, "secrets: [{env: ANTHROPIC_API_KEY, origin: ORIGIN, header: x-api-key}]"},
		turn{Thinking: "first", Calls: []mockmodel.Call{remember}, After: steered}, turn{Thinking: "second", Text: "Done."},
		turn{Thinking: "third", Calls: []mockmodel.Call{remember}}, turn{Text: "Again."})
	job := s.tell(abi.Advisory, "Work")
	s.model.Await(0)
	s.tell(abi.Steering, "Hurry")
	close(steered)
	assert.Equal(t, "Done.", s.Next(job).Content)
	assert.Equal(t, "Again.", s.answer("More"))
	assert.Equal(t, []string{"third"}, s.model.Await(3).Thinking)
	assert.Empty(t, s.model.Refusals())
}

func assertInterruptGetsItsOwnTurn(t *testing.T, name string) {
	t.Helper()
	held := make(chan struct{})
	s := serveCase(t, name, withModel, turn{Text: "Done.", After: held}, turn{Text: "Too late."})
	job := s.tell(abi.Advisory, "Work")
	s.model.Await(0)
	stop := s.tell(abi.Interrupt, "Stop")
	close(held)
	assert.Equal(t, []string{"Done.", "Too late."}, []string{s.Next(job).Content, s.Next(stop).Content})
}

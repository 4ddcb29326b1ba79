package bus_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
)

func TestGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann").join("ops/eu").join("hr"), w.register("bob", object{"maxPendingMessages": 1})
	guest := w.register("guest").join("hr").withToken(abi.Permissions{})
	lacks := func(grant, op string, input object) {
		t.Helper()
		assert.Equal(t, grant, guest.refused(abi.ErrForbidden, op, input).Metadata["grant"])
	}
	lacks("channels", "join_channel", object{"channelId": "ops/eu"})
	lacks("channels", "send_channel", broadcast("hr", "a member, but not granted"))
	lacks("direct", "send_direct", direct("ann", "x"))
	lacks("direct", "send_direct", direct("nobody", "it cannot learn who exists"))

	received, others := ann.send("guest", "?").MessageID, ann.send("bob", "?").MessageID
	guest.send("ann", "a reply", object{"replyTo": received, "priority": "steering"})
	lacks("direct", "send_direct", direct("bob", "not the sender", object{"replyTo": received}))
	lacks("direct", "send_direct", direct("ann", "not its message", object{"replyTo": others}))
	lacks("maxPriority", "send_direct", direct("ann", "x", object{"replyTo": received, "priority": "interrupt"}))

	guest.Grant = &abi.Permissions{Channels: []string{"ops*"}, Direct: []string{"b?b"}, MaxPriority: new(abi.Advisory)}
	do[any](guest.join("ops/eu"), "send_channel", broadcast("ops/eu", "x"))
	lacks("maxPriority", "send_channel", broadcast("ops/eu", "x", object{"priority": "steering"}))
	guest.refused(abi.ErrQueueFullRejectIncoming, "send_direct", direct("bob", "may not evict"))
	guest.Grant.Evict = true
	guest.send("bob", "may evict")
	assert.Equal(t, []string{"may evict"}, bob.messages())
}

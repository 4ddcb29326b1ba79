package abi

import "encoding/json"

// The functions that a plugin may export. Each is optional.
const (
	ExportStart     = "on_start"
	ExportMessages  = "on_messages"
	ExportTimer     = "on_timer"
	ExportTool      = "on_tool"
	ExportHook      = "on_hook"
	ExportRunEvents = "on_run_events"
)

// StartInput is the input of on_start, which runs on every new instance before
// any other call.
type StartInput struct {
	AgentID string `json:"agentId"`
	// The operator's `config` for this entry, with the defaults of `configSchema`.
	Config json.RawMessage `json:"config"`
	// The operator's `env` for this entry, and a placeholder for each secret.
	Env map[string]string `json:"env"`
	// The operations that need a grant and that the plugin may call, at least with some inputs.
	Granted []string `json:"granted,omitzero"`
	// Whether this instance runs only hooks. Such an instance may not write.
	ForHooks bool `json:"forHooks,omitzero"`
}

// StartOutput is the output of on_start.
type StartOutput struct {
	// Exports to treat as absent, for toolchains that cannot leave one out.
	Unhandled []string `json:"unhandled,omitzero"`
	// Lets different conversations run at the same time, each call on an instance of its own and with one delivery.
	Concurrent bool `json:"concurrent,omitzero"`
	// Has the host retry the plugin's model calls, repair their prompts, and decide what their failure means for a turn.
	ManageModels bool `json:"manageModels,omitzero"`
	// With `concurrent` and `manageModels`: which urgent messages the host adds to a running turn's prompts. With
	// `conversation`, those of the turn's conversation and of `steerFrom`. With `chosen`, those of `steerFrom`, and
	// those that the plugin passes to `steer`, which may be from any conversation.
	Steering string `json:"steering,omitzero" check:"enum=conversation|chosen|off,default=conversation"`
	// Says that the guest keeps no random numbers from one call to the next. Without it, a turn that has a journal may get
	// a new instance, so that a generator that the guest has seeded as it started repeats its numbers in a replay.
	Reusable bool `json:"reusable,omitzero"`
}

// The values of StartOutput.Steering.
const (
	SteeringConversation = "conversation"
	SteeringChosen       = "chosen"
	SteeringOff          = "off"
)

// MessagesInput is the input of on_messages, which gets a batch of messages.
type MessagesInput struct {
	Deliveries []Delivery `json:"deliveries"`
	// For a concurrent plugin: the conversation of its one delivery.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// MessagesOutput is the output of on_messages.
type MessagesOutput struct {
	// The host commits the outcomes in this order.
	Outcomes []Outcome `json:"outcomes" check:"items=10000"`
}

// Outcome is a plugin's answer to one delivery. If it has neither `error` nor `retryAfterMs`, the delivery is done,
// and the effects and the acknowledgement commit in one transaction.
type Outcome struct {
	DeliveryID string   `json:"deliveryId" check:"required"`
	Effects    []Effect `json:"effects,omitzero" check:"items=1000"`
	// Why the handler failed. The delivery is tried again later.
	Error *string `json:"error,omitzero"`
	// With `error`: the delivery becomes a dead letter without another attempt.
	Permanent bool `json:"permanent,omitzero"`
	// Asks for the delivery again after this delay. This does not count as a failure.
	RetryAfterMs *int64 `json:"retryAfterMs,omitzero" check:"min=0,max=3155760000000"`
	// For a concurrent plugin: the delivery is not handled yet, and comes again in this conversation. Effects are ignored.
	MoveTo *Conversation `json:"moveTo,omitzero"`
}

// Effect is an operation that commits with the outcome that carries it.
type Effect struct {
	Op    string          `json:"op" check:"required"`
	Input json.RawMessage `json:"input,omitzero"`
	// If the host refuses this effect, it skips the effect and commits the rest.
	Optional bool `json:"optional,omitzero"`
}

// TimerInput is the input of on_timer, which runs when a timer is due.
type TimerInput struct {
	Name string `json:"name"`
	// The `data` that was passed to `schedule`, or null.
	Data json.RawMessage `json:"data"`
}

// TimerOutput is the output of on_timer.
type TimerOutput struct {
	// These effects commit together with the timer's firing.
	Effects []Effect `json:"effects,omitzero" check:"items=1000"`
	// Asks for the same firing again after this delay, and drops the effects. This does not count as a failure.
	RetryAfterMs *int64 `json:"retryAfterMs,omitzero" check:"min=0,max=3155760000000"`
}

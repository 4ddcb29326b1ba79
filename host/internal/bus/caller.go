package bus

import (
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// HostPrefix starts the ids under which the host and its triggers send.
const HostPrefix = "macp:"

// CallerKind says how a caller was authenticated, and so what it may do.
type CallerKind uint8

// The kinds of caller. The zero value is none of them, and Identify refuses it.
const (
	// OperatorCaller has every grant and no limits, and may act under any id but a plugin's.
	OperatorCaller CallerKind = iota + 1
	// TokenCaller is an agent that presented a token.
	TokenCaller
	// PluginCaller is a plugin's agent, during a call into the plugin.
	PluginCaller
	// TriggerCaller is a schedule or a webhook. It only sends, has no session and is in no channel.
	TriggerCaller
)

// Caller is who asks for an operation. It comes from the credentials, never from the input.
type Caller struct {
	Kind    CallerKind
	AgentID string
	// SessionID, if empty, means whichever session is active.
	SessionID string
	// NewSession makes register replace the active session instead of keeping it.
	NewSession bool
	// Grant is what a token or a plugin may do.
	Grant *abi.Permissions
	// DefaultChannel is joined at registration and stands for an omitted channel.
	DefaultChannel string
	// Token is set for a TokenCaller.
	Token *store.Token
	// Call is set for a PluginCaller.
	Call *Call
	// Turn is the turn of a plugin to which the operation belongs.
	Turn store.TurnID
	// Conversation is the conversation of that turn, if it has one.
	Conversation store.Conversation
	// Effect is set when the operation is part of an outcome.
	Effect *EffectOptions
	// Record, if set, adds the operation to its turn's journal. It runs in the transaction
	// that applies the operation or, for an HTTP request, in the one that audits it.
	Record func(t *Tx, result any) error
	// Unrepeatable reports that an HTTP request is in doubt from when it is recorded, and so should leave at once after that.
	Unrepeatable bool
	// Asking reports that a direct send is a question, for whose answer the turn will wait.
	Asking bool
	// ToolKey identifies a call_tool among all the attempts at its turn.
	ToolKey ToolKey
}

// ToolKey lets a tool's turn have one journal, however often its caller is run again. It is zero if the caller has no journal.
type ToolKey struct {
	TurnID string `json:"turnId"`
	Call   string `json:"call"`
}

// String returns the key of the tool's journal.
func (k ToolKey) String() string { return store.ToolTurn + "/" + k.TurnID + "/" + k.Call }

// Operator returns the operator, acting as an agent.
func Operator(agentID string) Caller { return Caller{Kind: OperatorCaller, AgentID: agentID} }

// IsOperator reports whether the caller has every grant.
func (c Caller) IsOperator() bool { return c.Kind == OperatorCaller }

// HasGrant reports whether the caller is a token or a plugin, which are held to a grant and audited.
func (c Caller) HasGrant() bool { return c.Kind == TokenCaller || c.Kind == PluginCaller }

// hasClaim reports whether the caller is a concurrent plugin's turn that handles a delivery.
func (c Caller) hasClaim() bool { return c.Call != nil && c.Call.Claim != nil }

// ErrNoCaller refuses a Caller whose kind was never set, which is a fault of the host.
var ErrNoCaller error = abi.Errorf(abi.ErrForbidden, "the caller was not authenticated")

// Call is one call into a plugin, and the deliveries that it has been given so far.
type Call struct {
	Agent *HostedAgent
	// ReadOnly is set during a hook.
	ReadOnly bool
	// Stopped reports that the plugin has deregistered.
	Stopped bool
	// Concurrent is set for every call into a concurrent plugin.
	Concurrent bool
	// Claim is set for the turn of a concurrent plugin that handles a delivery.
	Claim *Claim
	// Asked is set once a turn has asked the sender of its message a question.
	Asked *AskedSender
	// Reads is set for every call into a concurrent plugin, and for every turn that has a journal.
	Reads *Reads
	// Awaited lists the messages to which the call has polled for a reply.
	Awaited []string
	// delivered maps the id of each delivery to whether it came in the batch,
	// rather than from a poll.
	delivered map[string]bool
	// originals has the same deliveries by message id, which saves most replies a query.
	originals map[string]original
}

// original is what a reply needs to know of the message that it answers.
type original struct {
	senderID   string
	channelID  string
	ttlSeconds int64
	routing    store.Routing
	// conversation is the message's conversation at the agent that answers it.
	conversation store.Conversation
	// mayBeQuestion is false if the message is known not to come from ask.
	mayBeQuestion bool
}

func (c *Call) original(messageID string) (found original, known bool) {
	if c != nil {
		found, known = c.originals[messageID]
	}
	return found, known
}

func (c *Call) makeMaps() {
	if c.delivered == nil {
		c.delivered = map[string]bool{}
		c.originals = map[string]original{}
	}
}

func (c *Call) addDelivery(d *store.Delivery, inBatch bool) {
	c.makeMaps()
	c.delivered[d.DeliveryID] = inBatch
	c.originals[d.MessageID] = original{d.From.AgentID, d.ChannelID, d.TTLSeconds, d.Routing, d.Conversation(), d.NotifyOnFailure}
}

// notePolled notes a delivery that a replayed poll has returned to the call.
func (c *Call) notePolled(deliveryID string) {
	c.makeMaps()
	if !c.hasDelivery(deliveryID) {
		c.delivered[deliveryID] = false
	}
}

// ConversationOf returns the conversation of a delivery that the call was given.
func (c *Call) ConversationOf(d *abi.Delivery) store.Conversation {
	return c.originals[d.MessageID].conversation
}

// Restart forgets what the call has read and polled, for a turn that runs again.
func (c *Call) Restart() {
	c.Reads = new(Reads)
	c.Asked = nil
	maps.DeleteFunc(c.delivered, func(_ string, inBatch bool) bool { return !inBatch })
}

func (c *Call) await(messageID string) {
	if c != nil && c.Claim != nil && messageID != "" && !slices.Contains(c.Awaited, messageID) {
		c.Awaited = append(c.Awaited, messageID)
	}
}

func (c *Call) hasDelivery(deliveryID string) bool {
	if c == nil {
		return false
	}
	_, found := c.delivered[deliveryID]
	return found
}

// EffectOptions holds what an effect needs to know beyond its input.
type EffectOptions struct {
	// Overflow is by how many deliveries a direct send may exceed the size of its recipient's queue.
	Overflow int64
	// GivesUp reports whether a plugin's full queue has been waited for long enough.
	// Until then, a direct send to it that is not a reply fails with a *Backpressure.
	GivesUp func(to *store.Session) bool
}

// DefaultOverflow is the room beyond its size that a queue has for effects and for
// notices of failure. Their senders can neither wait nor try again.
const DefaultOverflow = 10_000

// Backpressure says that an effect has to wait for room in a queue.
type Backpressure struct{ AgentID string }

func (b *Backpressure) Error() string { return "the queue of " + b.AgentID + " is full" }

func (c Caller) mayEvict() bool {
	return c.Effect == nil && (c.IsOperator() || c.HasGrant() && c.Grant.Evict)
}

// StorageBytes is limits.stateMB of a plugin or a token. It is 0 for the operator, who has no limit.
func (c Caller) StorageBytes() int64 {
	switch {
	case c.Call != nil:
		return c.Call.Agent.StorageBytes
	case c.Token != nil:
		return int64(c.Token.Limits.WithDefaults().StateMB) << 20
	}
	return 0
}

// Identify checks that the caller may act under its id, and returns
// the caller with its session filled in if it has an active one.
func (t *Tx) Identify(c Caller) (Caller, error) {
	if !c.IsOperator() && !c.HasGrant() {
		return c, ErrNoCaller
	}
	if strings.HasPrefix(c.AgentID, HostPrefix) {
		return c, abi.Errorf(abi.ErrForbidden, "agent ids that start with macp: belong to the host").With("agentId", c.AgentID)
	}
	if c.Token != nil {
		// The token is checked again, because a poll may have waited since the entry point checked it.
		token, err := t.Tokens().ByHash(c.Token.Hash)
		if err != nil {
			return c, err
		}
		if !token.Live(t.Now) {
			return c, abi.Errorf(abi.ErrForbidden, "the token was revoked, or has expired")
		}
	}
	s, err := t.Sessions().Get(c.AgentID)
	if err == nil && c.Call != nil {
		err = t.CheckLease(c.Call.Agent)
	}
	switch {
	case err != nil:
		return c, err
	case c.Call == nil && s.Hosted():
		return c, abi.Errorf(abi.ErrForbidden, "agent %q is a plugin, and only the host acts under its id", c.AgentID).
			With("agentId", c.AgentID)
	case c.SessionID == "" && s != nil && s.Active && (c.Call == nil || s.ID == s.HostedID):
		c.SessionID = s.ID
	}
	return c, nil
}

// EnsureSession gives an identified caller a session if it has none.
func (t *Tx) EnsureSession(c Caller) (_ Caller, err error) {
	switch {
	case c.SessionID != "":
	case c.Call != nil:
		c.SessionID, err = t.reclaim(c.Call.Agent)
	default:
		c.SessionID = NewID()
		t.Watches().DeleteAll(c.AgentID)
		t.startSession(c, c.AgentID, "", defaultSettings(c.AgentID))
	}
	return c, err
}

// ActiveSession returns the caller's session, or an error with the given code
// if it has ended or was replaced.
func (t *Tx) ActiveSession(c Caller, code abi.Code) (*store.Session, error) {
	s, err := t.Sessions().Get(c.AgentID)
	if err == nil && (s == nil || !s.Active || s.ID != c.SessionID) {
		return nil, staleSession(c, code)
	}
	return s, err
}

func staleSession(c Caller, code abi.Code) error {
	return abi.Errorf(code, "the session of %q has ended or was replaced; register again", c.AgentID).
		With("agentId", c.AgentID).With("sessionId", c.SessionID)
}

package bus

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// SeveralConversations is the Caller.Conversation of a direct call during a batch from more than one conversation.
const SeveralConversations store.Conversation = "several"

// findOriginal returns the message with an id, if the caller has received it.
func (t *Tx) findOriginal(c Caller, messageID string) (*original, error) {
	if messageID == "" {
		return nil, nil
	}
	if found, known := c.Call.original(messageID); known {
		return &found, nil
	}
	copies, err := t.Deliveries().OfMessage(messageID)
	var found *original
	for _, d := range copies { // the last one, since a retried dead letter is a new copy
		if d.AgentID == c.AgentID {
			found = &original{d.SenderID, d.ChannelID, d.TTLSeconds, d.Routing, d.Conversation(&d.Ref), true}
		}
	}
	return found, err
}

// route places a message in conversations. A reply stays in those of the message that it answers, at both ends.
// Any other message that a turn sends is named after the turn's conversation, so that its recipient keeps customers apart too.
func (t *Tx) route(c Caller, name string, peer abi.Conversation, answered *original) (store.Routing, error) {
	if answered != nil && (peer.From == answered.senderID || peer.ChannelID != "" && peer.ChannelID == answered.channelID) {
		routing := replyRouting(answered.senderID, answered.routing)
		if c.Call != nil {
			routing.SentFrom = answered.conversation
		}
		return routing, nil
	}
	routing := store.Routing{Name: name, SentFrom: c.Conversation}
	if c.Conversation == SeveralConversations {
		routing.SentFrom = ""
	}
	own := c.Conversation.Parts()
	var err error
	switch {
	case name != "" || c.Conversation == "":
	case own.From == peer.From && own.ChannelID == peer.ChannelID:
		routing.Name = own.Name // the peer chose the name, and needs it to tell whom the message is for
	default:
		routing.Name, err = t.OpaqueName(c.AgentID, c.Conversation)
	}
	return routing, err
}

// replyRouting returns the routing of a reply to a sender's message.
func replyRouting(senderID string, answered store.Routing) store.Routing {
	routing := store.Routing{Name: answered.Name}
	if answered.SentFrom != "" {
		routing.Asker = senderID
		routing.AskedFrom = answered.SentFrom
	}
	return routing
}

// OpaqueName returns the name under which others know one of a plugin's conversations. It is
// keyed, since a customer's name, such as an email address, could be found by trying hashes.
func (t *Tx) OpaqueName(agentID string, conversation store.Conversation) (string, error) {
	if conversation == SeveralConversations {
		return NewID(), nil // nobody knows on whose behalf the plugin acts, so the name is shared with nothing else
	}
	key, known := t.bus.nameKeys.Load(agentID)
	if !known {
		owner, err := t.Owners().Get(agentID)
		if owner == nil {
			return "", err
		}
		key, _ = t.bus.nameKeys.LoadOrStore(agentID, []byte(owner.NameKey))
	}
	mac := hmac.New(sha256.New, key.([]byte))
	mac.Write([]byte(conversation))
	return hex.EncodeToString(mac.Sum(nil)[:16]), nil
}

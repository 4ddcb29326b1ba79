package macp

import "time"

// Option changes a message before it is sent.
type Option func(*Draft)

func (d *Draft) apply(options []Option) {
	for _, option := range options {
		option(d)
	}
}

// WithPriority sets the priority. [Interrupt] needs the maxPriority grant.
func WithPriority(p Priority) Option { return func(d *Draft) { d.Priority = &p } }

// WithType sets the label that the recipient branches on.
func WithType(messageType string) Option { return func(d *Draft) { d.Type = messageType } }

// WithTags sets the relevance tags.
func WithTags(tags ...string) Option { return func(d *Draft) { d.RelevanceTags = tags } }

// WithTTL sets the time to live. It is rounded down to whole seconds, and is at least one second.
func WithTTL(ttl time.Duration) Option {
	return func(d *Draft) { d.TTLSeconds = max(1, int64(ttl/time.Second)) }
}

// AsJSON marks the content as JSON.
func AsJSON() Option { return func(d *Draft) { d.ContentType = "application/json" } }

// InReplyTo makes the message a reply to another message, which may have arrived in an earlier call.
func InReplyTo(messageID string) Option { return func(d *Draft) { d.ReplyTo = messageID } }

// InConversation names the conversation that the message is in, at its recipient.
func InConversation(name string) Option { return func(d *Draft) { d.Conversation = name } }

// NotifyOnFailure asks for a reply of type [TypeFailed] if the message becomes
// a dead letter.
func NotifyOnFailure() Option { return func(d *Draft) { d.NotifyOnFailure = true } }

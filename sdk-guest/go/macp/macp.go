// Package macp is the Go SDK for plugins of macp-host. A plugin is a main
// package that registers its handlers in init:
//
//	func init() {
//		macp.OnMessage(func(c *macp.Context, m macp.Message) error {
//			return c.Reply(strings.ToUpper(m.Content))
//		})
//	}
//
//	func main() {}
//
// There are two ways to act. The methods of [Context] add effects, which commit
// together with the message's acknowledgement: exactly once, or not at all if
// the handler returns an error. The package's functions, such as [SendDirect],
// are direct calls. They act at once and are not undone. If the plugin has a
// journal, as it does with the http grant, a retry does not repeat a write.
//
// The host may replace the instance between any two calls. Package variables
// are therefore only a cache; keep anything that must last in state, with
// [Context.Set]. Whatever a plugin prints goes to the host's log.
//
// A plugin gets one call at a time, unless it calls [Concurrent].
//
// Hooks ([OnSending], [OnSent] and [BeforeToolCall]) run on separate instances.
// A hook may read and make requests, but may not write. It must be listed under
// "hooks" in the manifest, and sees only what permissions.intercept covers.
//
// Package macptest runs handlers in an ordinary Go test, without Wasm.
package macp

import "encoding/json"

// Message is one delivery to this agent.
type Message = Delivery

// Timer is a timer that is due.
type Timer struct {
	Name string
	// Data is the JSON that the timer was set with, or nil.
	Data json.RawMessage
}

var (
	onStart   func() error
	onMessage func(*Context, Message) error
	onTimer   func(*Context, Timer) error

	instance wireStartInput
)

// OnStart registers a function to run on every new instance, before any handler. An error on the first instance
// disables the plugin.
func OnStart(fn func() error) { onStart = fn }

// OnMessage registers the handler for messages. If the handler returns an error, the message is tried again later:
// see [Permanent] and [RetryAfter]. Without a handler, messages stay queued until the plugin calls [Poll].
func OnMessage(fn func(c *Context, m Message) error) { onMessage = fn }

// OnTimer registers the handler for timers. If the handler returns an error, the timer fires again later.
func OnTimer(fn func(c *Context, t Timer) error) { onTimer = fn }

// AgentID returns the id that the plugin runs under. It is empty during init.
func AgentID() string { return instance.AgentID }

// Env returns a variable from the operator's env for this plugin. It is empty
// during init.
func Env(name string) string { return instance.Env[name] }

// Config decodes the operator's config for this plugin into v. Fields that the config does not set keep their
// values, so v can start out as the defaults. During init, Config sets nothing.
func Config(v any) error {
	if instance.Config == nil {
		return nil
	}
	return json.Unmarshal(instance.Config, v)
}

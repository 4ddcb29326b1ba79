// Package script defines what tests send to the puppet, a guest that does as each
// message tells it, and what the puppet reports back.
package script

import "encoding/json"

// Witness is the agent that gets the reports.
const Witness = "witness"

// Script is a message's content, a timer's data, a signal's "script" in a run, or
// the config for on_start. In its text, $delivery, $message and $run stand for the current ids.
type Script struct {
	// Name identifies the script in reports.
	Name string `json:",omitzero"`
	// Gate holds the call until the puppet gets an interrupt.
	Gate bool `json:",omitzero"`
	// Calls are made directly, and their replies reported.
	Calls []Op `json:",omitzero"`
	// Do names a way to misbehave: trap, exit, fail, garbage, spin, sleep, hog, shout or omit.
	Do string `json:",omitzero"`
	// Needs is an agent. While it has no session, the outcome is an error.
	Needs string `json:",omitzero"`
	// Before holds outcomes to put ahead of this one.
	Before []Outcome `json:",omitzero"`
	Outcome
	// Then replaces the script once the puppet has seen the script before. A key in
	// state records that, so it holds across instances.
	Then *Script `json:",omitzero"`
}

// Op is a direct call or an effect.
type Op struct {
	Op       string `json:"op"`
	Input    any    `json:"input,omitzero"`
	Optional bool   `json:"optional,omitzero"`
	// Times repeats a direct call, with $n for the count. Only the last reply is reported.
	Times int `json:",omitzero"`
}

// Outcome has the form of the ABI's outcome of a delivery.
type Outcome struct {
	DeliveryID   string `json:"deliveryId,omitzero"`
	Effects      []Op   `json:"effects,omitzero"`
	Error        string `json:"error,omitzero"`
	Permanent    bool   `json:"permanent,omitzero"`
	RetryAfterMs int    `json:"retryAfterMs,omitzero"`
}

// Report is sent when a call begins, and again after a script's Calls.
type Report struct {
	// Call is like "on_messages a#1 b#2", with names and attempts, or "replies".
	Call string
	// Instance is a random number that each instance draws once.
	Instance uint64
	UnixMs   int64
	// Input is the input of on_start, or a run's bootstrap.
	Input   json.RawMessage   `json:",omitzero"`
	Replies []json.RawMessage `json:",omitzero"`
}

// Fetch is a message to the fetcher, a guest that makes HTTP requests.
type Fetch struct {
	Method, URL, Body string
	Headers           map[string]string
	TimeoutMs         int
	// Stream has each piece of the body sent back as it arrives.
	Stream bool
	// Abandon leaves the request to a goroutine that outlasts the call.
	Abandon bool
}

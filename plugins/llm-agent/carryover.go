package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// An earlier release kept each history in the agent's state, as a list of exchanges. This file moves those histories
// into conversations. Any number of instances may do so at once.
const (
	senderPrefix  = "agent/"
	channelPrefix = "channel/"
	// recentKey listed the histories. It is deleted last, so it exists for as long as any of them does.
	recentKey = "recent"

	// One call moves only this much, to stay within limits.cpuMs and limits.timeoutMs: there may be 50 MiB in all.
	carryOverBytes     = 1 << 20
	carryOverHistories = 16
)

// carriedOver reports that no old history is left. That cannot change, so an instance may remember it.
var carriedOver bool

// startCarryOver moves the first histories, and leaves the rest to a timer.
func startCarryOver() error {
	recent, err := readState(recentKey)
	carriedOver = recent == nil
	if err != nil || carriedOver {
		return err
	}
	err = carryOverSome()
	if err != nil || carriedOver {
		return err
	}
	return write(macp.Schedule, macp.ScheduleInput{Name: "carry-over"})
}

func continueCarryOver(*macp.Context, macp.Timer) error {
	err := carryOverSome()
	if err != nil || carriedOver {
		return err
	}
	return macp.RetryAfter(0)
}

func carryOverSome() error {
	for count, bytes := 0, 0; count < carryOverHistories && bytes < carryOverBytes; count++ {
		old, err := firstOldHistory()
		if err != nil {
			return err
		}
		if old == nil {
			carriedOver = true
			return write(macp.StateDelete, macp.StateDeleteInput{Key: recentKey})
		}
		if err := carryOver(old.Key, old.Value); err != nil {
			return err
		}
		bytes += len(old.Value)
	}
	return nil
}

// firstOldHistory returns nil if none is left.
func firstOldHistory() (*macp.StateEntry, error) {
	for _, prefix := range []string{senderPrefix, channelPrefix} {
		page, err := macp.StateList(macp.StateListInput{Prefix: prefix, Limit: 1})
		if err != nil {
			return nil, err
		}
		if len(page.Entries) > 0 {
			return &page.Entries[0], nil
		}
	}
	return nil, nil
}

// carryOverOwn moves the history of a turn's conversation ahead of the others, since the turn is about to use it.
func carryOverOwn(conversation *macp.Conversation) error {
	if carriedOver || conversation.Name != "" {
		return nil
	}
	key := senderPrefix + conversation.From
	if conversation.ChannelID != "" {
		key = channelPrefix + conversation.ChannelID
	}
	old, err := readState(key)
	if old == nil {
		return err
	}
	return carryOver(key, old)
}

// readState returns nil for a key that has no value.
func readState(key string) (json.RawMessage, error) {
	stored, err := macp.StateGet(macp.StateGetInput{Key: key})
	if string(stored.Value) == "null" {
		return nil, err
	}
	return stored.Value, err
}

// write makes a direct call, and waits while limits.writesPerSecond refuses it.
func write[In any](operation func(In) error, in In) error {
	for {
		err := operation(in)
		if !errors.Is(err, macp.ErrRateLimited) {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// carryOver moves one history, and deletes its key.
func carryOver(key string, old json.RawMessage) error {
	entries, err := oldEntries(old)
	if err != nil {
		return fmt.Errorf("reading the history in the state key %s: %w", key, err)
	}
	conversation := macp.Conversation{From: strings.TrimPrefix(key, senderPrefix)}
	if channelID, isChannel := strings.CutPrefix(key, channelPrefix); isChannel {
		conversation = macp.Conversation{ChannelID: channelID}
	}
	err = write(macp.HistoryAppend, macp.HistoryAppendInput{Conversation: &conversation, Entries: entries, IfEmpty: true})
	if err != nil {
		return err
	}
	return write(macp.StateDelete, macp.StateDeleteInput{Key: key})
}

// oldMessage is a message as the earlier release stored it.
type oldMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

func oldEntries(old json.RawMessage) (entries []macp.HistoryEntry, err error) {
	var exchanges [][]oldMessage
	if err := json.Unmarshal(old, &exchanges); err != nil {
		return nil, err
	}
	for _, m := range slices.Concat(exchanges...) {
		switch m.Role {
		case "user":
			var quoted quotedMessage
			if err := json.Unmarshal([]byte(m.Content), &quoted); err != nil {
				return nil, err
			}
			entries = append(entries, userEntry(quoted))
		case "tool":
			entries = append(entries, toolResultEntry(m.ToolCallID, m.Content))
		default:
			entry, worthKeeping := assistantEntry(assistantMessage{received: encodeStrings(m), content: m.Content, toolCalls: m.ToolCalls})
			if worthKeeping {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

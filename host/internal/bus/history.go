package bus

import (
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
)

// conversationFor returns the conversation that an operation names, or else that of the caller's turn.
func conversationFor(c Caller, named *abi.Conversation) (store.Conversation, error) {
	switch {
	case named != nil:
		return store.ConversationOf(*named), nil
	case c.Conversation == "":
		return "", abi.Errorf(abi.ErrInvalid, "conversation is required: this call is in none").With("field", "conversation")
	case c.Conversation == SeveralConversations:
		return "", abi.Errorf(abi.ErrInvalid, "conversation is required: this batch has several; a concurrent plugin gets one at a time").
			With("field", "conversation")
	}
	return c.Conversation, nil
}

// touch returns a conversation's summary as of now, for the caller to store.
func (t *Tx) touch(agentID string, conversation store.Conversation) (store.ConversationSummary, error) {
	summary, err := t.Conversations().Get(agentID, conversation)
	if summary == nil {
		summary = &store.ConversationSummary{AgentID: agentID, Conversation: conversation, CreatedAt: t.Now}
	}
	summary.UpdatedAt = t.Now
	return *summary, err
}

// HistoryAppend implements history_append.
func (t *Tx) HistoryAppend(c Caller, in *abi.HistoryAppendInput) (abi.Empty, error) {
	conversation, err := conversationFor(c, in.Conversation)
	if err != nil {
		return abi.Empty{}, err
	}
	return abi.Empty{}, t.appendHistory(c.AgentID, conversation, in)
}

func (t *Tx) appendHistory(agentID string, conversation store.Conversation, in *abi.HistoryAppendInput) error {
	summary, err := t.touch(agentID, conversation)
	if err != nil || in.IfEmpty && summary.Exchanges > 0 || len(in.Entries) == 0 && !in.Restart {
		return err
	}
	if in.Restart {
		summary.Start = summary.Exchanges
		summary.StartsWithSystem = false
	}
	for _, entries := range splitExchanges(in.Entries) {
		first := summary.Exchanges == summary.Start
		if first {
			summary.StartsWithSystem = entries[0].Role == abi.RoleSystem
		}
		exchange := store.Exchange{
			Position: summary.Exchanges, At: t.Now, Restart: first && summary.Start > 0, Bytes: sizeOf(entries), Entries: entries,
		}
		t.Conversations().Append(agentID, conversation, exchange)
		summary.Exchanges++
		summary.Bytes += exchange.Bytes
	}
	t.Conversations().Put(summary)
	return nil
}

// splitExchanges cuts before each user's entry, and after a system entry that comes first.
func splitExchanges(entries []abi.HistoryEntry) (exchanges [][]abi.HistoryEntry) {
	start := 0
	for i := 1; i <= len(entries); i++ {
		if i == len(entries) || entries[i].Role == abi.RoleUser || i == 1 && entries[0].Role == abi.RoleSystem {
			exchanges = append(exchanges, entries[start:i])
			start = i
		}
	}
	return exchanges
}

// entryOverhead stands for the keys around an entry's text.
const entryOverhead = 32

// sizeOf estimates what entries add to a prompt, which has an entry's data or else its text.
func sizeOf(entries []abi.HistoryEntry) (size int64) {
	for _, e := range entries {
		size += int64(max(len(e.Data), len(e.Text)+entryOverhead))
	}
	return size
}

// HistoryRead implements history_read. It reads only the exchanges that it returns.
func (t *Tx) HistoryRead(c Caller, in *abi.HistoryReadInput) (result abi.HistoryReadResult, err error) {
	conversation, err := conversationFor(c, in.Conversation)
	if err != nil {
		return result, err
	}
	result, err = t.readStored(c, conversation, in.MaxBytes)
	if err != nil {
		return result, err
	}
	stored := len(result.Entries)
	err = t.addWaiting(&result, c.AgentID, conversation)
	result.WaitingEntries = len(result.Entries) - stored
	return result, err
}

func (t *Tx) readStored(c Caller, conversation store.Conversation, maxBytes int) (result abi.HistoryReadResult, err error) {
	summary, err := t.Conversations().Get(c.AgentID, conversation)
	if summary == nil {
		return result, err
	}
	maxExchangeBytes := int64(maxBytes) / 2
	read := func(from, to int64) (entries []abi.HistoryEntry) {
		// Errors are sticky, so the last read returns any of them.
		err = t.Conversations().Exchanges(c.AgentID, conversation, from, to, func(e store.Exchange) bool {
			entries = append(entries, abridge(e, maxExchangeBytes)...)
			return true
		})
		return entries
	}
	start := summary.Start
	if summary.StartsWithSystem {
		result.Entries = read(start, start)
		start++
	}
	oldest, err := t.oldestThatFits(summary, start, int64(maxBytes))
	if err != nil {
		return result, err
	}
	result.Entries = append(result.Entries, read(oldest, summary.Exchanges-1)...)
	result.More = oldest > start
	return result, err
}

// oldestThatFits returns the position from which a history, once abridged, is no larger than maxBytes.
func (t *Tx) oldestThatFits(summary *store.ConversationSummary, start, maxBytes int64) (int64, error) {
	oldest := summary.Exchanges
	room := maxBytes
	for oldest > start {
		// A large exchange has to be read to be measured, and that cannot happen during a scan.
		var large *store.Exchange
		err := t.Conversations().Sizes(summary.AgentID, summary.Conversation, start, oldest-1, func(e store.Exchange) bool {
			if e.Bytes > maxBytes/2 {
				large = &e
			} else if e.Bytes <= room {
				room -= e.Bytes
				oldest = e.Position
			}
			return oldest == e.Position
		})
		if err != nil || large == nil {
			return oldest, err
		}
		at := large.Position
		err = t.Conversations().Exchanges(summary.AgentID, summary.Conversation, at, at, func(e store.Exchange) bool {
			room -= max(sizeOf(abridge(e, maxBytes/2)), e.Bytes/64) // the second bounds what one call reads
			return false
		})
		if err != nil || room < 0 && oldest < summary.Exchanges {
			return oldest, err
		}
		oldest = large.Position
	}
	return oldest, nil
}

// abridge keeps a large exchange from pushing the rest of a conversation out. It leaves out the tools' steps and the
// plugin's own form, in which a provider may need those steps. Then it shortens the longest texts until the exchange fits.
func abridge(e store.Exchange, maxBytes int64) []abi.HistoryEntry {
	if e.Bytes <= maxBytes {
		return e.Entries
	}
	var kept []abi.HistoryEntry
	var lengths []int
	for _, entry := range e.Entries {
		if entry.Role != abi.RoleTool && entry.Text != "" {
			kept = append(kept, abi.HistoryEntry{Role: entry.Role, Text: entry.Text})
			lengths = append(lengths, len(entry.Text))
		}
	}
	const markBytes = 32
	limit := fairShare(lengths, int(maxBytes)-len(kept)*(entryOverhead+markBytes))
	for i, entry := range kept {
		kept[i].Text = clip.WithSize(entry.Text, limit)
	}
	return kept
}

// fairShare returns the greatest limit on each length under which their sum is within total.
func fairShare(lengths []int, total int) int {
	slices.Sort(lengths)
	for i, length := range lengths {
		share := max(0, total/(len(lengths)-i))
		if length > share {
			return share
		}
		total -= length
	}
	return abi.MaxPayloadBytes
}

package queue

import (
	"slices"

	"github.com/macp-host/macp-host/host/internal/store"
)

// A line is the pending deliveries of one conversation, without those whose turn waits.
// Only concurrent plugins ask for lines, so a queue builds them, and its counts by sender, at the first request.

// SetTurn changes an item's turn, and with it perhaps the item's conversation.
func (q *Queue) SetTurn(item *Item, turn store.Turn) {
	q.unindex(item)
	item.Turn = turn
	q.index(item)
	q.minLiveThrough = min(q.minLiveThrough, item.LiveThrough)
}

func (q *Queue) buildLines() {
	if q.lines != nil {
		return
	}
	q.lines = map[store.Conversation][]*store.QueueItem{}
	q.bySender = map[string]int64{}
	q.inTurn = 0
	for item := range q.All() {
		q.index(item)
	}
}

func (q *Queue) index(item *Item) {
	if item.InTurn() {
		q.inTurn++
	}
	if item.Waiting() {
		q.noteWait(item)
	}
	if q.lines == nil || item.Waiting() {
		return
	}
	q.bySender[item.SenderID]++
	conversation := item.Conversation(&item.Ref)
	line := q.lines[conversation]
	i, _ := slices.BinarySearchFunc(line, &item.QueueItem, inOrderSent)
	q.lines[conversation] = slices.Insert(line, i, &item.QueueItem)
}

func (q *Queue) noteWait(item *Item) {
	if q.minWakeAtMs == 0 || item.Turn.WakeAtMs < q.minWakeAtMs {
		q.minWakeAtMs = item.Turn.WakeAtMs
	}
}

func (q *Queue) unindex(item *Item) {
	if item.InTurn() {
		q.inTurn--
	}
	if q.lines == nil || item.Waiting() {
		return
	}
	q.bySender[item.SenderID]--
	if q.bySender[item.SenderID] == 0 {
		delete(q.bySender, item.SenderID)
	}
	conversation := item.Conversation(&item.Ref)
	switch line := q.lines[conversation]; {
	case len(line) == 1:
		delete(q.lines, conversation)
	case line[0] == &item.QueueItem:
		line[0] = nil
		q.lines[conversation] = line[1:]
	default:
		i := slices.Index(line, &item.QueueItem)
		q.lines[conversation] = slices.Delete(line, i, i+1)
	}
}

func (load Reader) withLines(agentID string) (*Queue, error) {
	q, err := load(agentID)
	if err != nil {
		return new(Queue), err
	}
	q.buildLines()
	return q, nil
}

func (load Reader) Line(agentID string, c store.Conversation) ([]*store.QueueItem, error) {
	q, err := load.withLines(agentID)
	return q.lines[c], err
}

func (load Reader) Lines(agentID string, visit func([]*store.QueueItem)) error {
	q, err := load.withLines(agentID)
	for _, line := range q.lines {
		visit(line)
	}
	return err
}

func (load Reader) CountFrom(agentID, senderID string) (int64, error) {
	q, err := load.withLines(agentID)
	return q.bySender[senderID], err
}

package console

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	pageRows = 100
	// scanTime is how long one request may look back through the deliveries.
	scanTime = 200 * time.Millisecond
	// trafficWindow is how many of the latest deliveries the graph covers.
	trafficWindow = 10_000
	shownLength   = 65536
)

// Row is a delivery in a list.
type Row struct {
	DeliveryID string       `json:"deliveryId"`
	At         string       `json:"at"`
	From       string       `json:"from"`
	To         string       `json:"to"`
	ChannelID  string       `json:"channelId"`
	Priority   abi.Priority `json:"priority"`
	Type       string       `json:"type"`
	State      string       `json:"state"`
	Preview    string       `json:"preview"`
}

func rowOf(d store.DeliverySummary) Row {
	return Row{d.DeliveryID, store.FormatTime(d.SentAt), d.From, d.AgentID, d.ChannelID, d.Priority, d.Type, d.State, d.Text}
}

// Page is some deliveries, the newest first.
type Page struct {
	Rows []Row `json:"rows"`
	// Older is the next page's Through, or 0 if there is none.
	Older int64 `json:"older"`
}

// Filter selects deliveries. A zero field matches all.
type Filter struct {
	// Through is the position to go back from.
	Through int64
	// AgentID is the sender or the recipient.
	AgentID, ChannelID, State string
	MinPriority               abi.Priority
	// Text is in the type or the content, ignoring case.
	Text string
}

func (f Filter) matches(d store.DeliverySummary) bool {
	hasText := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text)) }
	return d.Priority >= f.MinPriority &&
		(f.AgentID == "" || f.AgentID == d.From || f.AgentID == d.AgentID) &&
		(f.ChannelID == "" || f.ChannelID == d.ChannelID) &&
		(f.State == "" || f.State == d.State) &&
		(f.Text == "" || hasText(d.Type) || hasText(d.Text))
}

// Messages scans backwards until it has a full page or runs out of time. Page.Older says where to continue.
func (c *Console) Messages(ctx context.Context, f Filter) (page Page, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		found, reached, err := findDeliveries(t, f)
		if err != nil {
			return err
		}
		deadline := time.Now().Add(scanTime)
		for _, ref := range found {
			if len(page.Rows) > 0 && time.Now().After(deadline) {
				reached = ref.Position + 1
				break
			}
			summary, err := t.Overview().Summary(ref.DeliveryID)
			if err != nil {
				return err
			}
			if summary != nil {
				page.Rows = append(page.Rows, rowOf(*summary))
			}
		}
		page.Older, err = t.Overview().PositionUpTo(reached - 1)
		if err != nil {
			return err
		}
		return ctx.Err()
	})
	return page, err
}

// findDeliveries returns up to a page of matches, and the position of the last delivery that it looked at.
func findDeliveries(t *bus.Tx, f Filter) (found []store.Ref, reached int64, err error) {
	deadline := time.Now().Add(scanTime)
	err = t.Overview().ScanBackward(cmp.Or(f.Through, math.MaxInt64), f.Text != "", func(d store.DeliverySummary) bool {
		reached = d.Position
		if f.matches(d) {
			found = append(found, d.Ref)
		}
		return len(found) < pageRows && time.Now().Before(deadline)
	})
	return found, reached, err
}

// Detail is one delivery, and what became of it.
type Detail struct {
	Delivery abi.Delivery    `json:"delivery"`
	History  []DeliveryEvent `json:"history"`
	// Copies lists the message's first deliveries, and CopyCount counts all of them.
	Copies     []Row `json:"copies"`
	CopyCount  int   `json:"copyCount"`
	DeadLetter bool  `json:"deadLetter"`
}

// DeliveryEvent is one event in a delivery's history.
type DeliveryEvent struct {
	At     string `json:"at"`
	What   string `json:"what"`
	Detail string `json:"detail"`
}

// Delivery returns a delivery, with the start of its content.
func (c *Console) Delivery(ctx context.Context, deliveryID string) (detail Detail, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		row, err := t.Deliveries().Get(deliveryID)
		if err != nil {
			return err
		}
		if row == nil {
			return abi.Errorf(abi.ErrNotFound, "there is no delivery %.80q; retention may have removed it", deliveryID)
		}
		detail.Delivery, _ = bus.Decode(row)
		detail.Delivery.Content = fmt.Sprintf("%.*s", shownLength, detail.Delivery.Content)
		// After a query fails, the later queries return its error, so only the last one is checked.
		steps, _ := t.Overview().History(deliveryID)
		slices.SortStableFunc(steps, func(a, b store.DeliveryEvent) int { return a.At.Compare(b.At) })
		cancelled := slices.ContainsFunc(steps, func(s store.DeliveryEvent) bool { return s.What == "message.cancel" })
		for _, s := range steps {
			if cancelled && strings.HasPrefix(s.What, "dead_letter") {
				continue // that is only how a cancellation is stored
			}
			detail.History = append(detail.History, DeliveryEvent{store.FormatTime(s.At), s.What, s.Detail})
		}
		copies, _ := t.Deliveries().OfMessage(row.MessageID)
		for _, other := range copies[:min(len(copies), pageRows)] {
			detail.Copies = append(detail.Copies, Row{DeliveryID: other.DeliveryID, To: other.AgentID, State: other.State})
		}
		open, err := t.DeadLetters().List(store.DeadLetterQuery{DeliveryID: deliveryID, Limit: 1})
		detail.CopyCount, detail.DeadLetter = len(copies), len(open) > 0
		return err
	})
	return detail, err
}

// DeadLetter is a dead letter in a list. Its row has only the ids if another program has deleted the message.
type DeadLetter struct {
	Row
	Reason   string `json:"reason"`
	Error    string `json:"error"`
	Attempts int    `json:"attempts"`
}

// DeadLetters lists the oldest dead letters of one agent, or of all agents if agentID is empty.
func (c *Console) DeadLetters(ctx context.Context, agentID string) (letters []DeadLetter, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		found, err := t.DeadLetters().List(store.DeadLetterQuery{AgentID: agentID, Limit: pageRows})
		for _, d := range found {
			letter := DeadLetter{Row{DeliveryID: d.DeliveryID, To: d.AgentID}, d.Reason, d.Error, d.Attempts}
			summary, err := t.Overview().Summary(d.DeliveryID)
			if err != nil {
				return err
			}
			if summary != nil {
				letter.Row = rowOf(*summary)
			}
			letter.At = store.FormatTime(d.At)
			letters = append(letters, letter)
		}
		return err
	})
	return letters, err
}

// Flow counts the deliveries from one agent to another, directly or through one channel.
type Flow struct {
	From      string `json:"from"`
	To        string `json:"to"`
	ChannelID string `json:"channelId"`
	Count     int    `json:"count"`
}

// Traffic counts the latest deliveries by sender, recipient and channel.
func (c *Console) Traffic(ctx context.Context) (flows []Flow, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		index := map[Flow]int{}
		seen := 0
		deadline := time.Now().Add(scanTime)
		return t.Overview().ScanBackward(math.MaxInt64, false, func(d store.DeliverySummary) bool {
			flow := Flow{From: d.From, To: d.AgentID, ChannelID: d.ChannelID}
			if _, known := index[flow]; !known {
				index[flow] = len(flows)
				flows = append(flows, flow)
			}
			flows[index[flow]].Count++
			seen++
			return seen < trafficWindow && time.Now().Before(deadline)
		})
	})
	return flows, err
}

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
	// skimTime is how long one request may look back through the deliveries.
	skimTime = 200 * time.Millisecond
	// trafficWindow is how many of the latest deliveries the graph is of.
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

func rowOf(g store.DeliverySummary) Row {
	return Row{g.DeliveryID, store.FormatTime(g.SentAt), g.From, g.AgentID, g.ChannelID, g.Priority, g.Type, g.State, g.Text}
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
	// Text is in the type or the content, in either case.
	Text string
}

func (f Filter) takes(g store.DeliverySummary) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text)) }
	return g.Priority >= f.MinPriority && slices.Contains([]string{"", g.From, g.AgentID}, f.AgentID) &&
		cmp.Or(f.ChannelID, g.ChannelID) == g.ChannelID && cmp.Or(f.State, g.State) == g.State && (f.Text == "" || has(g.Type) || has(g.Text))
}

// Messages goes back until it has a page or its time is up, and says where it got to.
func (c *Console) Messages(ctx context.Context, f Filter) (page Page, err error) {
	err = c.read(ctx, func(t *bus.Tx) (err error) {
		var found []store.Ref
		var reached int64
		deadline := time.Now().Add(skimTime)
		_ = t.Overview().ScanBackward(cmp.Or(f.Through, math.MaxInt64), f.Text != "", func(g store.DeliverySummary) bool { // an error sticks
			if reached = g.Position; f.takes(g) {
				found = append(found, g.Ref)
			}
			return len(found) < pageRows && time.Now().Before(deadline)
		})
		deadline = time.Now().Add(skimTime)
		for _, ref := range found {
			if len(page.Rows) > 0 && time.Now().After(deadline) {
				reached = ref.Position + 1
				break
			} else if g, _ := t.Overview().Summary(ref.DeliveryID); g != nil {
				page.Rows = append(page.Rows, rowOf(*g))
			}
		}
		page.Older, err = t.Overview().PositionUpTo(reached - 1)
		return cmp.Or(err, ctx.Err())
	})
	return page, err
}

// Detail is one delivery, and what became of it.
type Detail struct {
	Delivery abi.Delivery `json:"delivery"`
	History  []Step       `json:"history"`
	// Copies has the message's first deliveries, of CopyCount.
	Copies     []Row `json:"copies"`
	CopyCount  int   `json:"copyCount"`
	DeadLetter bool  `json:"deadLetter"`
}

// Step is a store.Step.
type Step struct {
	At     string `json:"at"`
	What   string `json:"what"`
	Detail string `json:"detail"`
}

// Delivery returns one, with the start of its content.
func (c *Console) Delivery(ctx context.Context, deliveryID string) (detail Detail, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		row, err := t.Deliveries().Get(deliveryID)
		if row == nil && err == nil {
			return abi.Errorf(abi.ErrNotFound, "there is no delivery %.80q; retention may have removed it", deliveryID)
		} else if err != nil {
			return err
		}
		detail.Delivery, _ = bus.Decode(row)
		detail.Delivery.Content = fmt.Sprintf("%.*s", shownLength, detail.Delivery.Content)
		// An error sticks, and comes back from the last.
		steps, _ := t.Overview().History(deliveryID)
		slices.SortStableFunc(steps, func(a, b store.Step) int { return a.At.Compare(b.At) })
		for _, s := range steps {
			detail.History = append(detail.History, Step{store.FormatTime(s.At), s.What, s.Detail})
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

// DeadLetter is one in a list. Its row has only the ids if another program has deleted the message.
type DeadLetter struct {
	Row
	Reason   string `json:"reason"`
	Error    string `json:"error"`
	Attempts int    `json:"attempts"`
}

// DeadLetters lists the oldest: of one agent, or with "" of all.
func (c *Console) DeadLetters(ctx context.Context, agentID string) (letters []DeadLetter, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		found, err := t.DeadLetters().List(store.DeadLetterQuery{AgentID: agentID, Limit: pageRows})
		for _, d := range found {
			letter := DeadLetter{Row{DeliveryID: d.DeliveryID, To: d.AgentID}, d.Reason, d.Error, d.Attempts}
			if g, err := t.Overview().Summary(d.DeliveryID); err != nil {
				return err
			} else if g != nil {
				letter.Row = rowOf(*g)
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

// Traffic says who has written to whom of late.
func (c *Console) Traffic(ctx context.Context) (flows []Flow, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		index, seen, deadline := map[Flow]int{}, 0, time.Now().Add(skimTime)
		return t.Overview().ScanBackward(math.MaxInt64, false, func(g store.DeliverySummary) bool {
			flow := Flow{From: g.From, To: g.AgentID, ChannelID: g.ChannelID}
			if _, known := index[flow]; !known {
				index[flow], flows = len(flows), append(flows, flow)
			}
			flows[index[flow]].Count++
			seen++
			return seen < trafficWindow && time.Now().Before(deadline)
		})
	})
	return flows, err
}

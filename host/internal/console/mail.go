package console

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	pageRows = 100
	// A search goes back a window at a time until its time is up, and says where it got to.
	searchWindow = 2000
	searchTime   = 200 * time.Millisecond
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

func rowOf(g store.Glance) Row {
	return Row{g.DeliveryID, store.FormatTime(g.SentAt), g.From, g.AgentID, g.ChannelID, g.Priority, g.Type, g.State, g.Preview}
}

// Page is some deliveries, the newest first.
type Page struct {
	Rows []Row `json:"rows"`
	// Older is the next page's Through, or 0 if there is none.
	Older int64 `json:"older"`
}

// Messages returns a page of those that match, from q.Through back, or from the newest.
func (c *Console) Messages(ctx context.Context, q store.GlanceQuery) (page Page, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		older, err := t.PositionUpTo(cmp.Or(q.Through, math.MaxInt64))
		for deadline := time.Now().Add(searchTime); err == nil && older > 0 && len(page.Rows) < pageRows && time.Now().Before(deadline); {
			q.Through, q.After, q.Limit = older, older-searchWindow, pageRows-len(page.Rows)
			found, _ := t.Glances(q) // an error sticks
			for _, g := range found {
				page.Rows = append(page.Rows, rowOf(g))
			}
			if len(found) == q.Limit {
				q.After = found[len(found)-1].Position - 1
			}
			older, err = t.PositionUpTo(q.After) // retention leaves gaps
		}
		page.Older = older
		return err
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
		row, err := t.Delivery(deliveryID)
		if row == nil && err == nil {
			return abi.Errorf(abi.ErrNotFound, "there is no delivery %.80q; retention may have removed it", deliveryID)
		} else if err != nil {
			return err
		}
		detail.Delivery, _ = bus.Open(row)
		detail.Delivery.Content = fmt.Sprintf("%.*s", shownLength, detail.Delivery.Content)
		// An error sticks, and comes back from the last.
		steps, _ := t.History(deliveryID)
		slices.SortStableFunc(steps, func(a, b store.Step) int { return a.At.Compare(b.At) })
		for _, s := range steps {
			detail.History = append(detail.History, Step{store.FormatTime(s.At), s.What, s.Detail})
		}
		copies, _ := t.Copies(row.MessageID)
		for _, other := range copies[:min(len(copies), pageRows)] {
			detail.Copies = append(detail.Copies, Row{DeliveryID: other.DeliveryID, To: other.AgentID, State: other.State})
		}
		open, err := t.DeadLetters(store.DeadLetterQuery{DeliveryID: deliveryID, Limit: 1})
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
		found, err := t.DeadLetters(store.DeadLetterQuery{AgentID: agentID, Limit: pageRows})
		for _, d := range found {
			letter := DeadLetter{Row{DeliveryID: d.DeliveryID, To: d.AgentID}, d.Reason, d.Error, d.Attempts}
			if glances, err := t.Glances(store.GlanceQuery{DeliveryID: d.DeliveryID, Limit: 1}); err != nil {
				return err
			} else if len(glances) > 0 {
				letter.Row = rowOf(glances[0])
			}
			letter.At = store.FormatTime(d.At)
			letters = append(letters, letter)
		}
		return err
	})
	return letters, err
}

// Traffic says who has written to whom of late.
func (c *Console) Traffic(ctx context.Context) (flows []store.Flow, err error) {
	err = c.read(ctx, func(t *bus.Tx) error {
		last, err := t.PositionUpTo(math.MaxInt64)
		if err == nil {
			flows, err = t.Traffic(last - trafficWindow)
		}
		return err
	})
	return flows, err
}

func (c *Console) read(ctx context.Context, fn func(*bus.Tx) error) error {
	return c.core.Dispatcher.Bus.Read(ctx, fn)
}

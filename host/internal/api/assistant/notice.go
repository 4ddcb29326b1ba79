package assistant

import (
	"errors"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// A notice comes with every result until its mail is acknowledged, so it is kept small.
const (
	maxUrgent   = 5
	maxLookedAt = 1000
)

// Notice is what an assistant is told without having asked.
type Notice struct {
	// Notes are the host's own words.
	Notes      []string `json:"notes,omitempty"`
	LostClaims []string `json:"lostClaims,omitempty"`
	// Mail is pending, and either urgent or a reply to the assistant. What no poll has returned is first.
	Mail     []Mail `json:"mail,omitempty"`
	MoreMail int    `json:"moreMail,omitzero"`
}

// Empty reports whether there is nothing to tell.
func (n Notice) Empty() bool { return len(n.Notes)+len(n.Mail) == 0 }

// Mail is a look at a delivery, which does not count as receiving it.
type Mail struct {
	DeliveryID string `json:"deliveryId"`
	MessageID  string `json:"messageId"`
	From       string `json:"from"`
	ChannelID  string `json:"channelId,omitzero"`
	Priority   string `json:"priority"`
	Type       string `json:"type"`
	ReplyTo    string `json:"replyTo,omitzero"`
	Content    string `json:"content"`
	Truncated  bool   `json:"truncated,omitzero"`
	// Polled reports that a poll has returned it.
	Polled bool `json:"polled,omitzero"`
}

func (v *visit) note(t *bus.Tx, format string, args ...any) {
	t.After(func() { v.answer.Notice.Notes = append(v.answer.Notice.Notes, fmt.Sprintf(format, args...)) })
}

// peek finds the mail to tell of, apart from what the result holds.
func (v *visit) peek(t *bus.Tx, result any) error {
	if _, err := t.ActiveSession(v.caller, abi.ErrSessionUnknown); err != nil {
		return nil // it has just left, and could acknowledge nothing
	}
	poll, _ := result.(abi.PollResult)
	var found []Mail
	query := store.PendingQuery{AgentID: v.caller.AgentID, Now: t.Now, MinPriority: abi.Steering, OrReplies: true, Limit: maxLookedAt}
	if err := t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		if !slices.ContainsFunc(poll.Deliveries, func(given abi.Delivery) bool { return given.DeliveryID == d.DeliveryID }) {
			found = append(found, preview(d))
		}
		return true
	}); err != nil {
		return err
	}
	var fresh, polled []Mail
	for _, m := range found {
		if priority, _ := abi.ParsePriority(m.Priority); priority < abi.Steering {
			if own, err := t.Authored(v.caller.AgentID, m.ReplyTo); err != nil {
				return err
			} else if !own {
				continue
			}
		}
		if m.Polled {
			polled = append(polled, m)
		} else {
			fresh = append(fresh, m)
		}
	}
	all := slices.Concat(fresh, polled)
	n := min(len(all), maxUrgent)
	v.answer.Notice.Mail, v.answer.Notice.MoreMail = all[:n], len(all)-n
	return nil
}

func preview(row *store.Delivery) Mail {
	d, _ := bus.Decode(row)
	m := Mail{
		DeliveryID: d.DeliveryID, MessageID: d.MessageID, From: d.From.AgentID, ChannelID: row.ChannelID, Priority: d.Priority.String(),
		Type: d.Type, ReplyTo: d.ReplyTo, Content: fmt.Sprintf("%.500s", d.Content), Polled: d.State == store.Surfaced,
	}
	m.Truncated = len(m.Content) < len(d.Content)
	return m
}

const howToServe = `"macp-host serve", run in the project, starts one.`

// noteAbsent says so if the assistant has turned to a plugin that cannot answer.
func (v *visit) noteAbsent(t *bus.Tx, result any, refusal error) error {
	sought := v.Op == "list_tools" || v.Op == "call_tool" || errors.Is(refusal, abi.ErrDestinationUnknown)
	if sought && !v.Host.Serving() {
		v.note(t, "No host is serving this bus, so no plugin is running. %s", howToServe)
	}
	sent, _ := result.(abi.SendResult)
	var absent []string
	for _, id := range sent.RecipientAgentIDs {
		if s, err := t.Sessions().Get(id); err != nil {
			return err
		} else if s.Hosted() && !v.Host.Serves(id) {
			absent = append(absent, id)
		}
	}
	if len(absent) == 0 {
		return nil
	}
	who := fmt.Sprintf("the plugin %q", absent[0])
	if len(absent) > 1 {
		who += fmt.Sprintf(" and %d more", len(absent)-1)
	}
	if v.Host.Serving() {
		v.note(t, `The host is not running %s, so the message waits. "macp-host plugins list" says why.`, who)
	} else {
		v.note(t, "No host is serving %s, so the message waits. %s", who, howToServe)
	}
	return nil
}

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
	maxNoticeMail = 5
	maxScanned    = 1000
)

// Notice is what an assistant is told without having asked.
type Notice struct {
	// Notes are written by the host itself, and never by another agent.
	Notes      []string `json:"notes,omitempty"`
	LostClaims []string `json:"lostClaims,omitempty"`
	// Mail lists the pending deliveries that are urgent or are replies to the assistant.
	// Those that no poll has returned come first.
	Mail []Mail `json:"mail,omitempty"`
	// MoreMail counts the deliveries that did not fit in Mail.
	MoreMail int `json:"moreMail,omitzero"`
}

// Empty reports whether there is nothing to tell.
func (n Notice) Empty() bool { return len(n.Notes) == 0 && len(n.Mail) == 0 }

// Mail is a preview of a delivery. Seeing it does not count as receiving the delivery.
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
	// Polled reports that a poll has already returned the delivery.
	Polled bool `json:"polled,omitzero"`
}

// addNote adds a note to the notice, if the transaction succeeds.
func (h *handler) addNote(t *bus.Tx, format string, args ...any) {
	t.After(func() { h.answer.Notice.Notes = append(h.answer.Notice.Notes, fmt.Sprintf(format, args...)) })
}

// addMail adds urgent mail and replies to the notice, except for the deliveries that the result already holds.
func (h *handler) addMail(t *bus.Tx, result any) error {
	if _, err := t.ActiveSession(h.caller, abi.ErrSessionUnknown); err != nil {
		return nil // the assistant has just left, and could not acknowledge anything
	}
	poll, _ := result.(abi.PollResult)
	candidates, err := h.pendingMail(t, poll.Deliveries)
	if err != nil {
		return err
	}
	var unpolled, polled []Mail
	for _, mail := range candidates {
		relevant, err := h.isUrgentOrOwnReply(t, mail)
		switch {
		case err != nil:
			return err
		case !relevant:
			continue
		case mail.Polled:
			polled = append(polled, mail)
		default:
			unpolled = append(unpolled, mail)
		}
	}
	all := slices.Concat(unpolled, polled)
	shown := min(len(all), maxNoticeMail)
	h.answer.Notice.Mail = all[:shown]
	h.answer.Notice.MoreMail = len(all) - shown
	return nil
}

// pendingMail previews the pending deliveries that are urgent or are replies to anyone, except for the excluded ones.
func (h *handler) pendingMail(t *bus.Tx, excluded []abi.Delivery) ([]Mail, error) {
	var found []Mail
	query := store.PendingQuery{AgentID: h.caller.AgentID, Now: t.Now, MinPriority: abi.Steering, OrReplies: true, Limit: maxScanned}
	err := t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		if !slices.ContainsFunc(excluded, func(other abi.Delivery) bool { return other.DeliveryID == d.DeliveryID }) {
			found = append(found, preview(d))
		}
		return true
	})
	return found, err
}

// isUrgentOrOwnReply reports whether mail is urgent, or answers a message that the assistant wrote.
func (h *handler) isUrgentOrOwnReply(t *bus.Tx, mail Mail) (bool, error) {
	if priority, _ := abi.ParsePriority(mail.Priority); priority >= abi.Steering {
		return true, nil
	}
	return t.Authored(h.caller.AgentID, mail.ReplyTo)
}

func preview(row *store.Delivery) Mail {
	d, _ := bus.Decode(row)
	content := fmt.Sprintf("%.500s", d.Content)
	return Mail{
		DeliveryID: d.DeliveryID,
		MessageID:  d.MessageID,
		From:       d.From.AgentID,
		ChannelID:  row.ChannelID,
		Priority:   d.Priority.String(),
		Type:       d.Type,
		ReplyTo:    d.ReplyTo,
		Content:    content,
		Truncated:  len(content) < len(d.Content),
		Polled:     d.State == store.Surfaced,
	}
}

const howToServe = `"macp-host serve", run in the project, starts one.`

// noteIfNoHost adds a note if the assistant may have been looking for a plugin while no host is serving.
func (h *handler) noteIfNoHost(t *bus.Tx, opErr error) {
	op := h.request.Op
	wantedPlugin := op == "list_tools" || op == "call_tool" || errors.Is(opErr, abi.ErrDestinationUnknown)
	if wantedPlugin && !h.Plugins.Serving() {
		h.addNote(t, "No host is serving this bus, so no plugin is running. %s", howToServe)
	}
}

// noteStoppedRecipients adds a note if the operation sent a message to plugins that are not running.
func (h *handler) noteStoppedRecipients(t *bus.Tx, result any) error {
	sent, _ := result.(abi.SendResult)
	var stopped []string
	for _, id := range sent.RecipientAgentIDs {
		session, err := t.Sessions().Get(id)
		if err != nil {
			return err
		}
		if session.Hosted() && !h.Plugins.Serves(id) {
			stopped = append(stopped, id)
		}
	}
	if len(stopped) == 0 {
		return nil
	}
	who := fmt.Sprintf("the plugin %q", stopped[0])
	if len(stopped) > 1 {
		who += fmt.Sprintf(" and %d more", len(stopped)-1)
	}
	if h.Plugins.Serving() {
		h.addNote(t, `The host is not running %s, so the message waits. "macp-host plugins list" says why.`, who)
	} else {
		h.addNote(t, "No host is serving %s, so the message waits. %s", who, howToServe)
	}
	return nil
}

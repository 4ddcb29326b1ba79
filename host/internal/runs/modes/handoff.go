package modes

import (
	"cmp"
	"slices"
	"time"
)

const (
	offered  = "Offered"
	accepted = "Accepted"
	declined = "Declined"
)

type handoff struct {
	Offers map[string]*offer `json:"offers"`
	// latest is the only one that can be pending or accepted.
	latest *offer
}

type offer struct {
	Target      string `json:"target_participant"`
	Disposition string `json:"disposition"`
	at          time.Time
}

// handoffPayload has the fields of all four messages.
type handoffPayload struct {
	HandoffID   string `json:"handoff_id" check:"required,nonblank,max=1024"`
	Target      string `json:"target_participant"`
	Scope       string `json:"scope"`
	Reason      string `json:"reason"`
	ContentType string `json:"content_type"`
	AcceptedBy  string `json:"accepted_by"`
	DeclinedBy  string `json:"declined_by"`
}

func newHandoff() mode { return &handoff{Offers: map[string]*offer{}} }

func (h *handoff) rules() map[string]rule {
	return map[string]rule{
		"HandoffOffer": on(h.offer).sentBy(initiator), "HandoffContext": on(h.known).sentBy(initiator),
		"HandoffAccept": on(h.answer), "HandoffDecline": on(h.answer),
	}
}

func (h *handoff) offer(t *Parameters, m Message, p *handoffPayload) error {
	switch {
	case h.Offers[p.HandoffID] != nil:
		return invalid("there is already an offer %q", p.HandoffID)
	case p.Target == m.Sender || !slices.Contains(t.Participants, p.Target):
		return invalid("target_participant must be another participant")
	case h.latest != nil && h.latest.Disposition != declined:
		return invalid("the offer to %q is pending or accepted", h.latest.Target)
	}
	h.latest = &offer{Target: p.Target, Disposition: offered, at: m.At}
	h.Offers[p.HandoffID] = h.latest
	return nil
}

func (h *handoff) known(_ *Parameters, _ Message, p *handoffPayload) error {
	if h.Offers[p.HandoffID] == nil {
		return invalid("there is no offer %q", p.HandoffID)
	}
	return nil
}

func (h *handoff) answer(t *Parameters, m Message, p *handoffPayload) error {
	o := h.Offers[p.HandoffID]
	switch named := cmp.Or(ownName("accepted_by", p.AcceptedBy, m), ownName("declined_by", p.DeclinedBy, m)); {
	case o == nil:
		return h.known(t, m, p)
	case m.Sender != o.Target:
		return forbidden("offer %q was made to %q", p.HandoffID, o.Target)
	case named != nil:
		return named
	case o.Disposition != offered:
		return invalid("offer %q has had its answer", p.HandoffID)
	case m.Type == "HandoffAccept":
		o.Disposition = accepted
	default:
		o.Disposition = declined
	}
	return nil
}

func (h *handoff) commit(t *Parameters, _ bool, at time.Time) error {
	patience := t.Rules.Acceptance.ImplicitAcceptTimeoutMs
	if h.latest != nil && h.latest.Disposition == offered && patience > 0 && at.Sub(h.latest.at).Milliseconds() >= patience {
		h.latest.Disposition = accepted
	}
	if h.latest == nil || len(h.Offers) == 1 && h.latest.Disposition == offered {
		return invalid("a Commitment needs an offer that has been answered")
	}
	return nil
}

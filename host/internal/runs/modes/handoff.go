package modes

import (
	"slices"
	"time"
)

const (
	offered  = "Offered"
	accepted = "Accepted"
	declined = "Declined"
)

// handoff is the mode in which the initiator offers its responsibility to one participant at a time.
type handoff struct {
	Offers map[string]*offer `json:"offers"`
	// latest is the most recent offer. All earlier offers were declined.
	latest *offer
}

type offer struct {
	Target      string `json:"target_participant"`
	Disposition string `json:"disposition"`
	madeAt      time.Time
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

func (h *handoff) handlers() map[string]messageHandler {
	return map[string]messageHandler{
		"HandoffOffer":   handle(h.offer).sentBy(onlyInitiator),
		"HandoffContext": handle(h.checkOfferExists).sentBy(onlyInitiator),
		"HandoffAccept":  handle(h.answer),
		"HandoffDecline": handle(h.answer),
	}
}

func (h *handoff) offer(params *Parameters, m Message, p *handoffPayload) error {
	switch {
	case h.Offers[p.HandoffID] != nil:
		return invalid("there is already an offer %q", p.HandoffID)
	case p.Target == m.Sender || !slices.Contains(params.Participants, p.Target):
		return invalid("target_participant must be another participant")
	case h.latest != nil && h.latest.Disposition != declined:
		return invalid("the offer to %q is pending or accepted", h.latest.Target)
	}
	h.latest = &offer{Target: p.Target, Disposition: offered, madeAt: m.At}
	h.Offers[p.HandoffID] = h.latest
	return nil
}

func (h *handoff) checkOfferExists(_ *Parameters, _ Message, p *handoffPayload) error {
	if h.Offers[p.HandoffID] == nil {
		return invalid("there is no offer %q", p.HandoffID)
	}
	return nil
}

// answer handles HandoffAccept and HandoffDecline.
func (h *handoff) answer(params *Parameters, m Message, p *handoffPayload) error {
	if err := h.checkOfferExists(params, m, p); err != nil {
		return err
	}
	o := h.Offers[p.HandoffID]
	if m.Sender != o.Target {
		return forbidden("offer %q was made to %q", p.HandoffID, o.Target)
	}
	if err := checkNamesSender("accepted_by", p.AcceptedBy, m); err != nil {
		return err
	}
	if err := checkNamesSender("declined_by", p.DeclinedBy, m); err != nil {
		return err
	}
	if o.Disposition != offered {
		return invalid("offer %q has had its answer", p.HandoffID)
	}
	if m.Type == "HandoffAccept" {
		o.Disposition = accepted
	} else {
		o.Disposition = declined
	}
	return nil
}

// commit needs at least one answered offer. The policy may let a pending offer count as accepted after a timeout.
func (h *handoff) commit(params *Parameters, _ bool, at time.Time) error {
	timeoutMs := params.Rules.Acceptance.ImplicitAcceptTimeoutMs
	if h.isPending() && timeoutMs > 0 && at.Sub(h.latest.madeAt).Milliseconds() >= timeoutMs {
		h.latest.Disposition = accepted
	}
	answered := len(h.Offers)
	if h.isPending() {
		answered--
	}
	if answered == 0 {
		return invalid("a Commitment needs an offer that has been answered")
	}
	return nil
}

func (h *handoff) isPending() bool { return h.latest != nil && h.latest.Disposition == offered }

package triggers

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

// deliveryIDRetention is how long a delivery's id is kept to detect duplicates. Stripe can resend an event for that long.
const deliveryIDRetention = 30 * 24 * time.Hour

// Receiver receives the requests to one webhook.
type Receiver struct {
	config.Webhook
	name string
	key  []byte
}

// Receivers returns a Receiver for each webhook, by name. It reads their keys from the environment.
func Receivers(webhooks map[string]config.Webhook, getenv func(string) string) (map[string]Receiver, error) {
	receivers := map[string]Receiver{}
	for _, name := range slices.Sorted(maps.Keys(webhooks)) {
		w := webhooks[name]
		secret := strings.TrimSpace(getenv(w.SecretEnv))
		if secret == "" {
			return nil, fmt.Errorf("webhooks.%s: the variable %s is not set, and without a key anyone could send", name, w.SecretEnv)
		}
		key, err := decodeKey(w.Scheme, secret)
		if err != nil {
			return nil, fmt.Errorf("webhooks.%s: the variable %s %w", name, w.SecretEnv, err)
		}
		receivers[name] = Receiver{Webhook: w, name: name, key: key}
	}
	return receivers, nil
}

// Receipt is the response to a webhook's request.
type Receipt struct {
	MessageID string `json:"messageId,omitzero"`
	// Duplicate reports that a delivery with this id came before, and nothing was sent.
	Duplicate bool `json:"duplicate"`
}

// event is a verified request, decoded.
type event struct {
	// id is used to detect duplicates, and name becomes a relevance tag. Either may be empty.
	id, name string
	content  []byte
	isJSON   bool
}

// HeaderID returns a delivery's id, if the sender puts it in a header.
func HeaderID(header http.Header) string {
	return cmp.Or(header.Get("X-GitHub-Delivery"), standardHeader(header, "Id"))
}

// Receive verifies a request, and sends its body as a message.
// It returns the body of the HTTP response, or nil if the response must have no body.
func (r Receiver) Receive(ctx context.Context, d ops.Dispatcher, header http.Header, body []byte) (answer any, err error) {
	signature, err := r.verify(header, body, time.Now())
	if err != nil {
		return nil, err
	}
	e, err := r.decode(header, body, signature)
	if err != nil {
		return nil, err
	}
	if r.Scheme != slack {
		return r.send(ctx, d, e)
	}
	// Slack tests an address with url_verification and ssl_check, which are not events.
	object := parseObject(e.content)
	if object.text("type") == "url_verification" {
		return map[string]string{"challenge": object.text("challenge")}, nil
	}
	if object.text("ssl_check") != "" {
		return nil, nil
	}
	// Slack would show a response's body to its user, so it gets no receipt.
	_, err = r.send(ctx, d, e)
	return nil, err
}

// decode extracts an event's content, and finds its id and name where the scheme puts them.
// If the request has no id, its signature serves as one, so that the request cannot be replayed.
func (r Receiver) decode(header http.Header, body, signature []byte) (e event, err error) {
	e.content, e.isJSON, err = decodeBody(header, body)
	if err != nil {
		return e, err
	}
	signatureID := hex.EncodeToString(signature)
	switch r.Scheme {
	case gitHub:
		e.id = header.Get("X-GitHub-Delivery")
		if r.DeduplicateBy == "body" {
			e.id = signatureID
		}
		e.name = header.Get("X-GitHub-Event")
	case standard:
		e.id = cmp.Or(standardHeader(header, "Id"), signatureID)
		e.name = parseObject(e.content).text("type")
	case stripe:
		object := parseObject(e.content)
		e.id = cmp.Or(object.text("id"), signatureID)
		e.name = object.text("type")
	case slack:
		object := parseObject(e.content)
		e.id = cmp.Or(object.text("event_id"), signatureID)
		e.name = cmp.Or(parseObject(object["event"]).text("type"), object.text("type"), object.text("command"))
	}
	if e.id != "" {
		if err := shape.CheckName("the delivery's id", e.id); err != nil {
			return e, ops.Invalid(err)
		}
	}
	if shape.CheckName("", e.name) != nil {
		e.name = "" // the name is only a label, so a bad name is no reason to lose the event
	}
	if r.Scheme == gitHub {
		e.content = withEventName(e.content, e.name)
	}
	if len(e.content) > maxContentBytes {
		return e, abi.Errorf(abi.ErrTooLarge, "the content is over %d bytes", maxContentBytes)
	}
	return e, nil
}

// send posts an event as a message, unless an event with the same id was sent before.
func (r Receiver) send(ctx context.Context, d ops.Dispatcher, e event) (Receipt, error) {
	sender := "webhook:" + r.name
	message := newMessage(r.Target, "webhook", string(e.content))
	if e.name != "" {
		message.RelevanceTags = []string{e.name}
	}
	if e.isJSON {
		message.ContentType = "application/json"
	}
	sent, err := d.Post(ctx, sender, message, func(t *bus.Tx) (bool, error) {
		return claimDeliveryID(t, bus.HostPrefix+sender, e.id)
	})
	return Receipt{MessageID: sent.MessageID, Duplicate: sent.MessageID == ""}, err
}

// claimDeliveryID records a delivery's id, and reports false if it is already recorded. An empty id is always new.
func claimDeliveryID(t *bus.Tx, owner, id string) (bool, error) {
	if id == "" {
		return true, nil
	}
	earlier, err := t.Receipts().Get(owner, id, t.Now)
	if err != nil || earlier != nil {
		return false, err
	}
	t.Receipts().Put(owner, id, []byte("{}"), t.Now.Add(deliveryIDRetention))
	return true, nil
}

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

// remembered is how long a delivery's id is. Stripe can send an event again for as long.
const remembered = 30 * 24 * time.Hour

// Receiver is a webhook with its key.
type Receiver struct {
	config.Webhook
	name string
	key  []byte
}

// Receivers looks up the keys.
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
		receivers[name] = Receiver{w, name, key}
	}
	return receivers, nil
}

// Receipt answers a webhook.
type Receipt struct {
	MessageID string `json:"messageId,omitzero"`
	// Duplicate reports that a delivery with this id came before, and nothing was sent.
	Duplicate bool `json:"duplicate"`
}

// event is a verified request, decoded.
type event struct {
	// Either of id and name may be empty.
	id, name string
	content  []byte
	isJSON   bool
}

// HeaderID is a delivery's id, if the sender puts it in a header.
func HeaderID(header http.Header) string {
	return cmp.Or(header.Get("X-GitHub-Delivery"), standardHeader(header, "Id"))
}

// Receive checks a request, and sends its body. The answer is for the sender, and is nil if it must have no body.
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
	// Slack tests an address with these two. It takes any other answer's body as a message for its user.
	switch object := membersOf(e.content); {
	case object.text("type") == "url_verification":
		return map[string]string{"challenge": object.text("challenge")}, nil
	case object.text("ssl_check") == "":
		_, err = r.send(ctx, d, e)
	}
	return nil, err
}

// decode finds the id and the name where the scheme has them. The signature is the
// id of a request that has no other, so that it cannot be replayed.
func (r Receiver) decode(header http.Header, body, signature []byte) (e event, err error) {
	if e.content, e.isJSON, err = decodeBody(header, body); err != nil {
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
		e.name = membersOf(e.content).text("type")
	case stripe:
		object := membersOf(e.content)
		e.id = cmp.Or(object.text("id"), signatureID)
		e.name = object.text("type")
	case slack:
		object := membersOf(e.content)
		e.id = cmp.Or(object.text("event_id"), signatureID)
		e.name = cmp.Or(membersOf(object["event"]).text("type"), object.text("type"), object.text("command"))
	}
	if err := shape.CheckName("the delivery's id", cmp.Or(e.id, "none")); err != nil {
		return e, ops.Invalid(err)
	}
	if shape.CheckName("", e.name) != nil {
		e.name = "" // it is only a label, and no reason to lose the event
	}
	if r.Scheme == gitHub {
		e.content = withEventName(e.content, e.name)
	}
	if len(e.content) > maxContentBytes {
		return e, abi.Errorf(abi.ErrTooLarge, "the content is over %d bytes", maxContentBytes)
	}
	return e, nil
}

func (r Receiver) send(ctx context.Context, d ops.Dispatcher, e event) (Receipt, error) {
	sender, message := "webhook:"+r.name, message(r.Target, "webhook", string(e.content))
	if e.name != "" {
		message.RelevanceTags = []string{e.name}
	}
	if e.isJSON {
		message.ContentType = "application/json"
	}
	sent, err := d.Post(ctx, sender, message, func(t *bus.Tx) (bool, error) {
		if e.id == "" {
			return true, nil
		}
		earlier, err := t.Receipts().Get(bus.HostPrefix+sender, e.id, t.Now)
		if earlier == nil {
			t.Receipts().Put(bus.HostPrefix+sender, e.id, []byte("{}"), t.Now.Add(remembered))
		}
		return earlier == nil, err
	})
	return Receipt{MessageID: sent.MessageID, Duplicate: sent.MessageID == ""}, err
}

package triggers

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/internal/shape"
)

// Webhook sends the body of each request that is signed as GitHub signs.
type Webhook struct {
	// SecretEnv names the variable that holds the key.
	SecretEnv string `json:"secretEnv" check:"required,name"`
	Target
}

func (w Webhook) check() error {
	if w.SecretEnv == "" {
		return errors.New("secretEnv is required")
	}
	return w.Target.check()
}

const (
	// MaxBodyBytes is that of a message's content.
	MaxBodyBytes = 1 << 20
	// remembered is how long a delivery's id is. GitHub redelivers for three days.
	remembered = 30 * 24 * time.Hour
)

// ErrSignature is for a request that is not known to come from the key's holder.
var ErrSignature = abi.Errorf(abi.ErrForbidden, "the header X-Hub-Signature-256 is missing, or is not that of the body")

// Receiver is a webhook with its key.
type Receiver struct {
	Webhook
	name string
	key  []byte
}

// Receivers looks up the keys.
func Receivers(webhooks map[string]Webhook, getenv func(string) string) (map[string]Receiver, error) {
	receivers := map[string]Receiver{}
	for _, name := range slices.Sorted(maps.Keys(webhooks)) {
		w := webhooks[name]
		key := strings.TrimSpace(getenv(w.SecretEnv))
		if key == "" {
			return nil, fmt.Errorf("webhooks.%s: the variable %s is not set, and without a key anyone could send", name, w.SecretEnv)
		}
		receivers[name] = Receiver{w, name, []byte(key)}
	}
	return receivers, nil
}

// Receipt answers a webhook.
type Receipt struct {
	MessageID string `json:"messageId,omitzero"`
	// Duplicate reports that a delivery with this id came before, and nothing was sent.
	Duplicate bool `json:"duplicate"`
}

// Receive checks a request, and sends its body.
func (r Receiver) Receive(ctx context.Context, d dispatch.Dispatcher, header http.Header, body []byte) (Receipt, error) {
	mac := hmac.New(sha256.New, r.key)
	mac.Write(body)
	if !hmac.Equal(fmt.Appendf(nil, "sha256=%x", mac.Sum(nil)), []byte(strings.ToLower(header.Get("X-Hub-Signature-256")))) {
		return Receipt{}, ErrSignature
	}
	id, sender, message := header.Get("X-GitHub-Delivery"), "webhook:"+r.name, r.message("webhook", string(body))
	if err := shape.CheckName("the header X-GitHub-Delivery", cmp.Or(id, "none")); err != nil {
		return Receipt{}, dispatch.Invalid(err)
	}
	if event := header.Get("X-GitHub-Event"); event != "" {
		message.RelevanceTags = []string{event}
	}
	if strings.HasPrefix(header.Get("Content-Type"), "application/json") {
		message.ContentType = "application/json"
	}
	sent, err := d.Post(ctx, sender, message, func(t *bus.Tx) (bool, error) {
		if id == "" {
			return true, nil
		}
		earlier, err := t.Receipt(bus.HostPrefix+sender, id, t.Now)
		if earlier == nil {
			t.PutReceipt(bus.HostPrefix+sender, id, []byte("{}"), t.Now.Add(remembered))
		}
		return earlier == nil, err
	})
	return Receipt{MessageID: sent.MessageID, Duplicate: sent.MessageID == ""}, err
}

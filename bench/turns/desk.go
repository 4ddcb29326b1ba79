package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

const config = `plugins: {entries: {clerk: {config: {url: "ORIGIN/v1"}, permissions: {http: ["ORIGIN"]},
  limits: {httpPerMinute: 1000000, httpPerDay: 1000000, writesPerSecond: 0, cpuMs: 300000}}}}`

// desk is a host with the clerk, and the clerk's model.
type desk struct {
	dir, plugin string
	host        *harness.Host
	model       *httptest.Server
	// calls and promptBytes count what the model has received.
	calls, promptBytes atomic.Int64
}

// newDesk starts a host on a new bus.
func newDesk(ctx context.Context, plugin string) (d *desk, err error) {
	d = &desk{plugin: plugin}
	d.dir, err = os.MkdirTemp(filepath.Dir(plugin), "bus-")
	if err != nil {
		return nil, err
	}
	d.model = httptest.NewServer(http.HandlerFunc(d.complete))
	text := strings.ReplaceAll(config, "ORIGIN", d.model.URL)
	if err := os.WriteFile(filepath.Join(d.dir, "macp.yaml"), []byte(text), 0o644); err != nil {
		return nil, err
	}
	return d, d.serve(ctx)
}

func (d *desk) serve(ctx context.Context) (err error) {
	d.host, err = harness.Serve(ctx, d.dir, "--db", "bus.db", d.plugin)
	return err
}

func (d *desk) stop() {
	if d.host != nil {
		d.host.Stop()
	}
	d.model.Close()
}

// complete answers with random text, which no delta can shorten.
func (d *desk) complete(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	d.calls.Add(1)
	d.promptBytes.Add(size)
	var text string
	for range 10 {
		text += rand.Text() + " "
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%q}}]}`, text)
}

// exchange sends the clerk a message, and takes the next message of that conversation, which must have the wanted content.
func (d *desk) exchange(ctx context.Context, draft abi.Draft, want string) (messageID string, err error) {
	input := fmt.Sprintf(`{"destinationAgentId":"clerk","conversation":%q,"content":%q`, draft.Conversation, draft.Content)
	if draft.ReplyTo != "" {
		input += fmt.Sprintf(`,"replyTo":%q`, draft.ReplyTo)
	}
	if err := d.host.Op(ctx, "send_direct", input+"}", nil); err != nil {
		return "", err
	}
	var polled abi.PollResult
	input = fmt.Sprintf(`{"conversation":%q,"waitMs":%d}`, draft.Conversation, harness.StallTimeout.Milliseconds())
	for calls := int64(-1); len(polled.Deliveries) == 0 && calls != d.calls.Load(); {
		calls = d.calls.Load()
		if err := d.host.Op(ctx, "poll", input, &polled); err != nil {
			return "", err
		}
	}
	if len(polled.Deliveries) != 1 || polled.Deliveries[0].Content != want {
		return "", fmt.Errorf("%s did not get %q, but %+v", draft.Conversation, want, polled.Deliveries)
	}
	got := polled.Deliveries[0]
	return got.MessageID, d.host.Op(ctx, "ack", fmt.Sprintf(`{"deliveryId":%q}`, got.DeliveryID), nil)
}

// begin starts a turn, and returns the id of its question.
func (d *desk) begin(ctx context.Context, conversation string, calls, kept int) (questionID string, err error) {
	return d.exchange(ctx, abi.Draft{Conversation: conversation, Content: fmt.Sprint(calls, kept)}, "Approve?")
}

// resume answers a turn's question, and waits for its reply.
func (d *desk) resume(ctx context.Context, conversation, questionID string) error {
	answer := "yes to " + conversation
	_, err := d.exchange(ctx, abi.Draft{Conversation: conversation, Content: answer, ReplyTo: questionID}, "Done: "+answer)
	return err
}

// number runs a query on the bus.
func (d *desk) number(ctx context.Context, query string) (n int, err error) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(d.dir, "bus.db")+"?mode=ro")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, query).Scan(&n)
	return n, err
}

// awaitWaiting returns once so many turns have ended their calls to wait.
func (d *desk) awaitWaiting(ctx context.Context, count int) error {
	for deadline := time.Now().Add(harness.StallTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		waiting, err := d.number(ctx, `SELECT count(*) FROM macp_host_journals WHERE status = 'waiting'`)
		if err != nil || waiting == count {
			return err
		}
	}
	return fmt.Errorf("not all %d turns are waiting", count)
}

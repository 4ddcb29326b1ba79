package postgres

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/macp-host/macp-host/host/internal/store"
)

// commitRetention is how long a row stays in macp_cluster_commits. It is well over resolveTimeout.
const commitRetention = 5 * time.Minute

// listener learns of other hosts' commits. A notification only says that there are some. Their
// events are read from macp_cluster_commits, so the next poll makes up for a lost notification.
type listener struct {
	*Store
	session session
	conn    *pgx.Conn
	poll    time.Duration
	// snapshot says which transactions had committed at the last fetch.
	snapshot             string
	fetchedAt, cleanedAt time.Time
}

// liveness is a context that ends when the server is found to be unresponsive.
type liveness struct {
	context.Context
	end func()
}

func newLiveness() *liveness {
	ctx, cancel := context.WithCancel(context.Background())
	return &liveness{ctx, cancel}
}

func (s *Store) channel() string { return "macp_" + strconv.FormatUint(uint64(uint32(s.schema)), 10) } //nolint:gosec // an oid is unsigned

// encodeEvents writes a line for each distinct event: its kind as a letter, and the agent's id, quoted.
func encodeEvents(events []store.Event) string {
	var text []byte
	seen := make(map[store.Event]bool, len(events))
	for _, e := range events {
		if !seen[e] {
			seen[e] = true
			text = append(text, 'a'+byte(e.Kind))
			text = strconv.AppendQuote(text, e.AgentID)
			text = append(text, '\n')
		}
	}
	return string(text)
}

func decodeEvents(text string) (events []store.Event) {
	for line := range strings.Lines(text) {
		agentID, _ := strconv.Unquote(strings.TrimSpace(line[1:]))
		events = append(events, store.Event{Kind: store.EventKind(line[0] - 'a'), AgentID: agentID})
	}
	return events
}

func (l *listener) subscribe(ctx context.Context) error {
	var b batch
	b.add(`LISTEN ` + l.channel())
	b.one(`SELECT pg_current_snapshot()::text`, nil, &l.snapshot)
	l.fetchedAt = time.Now()
	l.cleanedAt = time.Now()
	return l.send(ctx, l.conn, &b)
}

func (l *listener) run() {
	for {
		for l.wait() {
			if l.fetchEvents() != nil {
				break
			}
		}
		l.disconnect()
		for !l.reconnect() {
			select {
			case <-l.open.Done():
				return
			case <-time.After(250 * time.Millisecond):
			}
		}
		// The server may be another one now, whose transactions have other numbers.
		l.readers.Reset()
		l.publish([]store.Event{{Kind: store.Missed}})
	}
}

func (l *listener) disconnect() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.conn.Close(ctx)
}

func (l *listener) reconnect() bool {
	ctx, cancel := context.WithTimeout(l.open, 2*l.session.config.ConnectTimeout)
	defer cancel()
	conn, err := l.session.connect(ctx)
	if err != nil {
		return false
	}
	l.conn = conn
	if l.subscribe(ctx) != nil {
		l.disconnect()
		return false
	}
	return true
}

// wait returns when another host has notified or it is time to poll, and reports whether the connection is still usable.
func (l *listener) wait() bool {
	ctx, cancel := context.WithTimeout(l.open, l.poll)
	defer cancel()
	for own := strconv.FormatInt(l.origin, 10); ; {
		n, err := l.conn.WaitForNotification(ctx)
		if err != nil {
			return l.open.Err() == nil && !l.conn.IsClosed()
		}
		if n.Payload != own {
			cancel() // one fetch serves all the notifications that have arrived
		}
	}
}

// fetchEvents publishes the events that other hosts have committed since the last fetch.
func (l *listener) fetchEvents() error {
	ctx, cancel := context.WithTimeout(l.open, 2*l.session.config.ConnectTimeout)
	defer cancel()
	var b batch
	var text string
	b.one(`SELECT pg_current_snapshot()::text, coalesce(string_agg(events, ''), '') FROM (
			SELECT origin, events FROM macp_cluster_commits WHERE xid >= pg_snapshot_xmax(?1::text::pg_snapshot)
			UNION ALL SELECT origin, events FROM macp_cluster_commits WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(?1::text::pg_snapshot)))
		) c WHERE origin <> ?2`, []any{l.snapshot, l.origin}, &l.snapshot, &text)
	if time.Since(l.cleanedAt) > commitRetention/10 {
		l.cleanedAt = time.Now()
		b.add(`DELETE FROM macp_cluster_commits WHERE token = ANY (ARRAY(
			SELECT token FROM macp_cluster_commits WHERE at < now() - ?::interval FOR UPDATE SKIP LOCKED))`, commitRetention)
	}
	if err := l.send(ctx, l.conn, &b); err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			// End the transactions too. They may be slow for other reasons, so they cannot detect this themselves.
			l.readers.Reset()
			l.writers.Reset()
			l.serverAlive.Swap(newLiveness()).end()
		}
		return err
	}
	events := decodeEvents(text)
	// By the wall clock, which also runs while the machine sleeps.
	if time.Now().Round(0).Sub(l.fetchedAt) > commitRetention/2 {
		events = append(events, store.Event{Kind: store.Missed})
	}
	l.fetchedAt = time.Now()
	l.publish(events)
	return nil
}

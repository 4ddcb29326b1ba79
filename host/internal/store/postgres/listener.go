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

// commitsKept is how long macp_cluster_commits remembers. It is well over settleTime.
const commitsKept = 5 * time.Minute

// listener learns of other hosts' commits. A notification only says that there are some. Their
// events are read from macp_cluster_commits, so the next look makes up for one that is lost.
type listener struct {
	*Store
	session session
	conn    *pgx.Conn
	poll    time.Duration
	// snapshot says which transactions had committed at the last look.
	snapshot          string
	lookedAt, sweptAt time.Time
}

type spell struct {
	context.Context
	end func()
}

func newSpell() *spell {
	ctx, cancel := context.WithCancel(context.Background())
	return &spell{ctx, cancel}
}

func (s *Store) channel() string { return "macp_" + strconv.FormatUint(uint64(uint32(s.schema)), 10) } //nolint:gosec // an oid is unsigned

// encodeEvents writes a line for each: its kind as a letter, and the agent's id, quoted.
func encodeEvents(events []store.Event) string {
	var text []byte
	seen := make(map[store.Event]bool, len(events))
	for _, e := range events {
		if !seen[e] {
			seen[e], text = true, append(strconv.AppendQuote(append(text, 'a'+byte(e.Kind)), e.AgentID), '\n')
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
	l.lookedAt, l.sweptAt = time.Now(), time.Now()
	return l.send(ctx, l.conn, &b)
}

func (l *listener) run() {
	for {
		for l.wait() && l.look() == nil { //nolint:revive // the condition does the work
		}
		l.hangUp()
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

func (l *listener) hangUp() {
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
	if l.conn = conn; l.subscribe(ctx) != nil {
		l.hangUp()
		return false
	}
	return true
}

// wait returns when another host has notified or it is time to poll, and false if the connection is of no more use.
func (l *listener) wait() bool {
	ctx, cancel := context.WithTimeout(l.open, l.poll)
	defer cancel()
	for own := strconv.FormatInt(l.origin, 10); ; {
		n, err := l.conn.WaitForNotification(ctx)
		if err != nil {
			return l.open.Err() == nil && !l.conn.IsClosed()
		}
		if n.Payload != own {
			cancel() // one look serves all that have arrived
		}
	}
}

func (l *listener) look() error {
	ctx, cancel := context.WithTimeout(l.open, 2*l.session.config.ConnectTimeout)
	defer cancel()
	var b batch
	var text string
	b.one(`SELECT pg_current_snapshot()::text, coalesce(string_agg(events, ''), '') FROM (
			SELECT origin, events FROM macp_cluster_commits WHERE xid >= pg_snapshot_xmax(?1::text::pg_snapshot)
			UNION ALL SELECT origin, events FROM macp_cluster_commits WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip(?1::text::pg_snapshot)))
		) c WHERE origin <> ?2`, []any{l.snapshot, l.origin}, &l.snapshot, &text)
	if time.Since(l.sweptAt) > commitsKept/10 {
		l.sweptAt = time.Now()
		b.add(`DELETE FROM macp_cluster_commits WHERE token = ANY (ARRAY(
			SELECT token FROM macp_cluster_commits WHERE at < now() - ?::interval FOR UPDATE SKIP LOCKED))`, commitsKept)
	}
	if err := l.send(ctx, l.conn, &b); err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			// A transaction may take long, and so cannot tell by itself.
			l.readers.Reset()
			l.writers.Reset()
			l.answering.Swap(newSpell()).end()
		}
		return err
	}
	events := decodeEvents(text)
	// By the wall clock, which also runs while the machine sleeps.
	if time.Now().Round(0).Sub(l.lookedAt) > commitsKept/2 {
		events = append(events, store.Event{Kind: store.Missed})
	}
	l.lookedAt = time.Now()
	l.publish(events)
	return nil
}

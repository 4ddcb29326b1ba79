package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/httpapi"
	"github.com/macp-host/macp-host/host/internal/owner"
)

// hostPatience keeps a host that hangs from costing an assistant its session.
const hostPatience = 5 * time.Second

// deskDoor takes each request to the serving host, so that hooks see it and
// plugins wake at once, and to the file whenever there is none.
type deskDoor struct {
	in *invocation

	mu     sync.Mutex
	token  string
	host   *httpapi.Client
	closed bool
}

// check reports at the start what would make every call fail.
func (d *deskDoor) check() (err error) {
	if d.serving() == nil {
		_, err = d.file()
	}
	return err
}

func (d *deskDoor) do(ctx context.Context, r assistant.Request) assistant.Answer {
	if host := d.serving(); host != nil {
		asking, repeatable := ctx, true
		if r.Op == "" {
			var cancel func()
			asking, cancel = context.WithTimeout(ctx, hostPatience)
			defer cancel()
		} else {
			r.Input, repeatable = dispatch.MakeRepeatable(r.Op, r.Input, rand.Text())
		}
		answer, err := host.Desk(asking, r)
		switch {
		case err == nil && (r.Op != "poll" || answer.Error == nil || answer.Error.ReasonCode != abi.ErrUnavailable):
			return answer // but a poll that the host's end cut short goes on waiting on the file
		case ctx.Err() != nil, !repeatable && errors.As(err, new(httpapi.UnansweredError)):
			return assistant.Answer{Error: assistant.Refusal(errors.Join(err, ctx.Err()))}
		}
	}
	desk, err := d.file()
	if err != nil {
		return assistant.Answer{Error: assistant.Refusal(err)}
	}
	return desk.Do(ctx, bus.Caller{}, r)
}

func (d *deskDoor) serving() *httpapi.Client {
	holder, _ := owner.Find(d.in.config.DBPath)
	if holder == nil || holder.URL == "" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if holder.Token != d.token {
		d.token, d.host = holder.Token, httpapi.Remote(holder.URL, holder.Token, "")
	}
	return d.host
}

func (d *deskDoor) file() (desk assistant.Desk, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return desk, context.Canceled
	}
	if d.in.opened == nil {
		if err := d.in.open(); err != nil {
			return desk, err
		}
	}
	return d.in.opened.Desk(), nil
}

// close keeps a call that is still on its way from opening the file.
func (d *deskDoor) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

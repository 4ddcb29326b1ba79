package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
)

// hostPatience keeps a host that hangs, as after Ctrl-Z, from costing an assistant its session.
const hostPatience = 3 * time.Second

// deskDoor takes each request to the serving host, so that hooks see it and
// plugins wake at once, and to the file whenever there is none.
type deskDoor struct {
	in *invocation

	mu     sync.Mutex
	token  string
	host   *hostLink
	closed bool
}

// hostLink is the way to one host. Its context ends when that is found to hang.
type hostLink struct {
	*httpapi.Client
	ctx    context.Context
	giveUp func()
}

func linkTo(client *httpapi.Client) *hostLink {
	link := &hostLink{Client: client}
	link.ctx, link.giveUp = context.WithCancel(context.Background())
	return link
}

// examine gives a host up until it answers again, unless it is only busy or starting.
func (d *deskDoor) examine(link *hostLink) {
	answered := make(chan struct{})
	go func() {
		_ = link.Do(d.in.ctx, http.MethodGet, "/healthz", nil, nil)
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(hostPatience):
		link.giveUp()
		<-answered
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.host == link {
			d.host = linkTo(link.Client)
		}
	}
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
		asking, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(host.ctx, cancel)()
		repeatable := true
		if r.Op == "" {
			defer time.AfterFunc(2*hostPatience, cancel).Stop()
			defer time.AfterFunc(time.Second, func() { d.examine(host) }).Stop()
		} else {
			r.Input, repeatable = ops.MakeRepeatable(r.Op, r.Input, rand.Text())
		}
		answer, err := host.Assistant(asking, r)
		switch {
		case err == nil && (r.Op != "poll" || answer.Error == nil || answer.Error.ReasonCode != abi.ErrUnavailable):
			return answer // but a poll that the host's end cut short goes on waiting on the file
		case ctx.Err() != nil, !repeatable && errors.As(err, new(httpapi.UnansweredError)):
			return assistant.Answer{Error: assistant.AsError(errors.Join(err, ctx.Err()))}
		case !repeatable && host.ctx.Err() != nil:
			return assistant.Answer{Error: abi.Errorf(abi.ErrUnavailable, "the host has stopped answering, and may still do this call if it resumes; the next call goes to the file")}
		}
	}
	desk, err := d.file()
	if err != nil {
		return assistant.Answer{Error: assistant.AsError(err)}
	}
	return desk.Do(ctx, bus.Operator(""), r)
}

func (d *deskDoor) serving() *hostLink {
	holder, _ := hostlock.Find(d.in.config.DBPath)
	if holder == nil || holder.URL == "" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if holder.Token != d.token {
		d.token, d.host = holder.Token, linkTo(httpapi.Remote(holder.URL, holder.Token, ""))
	}
	if d.host.ctx.Err() != nil {
		return nil
	}
	return d.host
}

func (d *deskDoor) file() (desk assistant.Service, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return desk, context.Canceled
	}
	if d.in.opened == nil {
		if err := d.in.open(); err != nil {
			return desk, err
		}
		d.in.fleetWithoutHost()
	}
	return d.in.opened.Assistants, nil
}

// close keeps a call that is still on its way from opening the file.
func (d *deskDoor) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

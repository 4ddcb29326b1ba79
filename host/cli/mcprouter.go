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

// healthTimeout keeps a host that hangs, as after Ctrl-Z, from costing an assistant its session.
const healthTimeout = 3 * time.Second

// assistantRouter sends each request to the serving host, so that hooks see it and
// plugins wake at once, and to the file whenever no host is serving.
type assistantRouter struct {
	in *invocation

	mu     sync.Mutex
	token  string
	host   *hostLink
	closed bool
}

// hostLink is a client of one host. Its context is cancelled when the host is found to hang.
type hostLink struct {
	*httpapi.Client
	ctx      context.Context
	markHung func()
}

func linkTo(client *httpapi.Client) *hostLink {
	link := &hostLink{Client: client}
	link.ctx, link.markHung = context.WithCancel(context.Background())
	return link
}

// checkHealth marks a host as hung until it answers again. A host that is only busy or starting passes the check.
func (router *assistantRouter) checkHealth(link *hostLink) {
	answered := make(chan struct{})
	go func() {
		_ = link.Do(router.in.ctx, http.MethodGet, "/healthz", nil, nil)
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(healthTimeout):
		link.markHung()
		<-answered
		router.mu.Lock()
		defer router.mu.Unlock()
		if router.host == link {
			router.host = linkTo(link.Client)
		}
	}
}

// check reports at the start what would make every call fail.
func (router *assistantRouter) check() (err error) {
	if router.serving() == nil {
		_, err = router.file()
	}
	return err
}

func (router *assistantRouter) do(ctx context.Context, r assistant.Request) assistant.Answer {
	if host := router.serving(); host != nil {
		if answer, final := router.tryHost(ctx, host, &r); final {
			return answer
		}
	}
	service, err := router.file()
	if err != nil {
		return assistant.Answer{Error: assistant.AsError(err)}
	}
	return service.Do(ctx, bus.Operator(""), r)
}

// tryHost sends a request to the serving host. Unless its answer is final, the request can safely be repeated
// on the file: tryHost changes the request's input to make sure of that, where the operation allows it.
func (router *assistantRouter) tryHost(ctx context.Context, host *hostLink, r *assistant.Request) (answer assistant.Answer, final bool) {
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(host.ctx, cancel)()
	repeatable := true
	if r.Op == "" {
		// A request with no operation never waits, so a slow answer may mean that the host hangs.
		defer time.AfterFunc(2*healthTimeout, cancel).Stop()
		defer time.AfterFunc(time.Second, func() { router.checkHealth(host) }).Stop()
	} else {
		r.Input, repeatable = ops.MakeRepeatable(r.Op, r.Input, rand.Text())
	}
	answer, err := host.Assistant(requestCtx, *r)
	// A poll that the host's shutdown cut short continues on the file.
	pollInterrupted := r.Op == "poll" && answer.Error != nil && answer.Error.ReasonCode == abi.ErrUnavailable
	switch {
	case err == nil && !pollInterrupted:
		return answer, true
	case ctx.Err() != nil, !repeatable && errors.As(err, new(httpapi.UnansweredError)):
		return assistant.Answer{Error: assistant.AsError(errors.Join(err, ctx.Err()))}, true
	case !repeatable && host.ctx.Err() != nil:
		refusal := abi.Errorf(abi.ErrUnavailable,
			"the host has stopped answering, and may still do this call if it resumes; the next call goes to the file")
		return assistant.Answer{Error: refusal}, true
	}
	return assistant.Answer{}, false
}

// serving returns nil if no host is serving, or if the host hangs.
func (router *assistantRouter) serving() *hostLink {
	holder, _ := hostlock.Find(router.in.config.DBPath)
	if holder == nil || holder.URL == "" {
		return nil
	}
	router.mu.Lock()
	defer router.mu.Unlock()
	if holder.Token != router.token {
		router.token = holder.Token
		router.host = linkTo(httpapi.Remote(holder.URL, holder.Token, ""))
	}
	if router.host.ctx.Err() != nil {
		return nil
	}
	return router.host
}

// file opens the database on first use.
func (router *assistantRouter) file() (service assistant.Service, err error) {
	router.mu.Lock()
	defer router.mu.Unlock()
	if router.closed {
		return service, context.Canceled
	}
	if router.in.opened == nil {
		if err := router.in.open(); err != nil {
			return service, err
		}
		router.in.offlineReconciler() // installs the guards
	}
	return router.in.opened.Assistants, nil
}

// close keeps a call that is still in progress from opening the file.
func (router *assistantRouter) close() {
	router.mu.Lock()
	defer router.mu.Unlock()
	router.closed = true
}

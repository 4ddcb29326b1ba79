package macphttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// body streams a response from the host.
type body struct {
	id      string
	ctx     context.Context
	stopFor *macp.Priority
	latest  macp.HTTPReadResult
	unread  bytes.Buffer
	// err is set once the request has ended. Read returns it after the unread bytes.
	err error
}

func (b *body) Read(p []byte) (int, error) {
	for b.unread.Len() == 0 && len(p) > 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.fill()
	}
	return b.unread.Read(p)
}

func (b *body) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	b.unread.Reset()
	return nil
}

// end cancels the request with err, unless it has already ended.
func (b *body) end(err error) {
	if b.err == nil {
		b.err = err
		_ = macp.HTTPCancel(macp.HTTPRequestInput{RequestID: b.id})
	}
}

// fill waits for more of the response, and reads it into the buffer.
func (b *body) fill() {
	err := b.await()
	if err == nil {
		b.latest, err = macp.HTTPRead(macp.HTTPRequestInput{RequestID: b.id})
	}
	if err != nil {
		b.end(err)
		return
	}
	b.unread.Write(b.latest.Body)
	if b.latest.Done {
		b.err = io.EOF
	}
}

// waitMs bounds one call of macp.Wait. A guest has one thread, so a wait blocks every goroutine. Each wait
// therefore covers the requests of all goroutines, and is short enough to let their timers fire.
const waitMs = 25

// awaited holds the bodies that goroutines are waiting for.
var awaited = struct {
	sync.Mutex
	bodies map[*body]bool
}{bodies: map[*body]bool{}}

// await returns when the host has more of the response, or the request should end.
func (b *body) await() error {
	awaited.Lock()
	awaited.bodies[b] = true
	awaited.Unlock()
	defer func() {
		awaited.Lock()
		defer awaited.Unlock()
		delete(awaited.bodies, b)
	}()
	for {
		runtime.Gosched()
		if b.err != nil {
			return b.err
		}
		if err := context.Cause(b.ctx); err != nil {
			return err
		}
		ready, err := macp.Wait(macp.WaitInput{TimeoutMs: waitMs, RequestIDs: awaitedIDs(), MinPriority: b.stopFor})
		switch {
		case err != nil:
			if found := endStale(err); !found {
				return err
			}
		case ready.Mail:
			return ErrMail
		case slices.Contains(ready.ReadyRequestIDs, b.id):
			return nil
		}
	}
}

// awaitedIDs lists the open requests that a goroutine is waiting for.
func awaitedIDs() (ids []string) {
	awaited.Lock()
	defer awaited.Unlock()
	for b := range awaited.bodies {
		if b.err == nil {
			ids = append(ids, b.id)
		}
	}
	return ids
}

// endStale fails the request that err names, and reports whether it found one. Such a request ended with an earlier
// call into the plugin, but its goroutine is still waiting for it.
func endStale(err error) (found bool) {
	refusal, ok := errors.AsType[*macp.Error](err)
	if !ok {
		return false
	}
	awaited.Lock()
	defer awaited.Unlock()
	for b := range awaited.bodies {
		if b.id == refusal.Metadata["requestId"] {
			b.err = err
			found = true
		}
	}
	return found
}

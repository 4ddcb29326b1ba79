package httpapi

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/triggers"
	"github.com/macp-host/macp-host/internal/plain"
)

// Anyone can cause a refusal, so each kind gets a few lines at once, and then one a minute.
const (
	refusalLinesAtOnce = 5
	refusalLineEvery   = time.Minute
)

// refusalLog logs refused requests. A flood of one kind does not hide another.
type refusalLog struct {
	log   *slog.Logger
	mu    sync.Mutex
	kinds map[refusalKind]*refusalQuota
}

type refusalKind struct {
	source string
	code   abi.Code
}

type refusalQuota struct {
	lines *rate.Limiter
	// notLogged counts the refusals since the last line.
	notLogged int
}

type refusalLogKey struct{}

// withRefusalLog lets handlers call logRefusal.
func withRefusalLog(next http.Handler, log *slog.Logger) http.Handler {
	refusals := &refusalLog{log: log, kinds: map[refusalKind]*refusalQuota{}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), refusalLogKey{}, refusals)))
	})
}

// logRefusal counts a refusal under its source, which the caller must not be able to make up.
func logRefusal(r *http.Request, source string, err error) {
	refusals, served := r.Context().Value(refusalLogKey{}).(*refusalLog)
	if !served {
		return // a command that calls the routes in its own process shows the error itself
	}
	kind := refusalKind{source: source}
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		kind.code = refusal.ReasonCode
	}
	allowed, notLogged := refusals.take(kind)
	if !allowed {
		return
	}
	fields := []any{"path", plain.Short(r.URL.Path, 200), "from", r.RemoteAddr, "error", plain.Short(err.Error(), 500)}
	if id := triggers.HeaderID(r.Header); id != "" {
		fields = append(fields, "delivery", plain.Short(id, 100))
	}
	if notLogged > 0 {
		fields = append(fields, "similarNotLogged", notLogged)
	}
	refusals.log.Warn("a request was refused", fields...)
}

func (l *refusalLog) take(kind refusalKind) (allowed bool, notLogged int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	quota := l.kinds[kind]
	if quota == nil {
		quota = &refusalQuota{lines: rate.NewLimiter(rate.Every(refusalLineEvery), refusalLinesAtOnce)}
		l.kinds[kind] = quota
	}
	if !quota.lines.Allow() {
		quota.notLogged++
		return false, 0
	}
	notLogged = quota.notLogged
	quota.notLogged = 0
	return true, notLogged
}

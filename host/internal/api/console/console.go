// Package console is the operator's web page: its files, its sign-in, and
// the data that it shows. The page polls every second, so its reads are kept short.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"

	"github.com/macp-host/macp-host/host/internal/api"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Console is the web console of one serving host.
type Console struct {
	host             api.Services
	version, project string
	keys
	// readLock limits all open pages together to one of the store's readers. It also guards runCache.
	readLock chan struct{}
	runCache map[string]Run
}

// New returns a console that nobody has signed in to.
func New(host api.Services, version, project string) *Console {
	return &Console{host: host, version: version, project: project, readLock: make(chan struct{}, 1)}
}

func (c *Console) read(ctx context.Context, fn func(*bus.Tx) error) error {
	select {
	case c.readLock <- struct{}{}:
		defer func() { <-c.readLock }()
		return c.host.Ops.Bus.Read(ctx, fn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

//go:embed static
var static embed.FS

// With Trusted Types on and no policy, the browser itself refuses to parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Pages serves the files. They hold no data, and need no token.
func Pages() http.Handler {
	files, _ := fs.Sub(static, "static")
	serve := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		serve.ServeHTTP(w, r)
	})
}

package httpapi

import (
	"math"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/console"
)

// ConsoleLinkPath answers a POST with a ConsoleLink. Like every route under /console/api, it is private.
const ConsoleLinkPath = "/console/api/links"

// ConsoleLink signs the operator in.
type ConsoleLink struct {
	Link string `json:"link"`
}

func (a API) routeConsole(mux *http.ServeMux) {
	c := a.Console
	mux.Handle("GET /{$}", http.RedirectHandler("console/", http.StatusFound))
	mux.Handle("GET /console/", http.StripPrefix("/console", console.Pages()))
	mux.HandleFunc("POST /console/api/sessions", a.signIn)
	for pattern, handle := range map[string]func(*http.Request) (any, error){
		"POST " + ConsoleLinkPath:       a.consoleLink,
		"DELETE /console/api/sessions":  a.signOut,
		"GET /console/api/summary":      func(r *http.Request) (any, error) { return c.Summary(r.Context()) },
		"GET /console/api/traffic":      func(r *http.Request) (any, error) { return c.Traffic(r.Context()) },
		"GET /console/api/messages":     a.consoleMessages,
		"GET /console/api/delivery":     func(r *http.Request) (any, error) { return c.Delivery(r.Context(), r.FormValue("id")) },
		"GET /console/api/dead-letters": func(r *http.Request) (any, error) { return c.DeadLetters(r.Context(), r.FormValue("agent")) },
		"GET /console/api/plugin":       func(r *http.Request) (any, error) { return c.Plugin(r.Context(), r.FormValue("id")) },
		"GET /console/api/runs": func(r *http.Request) (any, error) {
			return c.Runs(r.Context(), r.FormValue("status"), r.FormValue("id"))
		},
		"GET /console/api/workspace/{part}": func(r *http.Request) (any, error) {
			return c.Workspace(r.Context(), r.PathValue("part"), r.FormValue("status"))
		},
	} {
		mux.Handle(pattern, a.requireToken(forOperator(handle)))
	}
}

func (a API) consoleLink(*http.Request) (any, error) { return ConsoleLink{a.Console.Link()}, nil }

func (a API) signOut(r *http.Request) (any, error) {
	a.Console.SignOut(bearer(r))
	return abi.Empty{}, nil
}

// signIn exchanges a link's ticket, or the operator's token, for a browser's key.
func (a API) signIn(w http.ResponseWriter, r *http.Request) {
	secret := bearer(r)
	if !a.Console.Redeem(secret) && !matches(secret, a.Token) {
		refusal := abi.Errorf(abi.ErrForbidden, "that is not the operator's token, nor a link that is still valid")
		respond(w, http.StatusUnauthorized, Refusal{refusal})
		return
	}
	respond(w, http.StatusOK, map[string]string{"key": a.Console.SignIn()})
}

func (a API) consoleMessages(r *http.Request) (any, error) {
	q := queryOf(r)
	through := q.number("through", 0, 0, math.MaxInt64)
	priority := q.number("priority", 0, 0, int64(abi.Interrupt))
	if q.err != nil {
		return nil, q.err
	}
	return a.Console.Messages(r.Context(), console.Filter{
		Through: through, MinPriority: abi.Priority(priority),
		AgentID: r.FormValue("agent"), ChannelID: r.FormValue("channel"), State: r.FormValue("state"), Text: r.FormValue("text"),
	})
}

package abi

// HTTPStartInput is the input of http_start.
type HTTPStartInput struct {
	Method string `json:"method,omitzero" check:"min=1,max=32,default=GET"`
	// Its origin must be in the `http` grant.
	URL string `json:"url" check:"required,max=16384"`
	// The host sets `Host`, `Content-Length`, `Accept-Encoding` and those of the connection itself.
	Headers map[string]string `json:"headers,omitzero"`
	Body    []byte            `json:"bodyBase64,omitzero"`
	// With `manual`, a redirect is the response. Followed, a 301, 302 or 303 makes the request a `GET`.
	Redirect string `json:"redirect,omitzero" check:"enum=follow|manual,default=follow"`
}

// HTTPStartResult is the result of http_start.
type HTTPStartResult struct {
	// Good until the request is read to its end, fails or is cancelled, or the call ends.
	RequestID string `json:"requestId"`
}

// HTTPRequestInput is the input of http_read and http_cancel.
type HTTPRequestInput struct {
	RequestID string `json:"requestId" check:"required,max=256"`
}

// HTTPReadResult is the result of http_read.
type HTTPReadResult struct {
	// Absent until the response has begun.
	Status int `json:"status,omitzero"`
	// The address that answered, after any redirects. It has no fragment, user name or password, and secrets are blanked.
	URL string `json:"url,omitzero"`
	// A redirect was followed.
	Redirected bool `json:"redirected,omitzero"`
	// Names are in lower case, and a repeated header's values are joined by commas.
	Headers map[string]string `json:"headers,omitzero"`
	// What has arrived since the last read.
	Body []byte `json:"bodyBase64"`
	// This is the end of the body.
	Done bool `json:"done"`
}

// WaitInput is the input of wait.
type WaitInput struct {
	// The longest that it waits.
	TimeoutMs int64 `json:"timeoutMs,omitzero" check:"min=0,max=86400000"`
	// It ends when `http_read` has news of one of these.
	RequestIDs []string `json:"requestIds,omitzero" check:"items=64,max=256"`
	// If set, it ends when there is mail of at least this priority that the call has not been given.
	MinPriority *Priority `json:"minPriority,omitzero" check:"min=0,max=3"`
}

// WaitResult is the result of wait.
type WaitResult struct {
	ReadyRequestIDs []string `json:"readyRequestIds"`
	// There is such mail. `poll` returns it.
	Mail bool `json:"mail"`
}

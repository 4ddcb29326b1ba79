package abi

// HTTPStartInput is the input of http_start.
type HTTPStartInput struct {
	Method string `json:"method,omitzero" check:"min=1,max=32,default=GET"`
	// The URL's origin must be in the `http` grant.
	URL string `json:"url" check:"required,max=16384"`
	// The host sets `Host`, `Content-Length`, `Accept-Encoding` and the connection's own headers.
	Headers map[string]string `json:"headers,omitzero"`
	Body    []byte            `json:"bodyBase64,omitzero"`
	// With `manual`, a redirect is returned as the response. With `follow`, a 301, 302 or 303 turns the request
	// into a `GET`.
	Redirect string `json:"redirect,omitzero" check:"enum=follow|manual,default=follow"`
}

// HTTPStartResult is the result of http_start.
type HTTPStartResult struct {
	// Valid until the response is read to its end, the request fails or is cancelled, or the call into the plugin
	// ends.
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
	// The address that answered, after any redirects. It has no fragment, user name or password, and secrets are masked.
	URL string `json:"url,omitzero"`
	// Whether a redirect was followed.
	Redirected bool `json:"redirected,omitzero"`
	// Names are in lower case, and a repeated header's values are joined by commas.
	Headers map[string]string `json:"headers,omitzero"`
	// The bytes that have arrived since the last read.
	Body []byte `json:"bodyBase64"`
	// Whether the body has ended.
	Done bool `json:"done"`
}

// WaitInput is the input of wait.
type WaitInput struct {
	// The longest time to wait.
	TimeoutMs int64 `json:"timeoutMs,omitzero" check:"min=0,max=86400000"`
	// The wait ends when `http_read` has something new for one of these requests, or `answer` has a result.
	RequestIDs []string `json:"requestIds,omitzero" check:"items=64,max=256"`
	// If set, the wait ends when there is a message of at least this priority that the current call has not received.
	MinPriority *Priority `json:"minPriority,omitzero" check:"min=0,max=3"`
}

// WaitResult is the result of wait.
type WaitResult struct {
	ReadyRequestIDs []string `json:"readyRequestIds"`
	// Whether there is a new message of at least `minPriority`. `poll` returns it.
	Mail bool `json:"mail"`
}

package egress

import (
	"errors"
	"io"
	"net/http"
)

// Secret is a value that the host adds to requests for one origin.
type Secret struct {
	Origin                Origin
	Header, Prefix, Value string
	// Shown turns off the masking of the value in responses.
	Shown bool
}

// MinSecretBytes is the shortest secret that is safe to mask. A shorter one turns up in ordinary
// text, which masking would change, and a guest could find it by having its guesses echoed.
const MinSecretBytes = 16

// secretsStep adds a plugin's secrets to its requests, and masks them in the responses.
type secretsStep struct{ secrets []Secret }

func (secretsStep) Admit(*Request) error { return nil }

// Send adds the secrets to a copy of the request, so that no redirect and no earlier step gets them.
func (s secretsStep) Send(r *Request, next Sender) (*http.Response, error) {
	x := r.exchange
	outgoing := r.HTTP.Clone(r.HTTP.Context())
	for _, secret := range s.secrets {
		if secret.Origin == r.Origin {
			outgoing.Header.Set(secret.Header, secret.Prefix+secret.Value)
			outgoing.Header.Del("Range") // an echo could be fetched in slices too short to recognise
			x.sentSecret = true
		}
	}
	response, err := next(r.with(outgoing))
	if err != nil {
		return nil, err
	}
	response.Request = r.HTTP
	// Headers are masked here, before a Location is followed.
	for _, values := range response.Header {
		for i := range values {
			values[i] = x.mask(values[i])
		}
	}
	if response.Body == http.NoBody {
		return response, nil
	}
	if encoding := response.Header.Get("Content-Encoding"); x.sentSecret && encoding != "" && encoding != "identity" {
		_ = response.Body.Close()
		return nil, errors.New("the response is in an encoding that was not asked for, and could hide a secret")
	}
	if len(x.spellings) > 0 {
		response.Body = &maskedBody{ReadCloser: response.Body, masker: masker{secrets: x.spellings}}
	}
	return response, nil
}

// maskedBody is a response's body with the secrets masked. If the body breaks off, the part that was held back is dropped.
type maskedBody struct {
	io.ReadCloser
	masker masker
	// ready is masked and not yet read, and err follows it.
	ready []byte
	err   error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for len(b.ready) == 0 && b.err == nil && len(p) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.ready = b.masker.next(p[:n], errors.Is(b.err, io.EOF))
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	if len(b.ready) > 0 {
		return n, nil
	}
	return n, b.err
}

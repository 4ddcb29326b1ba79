package macp

import "github.com/macp-host/macp-host/sdk-guest/go/internal/wire"

// The methods of these interfaces are in codecs_gen.go.
type (
	encodable interface{ encode(*wire.Writer) }
	decodable interface{ decode(*wire.Reader) }
)

func encode(v encodable) []byte {
	w := wire.Writer{Bytes: make([]byte, 0, 640)}
	v.encode(&w)
	return w.Bytes
}

func decode(data []byte, v decodable) error {
	r := wire.NewReader(data)
	v.decode(r)
	return r.Err
}

// readReply decodes the host's reply to an operation into result. If the host refused the operation, it returns an *Error.
func readReply(reply []byte, result decodable) (refusal error) {
	r := wire.NewReader(reply)
	r.Object(func(key string) {
		switch key {
		case "ok":
			result.decode(r)
		case "error":
			e := new(Error)
			e.decode(r)
			refusal = e
		default:
			r.Raw()
		}
	})
	if r.Err != nil {
		return r.Err
	}
	return refusal
}

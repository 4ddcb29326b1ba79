package shape

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Encode writes v as compact JSON, with nil lists as []. Text that another
// program stored as bad UTF-8 is repaired, so that it cannot fail a reply.
func Encode(v any) []byte {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		panic("shape: " + err.Error()) // only a type that JSON cannot hold gets here
	}
	return data
}

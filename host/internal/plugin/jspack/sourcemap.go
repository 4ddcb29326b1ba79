package jspack

import (
	"bytes"
	"encoding/json"

	"github.com/go-sourcemap/sourcemap"
)

// placesOf is the source map cut down to what a stack trace needs: a list of
// [first line in the bundle, file, line]. A package's files have line 0, which
// keeps the list small.
func placesOf(code, sourceMap []byte, isPackage func(source string) bool) ([]byte, error) {
	mappings, err := sourcemap.Parse("", sourceMap)
	if err != nil {
		return nil, err
	}
	var places [][]any
	var lastSource string
	var lastLine, number int
	for text := range bytes.Lines(code) {
		number++
		source, _, line, _, ok := mappings.Source(number, len(text)-len(bytes.TrimLeft(text, " ")))
		if ok && (source == lastSource && lastLine == 0 || isPackage(source)) {
			line = 0
		}
		if ok && (source != lastSource || line != lastLine) {
			places, lastSource, lastLine = append(places, []any{number, source, line}), source, line
		}
	}
	// What follows the bundle, which is Intl, belongs to no file.
	return json.Marshal(append(places, []any{number + 1, "", 0}))
}

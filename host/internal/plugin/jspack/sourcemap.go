package jspack

import (
	"bytes"
	"encoding/json"

	"github.com/go-sourcemap/sourcemap"
)

// lineTable cuts a source map down to what a stack trace needs: a JSON list of [first line in the bundle, file, line].
// A package's files always have line 0, which keeps the list small.
func lineTable(code, sourceMap []byte, isPackage func(source string) bool) ([]byte, error) {
	mappings, err := sourcemap.Parse("", sourceMap)
	if err != nil {
		return nil, err
	}
	var rows [][]any
	var lastSource string
	var lastLine, bundleLine int
	for text := range bytes.Lines(code) {
		bundleLine++
		indent := len(text) - len(bytes.TrimLeft(text, " "))
		source, _, line, _, ok := mappings.Source(bundleLine, indent)
		if !ok {
			continue
		}
		samePackageFile := source == lastSource && lastLine == 0
		if samePackageFile || isPackage(source) {
			line = 0
		}
		if source != lastSource || line != lastLine {
			rows = append(rows, []any{bundleLine, source, line})
			lastSource, lastLine = source, line
		}
	}
	// The code after the bundle, which is Intl, belongs to no file.
	return json.Marshal(append(rows, []any{bundleLine + 1, "", 0}))
}

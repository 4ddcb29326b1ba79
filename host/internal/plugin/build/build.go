// Package build makes new plugins from templates, and builds a plugin's folder
// into one .wasm file with its manifest inside.
package build

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/internal/textfile"
)

// Plugin builds the plugin in dir and returns the path of the module: output, or by
// default the manifest's entry. The compiler's messages go to progress. A
// failed build leaves the last good file as it was.
func Plugin(ctx context.Context, dir, output string, progress io.Writer) (string, error) {
	manifest, text, err := catalog.ReadManifest(dir)
	if err != nil {
		return "", err
	}
	if output == "" {
		output = filepath.Join(dir, manifest.Entry)
	}
	language, err := languageOf(dir)
	if err != nil {
		return "", err
	}
	wasm, err := language.compile(ctx, dir, progress)
	if err != nil {
		return "", err
	}
	wasm, err = catalog.EmbedManifest(wasm, text)
	if err != nil {
		return "", fmt.Errorf("the compiler's output: %w", err)
	}
	return output, textfile.Replace(output, wasm)
}

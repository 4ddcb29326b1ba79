// Command abigen generates the files that are derived from package abi: the SDKs' types and stubs, the embedding
// API's methods, the tool schemas for models, macp.v1.json and the reference page. Its argument is the root of
// the module.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// renderers maps the path of each generated file to the function that produces its content.
var renderers = map[string]func(*model) ([]byte, error){
	"abi/macp.v1.json":                         renderJSON,
	"docs/reference.md":                        renderReference,
	"host/agent_gen.go":                        renderAgent,
	"host/internal/api/mcpserver/tools_gen.go": renderMCPTools,
	"plugins/openclaw/tools.gen.js":            renderOpenClawTools,
	"plugins/adapters/core/operations.gen.js":  renderAdapterOperations,
	"plugins/llm-agent/operations_gen.go":      renderLLMOperations,
	"sdk-guest/go/macp/types_gen.go":           renderTypes,
	"sdk-guest/go/macp/codecs_gen.go":          renderCodecs,
	"sdk-guest/go/macp/operations_gen.go":      renderOperations,
	"sdk-guest/go/macp/imports_gen.go":         renderImports,
	"sdk-guest/go/macp/imports_native_gen.go":  renderNativeImports,
	"sdk-guest/rust/src/ops_gen.rs":            renderRust,
	"sdk-guest/c/parts/operations_gen.h":       renderC,
	"sdk-guest/js/src/operations.gen.js":       renderJSOperations,
	"sdk-guest/js/src/types.gen.js":            renderJSValues,
	"sdk-guest/js/src/types.gen.d.ts":          renderJSTypes,
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: abigen ROOT")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "abigen:", err)
		os.Exit(1)
	}
}

func write(root string) error {
	files, err := generate(root)
	if err != nil {
		return err
	}
	for path, content := range files {
		if err := os.WriteFile(filepath.Join(root, path), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the content of each generated file, keyed by its path from the root.
func generate(root string) (map[string][]byte, error) {
	m, err := loadModel(filepath.Join(root, "abi"))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for path, render := range renderers {
		content, err := render(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files[path] = content
	}
	return files, nil
}

package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/macp-host/macp-host/host/cli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func Example() {
	testenv.Uncached() // a child process builds the plugin
	dir, err := os.MkdirTemp("", "panel-")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	wasm := filepath.Join(dir, "panel.wasm")
	stdout := os.Stdout
	os.Stdout = os.Stderr // the build prints its path
	cli.Main([]string{"plugins", "build", "panel", "-o", wasm})
	os.Stdout = stdout

	if err := run(context.Background(), wasm); err != nil {
		log.Print(err)
	}
	// Output:
	// words: 5
	// letters: 26
}

package main

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

var builtCounter sync.Once

// counter is a plugin that answers with the count of its messages so far, and the content.
func counter(t *testing.T) string {
	path := filepath.Join(testcli.Scratch, "counter.wasm")
	builtCounter.Do(func() {
		testcli.New(t).OK("plugins", "build", testenv.Path(t, "host/internal/plugin/testguest/testdata/counter"), "-o", path)
	})
	return path
}

func direct(to, content string) string {
	return fmt.Sprintf(`{"destinationAgentId":%q,"content":%q}`, to, content)
}

//go:build !wasip1

package macp

import "github.com/macp-host/macp-host/sdk-guest/go/internal/link"

func init() {
	handlers := map[string]func([]byte) ([]byte, error){
		"on_start":      handleStart,
		"on_messages":   handleMessages,
		"on_timer":      handleTimer,
		"on_tool":       handleTool,
		"on_hook":       handleHook,
		"on_run_events": handleRunEvents,
	}
	link.Export = func(name string, input []byte) ([]byte, error) { return handlers[name](input) }
}

package main

import (
	"context"
	"encoding/json"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

// underExtism runs the module as it was built, under the Extism SDK alone.
func underExtism(ctx context.Context, path string, timeout time.Duration) (worker, error) {
	plugin, err := extism.NewPlugin(ctx,
		extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: path}}, Timeout: uint64(timeout.Milliseconds())},
		extism.PluginConfig{EnableWasi: true, ModuleConfig: wazero.NewModuleConfig().WithSysNanotime().WithSysWalltime()}, harness.UnusedImports())
	return func(job string) (string, error) {
		input, _ := json.Marshal(abi.MessagesInput{Deliveries: []abi.Delivery{{Content: job}}})
		_, output, err := plugin.Call(abi.ExportMessages, input)
		var out struct {
			Outcomes [1]struct{ Effects [1]struct{ Input abi.Draft } }
		}
		if err == nil {
			err = json.Unmarshal(output, &out)
		}
		return out.Outcomes[0].Effects[0].Input.Content, err
	}, err
}

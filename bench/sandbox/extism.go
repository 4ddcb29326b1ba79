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
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: path}}, Timeout: uint64(timeout.Milliseconds())}
	config := extism.PluginConfig{EnableWasi: true, ModuleConfig: wazero.NewModuleConfig().WithSysNanotime().WithSysWalltime()}
	plugin, err := extism.NewPlugin(ctx, manifest, config, harness.UnusedImports())
	if err != nil {
		return nil, err
	}
	return func(job string) (string, error) {
		input, _ := json.Marshal(abi.MessagesInput{Deliveries: []abi.Delivery{{Content: job}}})
		_, output, err := plugin.Call(abi.ExportMessages, input)
		if err != nil {
			return "", err
		}
		var out struct {
			Outcomes [1]struct{ Effects [1]struct{ Input abi.Draft } }
		}
		if err := json.Unmarshal(output, &out); err != nil {
			return "", err
		}
		return out.Outcomes[0].Effects[0].Input.Content, nil
	}, nil
}

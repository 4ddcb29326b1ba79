package main

import (
	"context"
	"path/filepath"
	"strconv"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

// sampleIdle takes samples for the configured time, and at least one. It leaves the system idle for a moment before each.
func sampleIdle(sample func() (time.Duration, error)) (ms []float64, _ error) {
	for end := time.Now().Add(*duration); ms == nil || time.Now().Before(end); {
		time.Sleep(3 * time.Millisecond)
		took, err := sample()
		if err != nil {
			return nil, err
		}
		ms = append(ms, harness.Milliseconds(took))
	}
	return ms, nil
}

func recordLatency(record recorder, sample func() (time.Duration, error)) error {
	ms, err := sampleIdle(sample)
	if err != nil {
		return err
	}
	record(medianMs, harness.Quantile(ms, 0.5))
	record("ms, p99", harness.Quantile(ms, 0.99))
	return nil
}

// timeToHandler returns the time from the start of a send until the plugin's handler read the clock.
func (h relayHost) timeToHandler(ctx context.Context, agentID string) (time.Duration, error) {
	began := time.Now()
	reply, err := h.starter.Ask(ctx, agentID, abi.Draft{Type: "clock", Content: content})
	if err != nil {
		return 0, err
	}
	ns, err := strconv.ParseInt(reply.Content, 10, 64)
	if err != nil {
		return 0, err
	}
	return time.Unix(0, ns).Sub(began), nil
}

func (r relay) latency(ctx context.Context, dir string, record recorder) error {
	h, err := r.open(ctx, host.Options{DB: filepath.Join(dir, busFile)}, host.PluginOptions{Replicas: 2})
	if err != nil {
		return err
	}
	defer h.Close()
	return recordLatency(record, func() (time.Duration, error) { return h.timeToHandler(ctx, relayID(0)) })
}

// waking asks more replicas in turn than there is memory for, so each replica's instance has been dropped by
// the time it is asked. The time includes the synced send, and dropping another instance.
// Between questions it times a new instance of the same module under the Extism SDK alone.
func (r relay) waking(ctx context.Context, dir string, record recorder) error {
	const replicas, memoryMB = 32, 32
	h, err := r.open(ctx,
		host.Options{DB: filepath.Join(dir, busFile), Sandbox: host.SandboxOptions{MemoryMB: memoryMB}},
		host.PluginOptions{Replicas: replicas, Limits: abi.Limits{MemoryMB: memoryMB}})
	if err != nil {
		return err
	}
	defer h.Close()
	bare, err := r.compileBare(ctx)
	if err != nil {
		return err
	}
	defer bare.Close(ctx)
	var bareTimes []float64
	dropped, err := sampleIdle(func() (time.Duration, error) {
		took, err := h.timeToHandler(ctx, relayID(len(bareTimes)%replicas))
		if err != nil {
			return 0, err
		}
		began := time.Now()
		instance, err := bare.Instance(ctx, extism.PluginInstanceConfig{})
		if err != nil {
			return 0, err
		}
		bareTimes = append(bareTimes, harness.Milliseconds(time.Since(began)))
		return took, instance.Close(ctx)
	})
	if err != nil {
		return err
	}
	record(droppedMs, harness.Quantile(dropped, 0.5))
	record(bareMs, harness.Quantile(bareTimes, 0.5))
	return nil
}

var bareCache = wazero.NewCompilationCache()

// compileBare compiles the relay with the Extism SDK alone, without the host's sandbox.
func (r relay) compileBare(ctx context.Context) (*extism.CompiledPlugin, error) {
	wasm, err := r()
	if err != nil {
		return nil, err
	}
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: wasm}}}
	config := extism.PluginConfig{EnableWasi: true, RuntimeConfig: wazero.NewRuntimeConfig().WithCompilationCache(bareCache)}
	return extism.NewCompiledPlugin(ctx, manifest, config, harness.UnusedImports())
}

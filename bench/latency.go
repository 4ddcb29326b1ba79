package main

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

// sampleIdle leaves the system alone for a moment before each sample.
func sampleIdle(sample func() (time.Duration, error)) (ms []float64, _ error) {
	for end := time.Now().Add(*duration); ms == nil || time.Now().Before(end); {
		time.Sleep(3 * time.Millisecond)
		took, err := sample()
		if err != nil {
			return nil, err
		}
		ms = append(ms, took.Seconds()*1000)
	}
	return ms, nil
}

func noteLatency(note func(string, float64), sample func() (time.Duration, error)) error {
	ms, err := sampleIdle(sample)
	if err == nil {
		note(medianMs, harness.Quantile(ms, 0.5))
		note("ms, p99", harness.Quantile(ms, 0.99))
	}
	return err
}

// untilHandler is the time from the start of a send until the plugin's handler read the clock.
func (c court) untilHandler(ctx context.Context, agentID string) (time.Duration, error) {
	began := time.Now()
	reply, err := c.starter.Ask(ctx, agentID, abi.Draft{Type: "clock", Content: content})
	if err != nil {
		return 0, err
	}
	ns, err := strconv.ParseInt(reply.Content, 10, 64)
	return time.Unix(0, ns).Sub(began), err
}

func (r relay) latency(ctx context.Context, dir string, note func(string, float64)) error {
	c, err := r.open(ctx, host.Options{DB: filepath.Join(dir, busFile)}, host.PluginOptions{Replicas: 2})
	if err != nil {
		return err
	}
	defer c.Close()
	return noteLatency(note, func() (time.Duration, error) { return c.untilHandler(ctx, relayID(0)) })
}

// waking goes round more replicas than there is memory for, so each has been
// dropped when its turn comes. Its time includes the synced send, and dropping another.
func (r relay) waking(ctx context.Context, dir string, note func(string, float64)) error {
	const replicas, memoryMB = 32, 32
	c, err := r.open(ctx, host.Options{DB: filepath.Join(dir, busFile), Sandbox: host.SandboxOptions{MemoryMB: memoryMB}},
		host.PluginOptions{Replicas: replicas, Limits: abi.Limits{MemoryMB: memoryMB}})
	if err != nil {
		return err
	}
	defer c.Close()
	wasm, _ := r()
	bare, err := extism.NewCompiledPlugin(ctx, extism.Manifest{Wasm: []extism.Wasm{extism.WasmFile{Path: wasm}}},
		extism.PluginConfig{EnableWasi: true, RuntimeConfig: wazero.NewRuntimeConfig().WithCompilationCache(bareCode)}, harness.UnusedImports())
	if err != nil {
		return err
	}
	defer bare.Close(ctx)
	var bareTimes []float64
	dropped, err := sampleIdle(func() (time.Duration, error) {
		took, err := c.untilHandler(ctx, relayID(len(bareTimes)%replicas))
		began := time.Now()
		instance, bareErr := bare.Instance(ctx, extism.PluginInstanceConfig{})
		if bareTimes = append(bareTimes, time.Since(began).Seconds()*1000); bareErr == nil {
			bareErr = instance.Close(ctx)
		}
		return took, errors.Join(err, bareErr)
	})
	if err == nil {
		note(droppedMs, harness.Quantile(dropped, 0.5))
		note(bareMs, harness.Quantile(bareTimes, 0.5))
	}
	return err
}

var bareCode = wazero.NewCompilationCache()

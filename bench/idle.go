package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// serve starts a host in a process of its own, with so many replicas in one channel.
func (r relay) serve(ctx context.Context, dir string, replicas int) (*harness.Host, error) {
	wasm, err := r()
	if err != nil {
		return nil, err
	}
	settings := fmt.Sprintf("plugins: {entries: {relay: {replicas: %d, agent: {channels: [ring]}}}}", replicas)
	if err := os.WriteFile(filepath.Join(dir, "macp.yaml"), []byte(settings), 0o644); err != nil {
		return nil, err
	}
	return harness.Serve(ctx, dir, "--db", fmt.Sprint(replicas, ".db"), wasm)
}

// startUp times a host on a new file, from its launch until its last agent has answered.
// The first launch only fills the cache of compiled code.
func (r relay) startUp(ctx context.Context, dir string, note func(string, float64)) error {
	for _, size := range []struct {
		replicas int
		unit     string
	}{{2, ""}, {3, "ms for three agents"}, {*agents / 10, tenthMs}, {*agents, allMs}} {
		began := time.Now()
		h, err := r.serve(ctx, dir, size.replicas)
		if err != nil {
			return err
		}
		var mail struct{ Deliveries []any }
		err = errors.Join(
			h.Do(ctx, http.MethodPost, "/v1/ops/send_direct", fmt.Sprintf(`{"destinationAgentId":%q,"content":"awake?"}`, relayID(size.replicas-1)), nil),
			h.Do(ctx, http.MethodPost, "/v1/ops/poll", `{"waitMs":60000}`, &mail))
		took := time.Since(began)
		if h.Stop(); err != nil || len(mail.Deliveries) == 0 {
			return errors.Join(errors.New("the last agent did not answer"), err)
		}
		if size.unit != "" {
			note(size.unit, took.Seconds()*1000)
		}
	}
	return nil
}

// idle measures agents that have each handled a message, and then been left alone. It needs Linux.
func (r relay) idle(ctx context.Context, dir string, note func(string, float64)) error {
	h, err := r.serve(ctx, dir, *agents)
	if err != nil {
		return err
	}
	defer h.Stop()
	db, err := openFile(filepath.Join(dir, fmt.Sprint(*agents, ".db")))
	if err != nil {
		return err
	}
	defer db.Close()
	began := time.Now()
	err = errors.Join(
		h.Do(ctx, http.MethodPost, "/v1/ops/join_channel", `{"channelId":"ring"}`, nil),
		h.Do(ctx, http.MethodPost, "/v1/ops/send_channel", `{"channelId":"ring","content":"good morning"}`, nil))
	for done := int64(0); done < int64(*agents) && err == nil; time.Sleep(100 * time.Millisecond) {
		done, err = acknowledged(ctx, db)
	}
	if err != nil {
		return err
	}
	note("s for all to handle one broadcast", time.Since(began).Seconds())

	time.Sleep(*idleFor)
	window := 10 * *duration
	before, beforeErr := harness.CPUTime(h.PID())
	time.Sleep(window)
	after, afterErr := harness.CPUTime(h.PID())
	resident, residentErr := harness.MemoryMB(h.PID(), "VmRSS")
	peak, peakErr := harness.MemoryMB(h.PID(), "VmHWM")
	note("MB at the peak", peak)
	note(residentMB, resident)
	note(ofACore, 100*(after-before).Seconds()/window.Seconds())
	return errors.Join(beforeErr, afterErr, residentErr, peakErr)
}

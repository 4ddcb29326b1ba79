package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// serve starts a host in a process of its own, with the given number of replicas in one channel.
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

// startUp records the start-up time for several numbers of agents.
func (r relay) startUp(ctx context.Context, dir string, record recorder) error {
	// The first launch only fills the cache of compiled code.
	if _, err := r.timeStartUp(ctx, dir, 2); err != nil {
		return err
	}
	for _, size := range []struct {
		replicas int
		unit     string
	}{{3, "ms for three agents"}, {*agents / 10, tenthMs}, {*agents, allMs}} {
		took, err := r.timeStartUp(ctx, dir, size.replicas)
		if err != nil {
			return err
		}
		record(size.unit, harness.Milliseconds(took))
	}
	return nil
}

// timeStartUp times a host on a new file, from its launch until its last agent has answered.
func (r relay) timeStartUp(ctx context.Context, dir string, replicas int) (time.Duration, error) {
	began := time.Now()
	h, err := r.serve(ctx, dir, replicas)
	if err != nil {
		return 0, err
	}
	defer h.Stop()
	question := fmt.Sprintf(`{"destinationAgentId":%q,"content":"awake?"}`, relayID(replicas-1))
	if err := h.Op(ctx, "send_direct", question, nil); err != nil {
		return 0, err
	}
	var polled struct{ Deliveries []any }
	if err := h.Op(ctx, "poll", `{"waitMs":60000}`, &polled); err != nil {
		return 0, err
	}
	if len(polled.Deliveries) == 0 {
		return 0, errors.New("the last agent did not answer")
	}
	return time.Since(began), nil
}

// idle measures agents that have each handled a message, and then been left alone. It needs Linux.
func (r relay) idle(ctx context.Context, dir string, record recorder) error {
	h, err := r.serve(ctx, dir, *agents)
	if err != nil {
		return err
	}
	defer h.Stop()
	db, err := openAsOutsider(filepath.Join(dir, fmt.Sprint(*agents, ".db")))
	if err != nil {
		return err
	}
	defer db.Close()
	began := time.Now()
	if err := broadcastAndWait(ctx, h, db); err != nil {
		return err
	}
	record("s for all to handle one broadcast", time.Since(began).Seconds())

	time.Sleep(*idleFor)
	window := 10 * *duration
	before, beforeErr := harness.CPUTime(h.PID())
	time.Sleep(window)
	after, afterErr := harness.CPUTime(h.PID())
	resident, residentErr := harness.MemoryMB(h.PID(), "VmRSS")
	peak, peakErr := harness.MemoryMB(h.PID(), "VmHWM")
	if err := errors.Join(beforeErr, afterErr, residentErr, peakErr); err != nil {
		return err
	}
	record("MB at the peak", peak)
	record(residentMB, resident)
	record(corePercent, 100*(after-before).Seconds()/window.Seconds())
	return nil
}

// broadcastAndWait sends one message to all agents, and waits until each has acknowledged it.
func broadcastAndWait(ctx context.Context, h *harness.Host, db *sql.DB) error {
	if err := h.Op(ctx, "join_channel", `{"channelId":"ring"}`, nil); err != nil {
		return err
	}
	if err := h.Op(ctx, "send_channel", `{"channelId":"ring","content":"good morning"}`, nil); err != nil {
		return err
	}
	for done := int64(0); done < int64(*agents); {
		var err error
		done, err = countAcknowledged(ctx, db)
		if err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
	"github.com/macp-host/macp-host/host"
)

var measures = [...]string{
	"Ready, ms",
	"Memory after one run, MB",
	"Memory after all runs, MB",
	"A step of the first run, ms",
	"A step of later runs, ms",
}

// sample has a value for each of the measures.
type sample [len(measures)]float64

// instance is a Node process or a replica of the plugin. It lives until its context ends.
type instance struct {
	pid int
	// timeSteps runs the graph, and returns the milliseconds that a step took by the instance's own clock.
	timeSteps func(runs int) (float64, error)
}

// starter starts an instance.
type starter func(context.Context) (instance, error)

func nodeProcess(project string) starter {
	return func(ctx context.Context) (instance, error) {
		node := exec.CommandContext(ctx, "node", filepath.Join(project, "node.js"))
		node.Stderr = os.Stderr
		in, inErr := node.StdinPipe()
		out, outErr := node.StdoutPipe()
		if err := errors.Join(inErr, outErr, node.Start()); err != nil {
			return instance{}, err
		}
		go func() { _ = node.Wait() }()
		return instance{node.Process.Pid, func(runs int) (ms float64, err error) {
			fmt.Fprintln(in, runs)
			_, err = fmt.Fscanln(out, &ms)
			return ms, err
		}}, nil
	}
}

func replica(me *host.Agent, id string) starter {
	return func(ctx context.Context) (instance, error) {
		return instance{os.Getpid(), func(runs int) (float64, error) {
			reply, err := me.Ask(ctx, id, abi.Draft{Content: strconv.Itoa(runs)})
			if err != nil {
				return 0, err
			}
			return strconv.ParseFloat(reply.Content, 64)
		}}, nil
	}
}

func measure(ctx context.Context, start starter) (sample, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	before, beforeErr := residentMB(os.Getpid())
	began := time.Now()
	inst, err := start(ctx)
	if err != nil {
		return sample{}, err
	}
	if inst.pid != os.Getpid() {
		before = 0 // all the memory of a separate process counts
	}
	_, readyErr := inst.timeSteps(0)
	ready := harness.Milliseconds(time.Since(began))
	first, firstErr := inst.timeSteps(1)
	fresh, freshErr := residentMB(inst.pid)
	later, laterErr := inst.timeSteps(*runs)
	used, usedErr := residentMB(inst.pid)
	if err := errors.Join(beforeErr, readyErr, firstErr, freshErr, laterErr, usedErr); err != nil {
		return sample{}, err
	}
	return sample{ready, fresh - before, used - before, first, later}, nil
}

// residentMB returns a process's private memory. It leaves out mapped files, such as Node's binary, which processes share.
func residentMB(pid int) (float64, error) {
	debug.FreeOSMemory()
	return harness.MemoryMB(pid, "RssAnon")
}

package workers

import (
	"bufio"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	maxLineBytes = 16 << 10
	maxTailBytes = 4 << 10
	// drainTime bounds the wait for the last lines, since a child may hold the pipe open.
	drainTime = 200 * time.Millisecond
)

// output logs what a worker prints, by the line.
type output struct {
	pipes   []*os.File
	drained chan struct{}

	mu   sync.Mutex
	tail []byte
}

// startLogged uses pipes of its own, so that cmd.Wait returns when the worker exits and not when its children do.
func startLogged(cmd *exec.Cmd, log *slog.Logger) (*output, error) {
	o := &output{drained: make(chan struct{})}
	var readers sync.WaitGroup
	defer func() {
		go func() {
			readers.Wait()
			close(o.drained)
		}()
	}()
	for _, stream := range []string{"stdout", "stderr"} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer w.Close()
		if o.pipes = append(o.pipes, r); stream == "stdout" {
			cmd.Stdout = w
		} else {
			cmd.Stderr = w
		}
		readers.Go(func() { o.read(r, stream, log) })
	}
	return o, cmd.Start()
}

func (o *output) read(pipe *os.File, stream string, log *slog.Logger) {
	defer pipe.Close()
	for lines := bufio.NewReaderSize(pipe, maxLineBytes); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if stream == "stderr" {
			o.mu.Lock()
			o.tail = append(append(o.tail, line...), '\n')
			o.tail = o.tail[max(0, len(o.tail)-maxTailBytes):]
			o.mu.Unlock()
		}
		var fields map[string]any
		_ = json.Unmarshal(line, &fields) // what is not JSON is logged as it is
		if message, ok := fields["message"].(string); ok {
			delete(fields, "message")
			delete(fields, "ts")
			log.Info("worker", "stream", stream, "text", message, "fields", fields)
		} else {
			log.Info("worker", "stream", stream, "text", string(line))
		}
	}
}

func (o *output) drain() {
	select {
	case <-o.drained:
	case <-time.After(drainTime):
	}
}

func (o *output) lastErrors() string {
	o.drain()
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.ToValidUTF8(string(o.tail), "")
}

func (o *output) close() {
	o.drain()
	for _, pipe := range o.pipes {
		_ = pipe.Close()
	}
}

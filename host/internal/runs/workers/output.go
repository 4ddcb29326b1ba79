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
	// drainTimeout limits the wait for the last lines, since a child of the worker may hold the pipe open.
	drainTimeout = 200 * time.Millisecond
)

// output logs each line that a worker prints, and keeps the tail of its standard error.
type output struct {
	pipes []*os.File
	// drained is closed when both pipes have been read to their end.
	drained chan struct{}

	mu   sync.Mutex
	tail []byte
}

// startLogged starts a command and logs its output. It makes its own pipes, so that cmd.Wait returns when the worker
// exits, and not only when all its children have.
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
		defer w.Close() // the worker has its own copy
		o.pipes = append(o.pipes, r)
		if stream == "stdout" {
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
	lines := bufio.NewReaderSize(pipe, maxLineBytes)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if stream == "stderr" {
			o.appendToTail(line)
		}
		logLine(log, stream, line)
	}
}

func (o *output) appendToTail(line []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail, line...)
	o.tail = append(o.tail, '\n')
	if len(o.tail) > maxTailBytes {
		o.tail = o.tail[len(o.tail)-maxTailBytes:]
	}
}

// logLine logs a JSON line that has a message as that message and its fields. It logs any other line as it is.
func logLine(log *slog.Logger, stream string, line []byte) {
	var fields map[string]any
	_ = json.Unmarshal(line, &fields) // fields stays empty if the line is not JSON
	message, ok := fields["message"].(string)
	if !ok {
		log.Info("worker", "stream", stream, "text", string(line))
		return
	}
	delete(fields, "message")
	delete(fields, "ts")
	log.Info("worker", "stream", stream, "text", message, "fields", fields)
}

func (o *output) drain() {
	select {
	case <-o.drained:
	case <-time.After(drainTimeout):
	}
}

// stderrTail returns the last few kilobytes that the worker wrote to its standard error.
func (o *output) stderrTail() string {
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

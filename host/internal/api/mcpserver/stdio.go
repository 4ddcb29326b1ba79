package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	// maxMessageBytes is well above the limit on arguments, so that oversized arguments get an error that the model sees.
	maxMessageBytes = 2 * abi.MaxPayloadBytes
	// drainTimeout is how long the calls in progress get to finish after the input has ended.
	drainTimeout = 5 * time.Second
	// leaveTimeout limits the attempt to end the session on the way out.
	leaveTimeout = 10 * time.Second
)

// ServeStdio serves one client until its input or ctx ends, and then takes the assistant off the bus.
func ServeStdio(ctx context.Context, options Options, a *assistant.Assistant, sets []string, in io.Reader, out io.Writer) error {
	lifetime, stop := context.WithCancel(ctx)
	defer stop()
	defer leave(ctx, a, options.Log)
	s := newServer(lifetime, options, a, sets, bus.Operator(""))
	conn := &stdioConn{
		incoming:   make(chan jsonrpc.Message),
		closed:     lifetime.Done(),
		close:      stop,
		out:        out,
		unanswered: map[jsonrpc.ID]bool{},
	}
	if _, err := s.mcp.Connect(lifetime, conn, nil); err != nil {
		return err
	}
	go conn.readInput(in)
	s.runHeartbeats(lifetime, func() bool { return true })
	return nil
}

// leave ends the assistant's session, even if ctx has been cancelled.
func leave(ctx context.Context, a *assistant.Assistant, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err := a.Leave(ctx); err != nil {
		log.Warn("cannot sign off, so the session will lapse", "error", err)
	}
}

// stdioConn implements mcp.Transport and mcp.Connection with one message on each line. Unlike the SDK's stdio transport,
// it survives a bad line, and it answers the calls that arrived before the end of the input.
type stdioConn struct {
	incoming chan jsonrpc.Message
	closed   <-chan struct{}
	close    func()

	outMu sync.Mutex
	out   io.Writer

	mu         sync.Mutex
	unanswered map[jsonrpc.ID]bool
	inputEnded bool
}

func (c *stdioConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }

func (c *stdioConn) SessionID() string { return "" }

func (c *stdioConn) Close() error {
	c.close()
	return nil
}

func (c *stdioConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-c.incoming:
		return message, nil
	case <-c.closed:
		return nil, io.EOF
	}
}

func (c *stdioConn) Write(_ context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		defer c.update(func() { delete(c.unanswered, response.ID) })
	}
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.writeLine(data)
}

func (c *stdioConn) writeLine(data []byte) error {
	c.outMu.Lock()
	defer c.outMu.Unlock()
	_, err := c.out.Write(append(data, '\n'))
	if err != nil {
		c.close()
	}
	return err
}

// update makes a change under the lock. It closes the connection once the input has ended and every call is answered.
func (c *stdioConn) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	if c.inputEnded && len(c.unanswered) == 0 {
		c.close()
	}
}

// readInput handles lines until the input ends.
func (c *stdioConn) readInput(in io.Reader) {
	reader := bufio.NewReader(in)
	for {
		line, err := readLine(reader)
		c.handleLine(line) // the last line may have no newline
		if err != nil {
			break
		}
	}
	c.update(func() { c.inputEnded = true })
	time.AfterFunc(drainTimeout, c.close)
}

// readLine consumes a whole line, but stops keeping its bytes once it has more than maxMessageBytes.
func readLine(reader *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxMessageBytes {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// handleLine passes a line's message on to Read, or answers a bad line with an error.
func (c *stdioConn) handleLine(line []byte) {
	if len(line) > maxMessageBytes {
		c.writeError(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over %d bytes", maxMessageBytes))
		return
	}
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		if json.Valid(line) {
			c.writeError(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message")
		} else {
			c.writeError(jsonrpc.CodeParseError, "the line is not JSON; send one message on each line")
		}
		return
	}
	// A subscription stays open for as long as the connection does, so its answer is not waited for.
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && request.Method != "subscriptions/listen" {
		c.update(func() { c.unanswered[request.ID] = true })
	}
	select {
	case c.incoming <- message:
	case <-c.closed:
	}
}

func (c *stdioConn) writeError(code int, message string) {
	response := map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": code, "message": message}}
	_ = c.writeLine(shape.Encode(response)) // a failure closes the connection
}

package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	// maxMessageBytes has room to refuse arguments that are over their limit in a way that the model sees.
	maxMessageBytes = 2 * abi.MaxPayloadBytes
	// lastAnswers is how long calls in flight get after the input has ended.
	lastAnswers = 5 * time.Second
)

// ServeStdio serves one client until its input or ctx ends, and then takes the assistant off the bus.
func ServeStdio(ctx context.Context, options Options, a *assistant.Assistant, sets []string, in io.Reader, out io.Writer) error {
	open, shut := context.WithCancel(ctx)
	defer shut()
	s := newServer(open, options, a, sets, bus.Operator(""))
	conn := &lines{out: out, incoming: make(chan jsonrpc.Message), unanswered: map[jsonrpc.ID]bool{}, closed: open.Done(), close: shut}
	_, err := s.mcp.Connect(open, conn, nil)
	if err == nil {
		go conn.read(in)
		s.pulse(open, func() bool { return true })
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := a.Leave(leaving); err != nil {
		options.Log.Warn("cannot sign off, so the session will lapse", "error", err)
	}
	return err
}

// lines is the stdio transport. Unlike the SDK's, it outlives a bad line, and answers what came before the end.
type lines struct {
	incoming chan jsonrpc.Message
	closed   <-chan struct{}
	close    func()

	writing sync.Mutex
	out     io.Writer

	mu         sync.Mutex
	unanswered map[jsonrpc.ID]bool
	ended      bool
}

func (l *lines) Connect(context.Context) (mcp.Connection, error) { return l, nil }

func (l *lines) SessionID() string { return "" }

func (l *lines) Close() error {
	l.close()
	return nil
}

func (l *lines) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.incoming:
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	}
}

func (l *lines) Write(_ context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		err = l.write(data)
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		l.update(func() { delete(l.unanswered, response.ID) })
	}
	return err
}

func (l *lines) write(data []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.out.Write(append(data, '\n'))
	if err != nil {
		l.close()
	}
	return err
}

func (l *lines) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if change(); l.ended && len(l.unanswered) == 0 {
		l.close()
	}
}

func (l *lines) read(in io.Reader) {
	for r, err := bufio.NewReader(in), error(nil); err == nil; {
		var line []byte
		for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
			var part []byte
			if part, err = r.ReadSlice('\n'); len(line) <= maxMessageBytes {
				line = append(line, part...)
			}
		}
		l.take(line)
	}
	l.update(func() { l.ended = true })
	time.AfterFunc(lastAnswers, l.close)
}

func (l *lines) take(line []byte) {
	if len(line) > maxMessageBytes {
		l.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is over %d bytes", maxMessageBytes))
		return
	}
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) == 0 {
		return
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil && !json.Valid(line) {
		l.refuse(jsonrpc.CodeParseError, "the line is not JSON; send one message on each line")
		return
	} else if err != nil {
		l.refuse(jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message")
		return
	}
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() && request.Method != "subscriptions/listen" {
		l.update(func() { l.unanswered[request.ID] = true })
	}
	select {
	case l.incoming <- message:
	case <-l.closed:
	}
}

func (l *lines) refuse(code int, message string) {
	_ = l.write(shape.Encode(map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": code, "message": message}}))
}

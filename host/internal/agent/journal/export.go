package journal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// The SDKs' test hosts read the JSON of the types in this file. docs/commands.md describes it.

const exportFormat = "macp.turn/1"

// exportedTurn is an export without its calls.
type exportedTurn struct {
	Format  string          `json:"format"`
	ID      string          `json:"id"`
	AgentID string          `json:"agentId"`
	Status  string          `json:"status"`
	Error   string          `json:"error,omitzero"`
	Config  json.RawMessage `json:"config,omitzero"`
	Export  string          `json:"export"`
	Input   json.RawMessage `json:"input"`
	Output  json.RawMessage `json:"output,omitzero"`
}

type exportedCall struct {
	Op       string            `json:"op"`
	Input    any               `json:"input"`
	Result   any               `json:"result,omitzero"`
	Response *exportedResponse `json:"response,omitzero"`
	Answer   *abi.Delivery     `json:"answer,omitzero"`
	Error    *abi.Error        `json:"error,omitzero"`
}

type exportedRequest struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	exportedBody
}

type exportedResponse struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	URL     string            `json:"url"`
	exportedBody
}

type exportedBody struct {
	Text *string `json:"body,omitzero"`
	Data []byte  `json:"bodyBase64,omitzero"`
}

func exportBody(body []byte) exportedBody {
	if utf8.Valid(body) {
		return exportedBody{Text: new(string(body))}
	}
	return exportedBody{Data: body}
}

// Export writes the last attempt as a file for the SDKs' test hosts, with a line for each call. config is the plugin's, and may be nil.
func (r *Recording) Export(w io.Writer, config json.RawMessage) error {
	turn := shape.Encode(exportedTurn{
		Format: exportFormat, ID: r.Journal.ID, AgentID: r.Journal.AgentID, Status: r.Journal.Status, Error: r.Journal.Error,
		Config: config, Export: r.exportName(), Input: r.Input, Output: r.Output,
	})
	if _, err := fmt.Fprintf(w, `%s,"calls":[`, bytes.TrimSuffix(turn, []byte("}"))); err != nil {
		return err
	}
	separator := "\n"
	err := r.expand(func(s expandedStep) error {
		if s.isSuperseded {
			return nil
		}
		_, err := fmt.Fprintf(w, "%s%s", separator, shape.Encode(s.export()))
		separator = ",\n"
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, "\n]}\n")
	}
	return err
}

func (s expandedStep) export() exportedCall {
	call := exportedCall{Op: s.Op, Input: json.RawMessage(s.body)}
	if s.Op == opRequest {
		call.Input = exportedRequest{s.Method, s.URL, exportBody(s.body)}
	}
	if !s.hasResult() {
		return call
	}
	r := s.result
	call.Error = r.Error
	switch {
	case s.Op == opRequest && r.Status != 0:
		call.Response = &exportedResponse{r.Status, r.Headers, r.URL, exportBody(s.response)}
		if r.CancelledAt > 0 {
			call.Error = nil // the guest has stopped reading, and has seen no error
		}
	case s.Op == opRequest, r.Error != nil:
	case s.Op == opAsk:
		answer := s.answer()
		call.Result = map[string]string{"messageId": r.QuestionID}
		call.Answer = answer.Reply
		call.Error = answer.Failure
	default:
		call.Result = json.RawMessage(s.response)
	}
	return call
}

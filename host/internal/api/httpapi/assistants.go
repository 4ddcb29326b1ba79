package httpapi

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/shape"
)

// assistantPath is private to "macp-host mcp". Other programs must not rely on it.
const assistantPath = "/internal/assistant"

func (a API) assistantRequest(r *http.Request) (any, error) {
	var request assistant.Request
	body, err := readBody(r, 2*abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, abi.Errorf(abi.ErrInvalid, "%v", err)
	}
	return a.Assistants.Do(r.Context(), bus.Operator(""), request), nil
}

// Assistant sends an assistant's request to the host.
func (c *Client) Assistant(ctx context.Context, r assistant.Request) (answer assistant.Answer, err error) {
	err = c.Do(ctx, http.MethodPost, assistantPath, shape.Encode(r), &answer)
	return answer, err
}

func (a API) mcp(w http.ResponseWriter, r *http.Request) {
	authenticated, ok := a.authenticate(w, r)
	if !ok {
		return
	}
	if err := a.serveMCP(w, r, authenticated); err != nil {
		refuse(w, err)
	}
}

func (a API) serveMCP(w http.ResponseWriter, r *http.Request, authenticated bus.Caller) error {
	caller, err := a.actor(r, authenticated)
	if err != nil {
		return err
	}
	if err := shape.CheckName(agentHeader, caller.AgentID); err != nil {
		return ops.Invalid(err)
	}
	if err := bufferBody(r, 2*abi.MaxPayloadBytes); err != nil {
		return err
	}
	return a.MCP.Serve(w, r, caller)
}

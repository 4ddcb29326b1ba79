package httpapi

import (
	"context"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// These routes are private to "macp-host plugins". Other programs must not rely on them.
const (
	inheritancePath = "/internal/inheritance"
	handOverPath    = "/internal/hand-over"
)

// Heir is a plugin, and the ids under which it is to run.
type Heir struct {
	Origin   store.Provenance `json:"origin"`
	AgentIDs []string         `json:"agentIds"`
}

func (a API) inheritance(r *http.Request) (any, error) {
	heir, err := decodeBody[Heir](r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	return a.Plugins.Inheritance(r.Context(), heir.AgentIDs, heir.Origin)
}

func (a API) handOver(r *http.Request) (any, error) {
	heir, err := decodeBody[Heir](r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	return abi.Empty{}, a.Plugins.TransferOwnership(r.Context(), heir.AgentIDs, heir.Origin)
}

// Inheritance lists the messages and state of other agents that a plugin would inherit.
func (c *Client) Inheritance(ctx context.Context, heir Heir) (all []bus.Inheritance, err error) {
	err = c.Do(ctx, http.MethodPost, inheritancePath, shape.Encode(heir), &all)
	return all, err
}

// HandOver gives a plugin the messages and state that are stored under its ids.
func (c *Client) HandOver(ctx context.Context, heir Heir) error {
	return c.Do(ctx, http.MethodPost, handOverPath, shape.Encode(heir), nil)
}

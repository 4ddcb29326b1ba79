package admin

import (
	"bytes"
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/jstext"
)

// Tokens manages the tokens with which agents other than plugins authenticate.
type Tokens struct{ Ops ops.Dispatcher }

// TokenRequest says what a token is to be for.
type TokenRequest struct {
	AgentID     string          `json:"agentId" check:"required,name"`
	Permissions abi.Permissions `json:"permissions,omitzero"`
	// ProfileSlug is the profile that the agent may register with.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,name"`
	// Limits default to those of a plugin.
	Limits store.TokenLimits `json:"limits,omitzero"`
	// Metrics makes a token for /metrics alone. AgentID is then only its name.
	Metrics bool `json:"metrics,omitzero"`
	// TTLSeconds is left out for a token that does not expire.
	TTLSeconds int64 `json:"ttlSeconds,omitzero" check:"min=1,max=3155760000"`
}

// TokenInfo is a token, as the operator sees it.
type TokenInfo struct {
	TokenID     string            `json:"tokenId"`
	AgentID     string            `json:"agentId"`
	Permissions abi.Permissions   `json:"permissions"`
	ProfileSlug string            `json:"profileSlug,omitzero"`
	Limits      store.TokenLimits `json:"limits,omitzero"`
	Metrics     bool              `json:"metrics,omitzero"`
	CreatedAt   string            `json:"createdAt"`
	ExpiresAt   string            `json:"expiresAt,omitzero"`
	// Token is set only when the token is created. The store keeps only its hash.
	Token string `json:"token,omitzero"`
}

const tokenPrefix = "macp_"

func describeToken(k store.Token) TokenInfo {
	info := TokenInfo{
		TokenID:     k.ID,
		AgentID:     k.AgentID,
		Permissions: k.Grant,
		ProfileSlug: k.ProfileSlug,
		Metrics:     k.MetricsOnly,
		CreatedAt:   store.FormatTime(k.CreatedAt),
	}
	if !k.MetricsOnly {
		info.Limits = k.Limits.WithDefaults()
	}
	if !k.ExpiresAt.IsZero() {
		info.ExpiresAt = store.FormatTime(k.ExpiresAt)
	}
	return info
}

// restrictToToken removes the agent's channels, watches and profile that a token does not cover.
// The agent may have them from an earlier token, and they would keep bringing it messages.
func restrictToToken(t *bus.Tx, k store.Token) error {
	if err := t.LeaveWhere(k.AgentID, func(channelID string) bool { return !glob.Covers(k.Grant.Channels, channelID) }); err != nil {
		return err
	}
	return workspace.RestrictToGrant(t, k.AgentID, &k.Grant, k.ProfileSlug)
}

// Create makes a token for an agent that is not a plugin.
func (tokens Tokens) Create(ctx context.Context, in TokenRequest) (info TokenInfo, err error) {
	switch {
	case in.Permissions.HTTP != nil || in.Permissions.Read != nil || !reflect.ValueOf(in.Permissions.Intercept).IsZero():
		return info, abi.Errorf(abi.ErrInvalid, "permissions: http, read and intercept are for plugins only").With("field", "permissions")
	case in.Metrics && (grantsAnything(in.Permissions) || in.ProfileSlug != "" || in.Limits != store.TokenLimits{}):
		return info, abi.Errorf(abi.ErrInvalid, "a token for metrics takes no permissions, profile or limits").With("field", "metrics")
	case in.AgentID == bus.OperatorID:
		return info, abi.Errorf(abi.ErrForbidden, "the id %q belongs to the command line; name another agent", in.AgentID)
	}
	secret := tokenPrefix + rand.Text()
	k := store.Token{
		ID:          strings.ToLower(rand.Text()[:10]),
		Hash:        store.HashToken(secret),
		AgentID:     in.AgentID,
		Grant:       in.Permissions,
		ProfileSlug: jstext.Fold(in.ProfileSlug),
		Limits:      in.Limits,
		MetricsOnly: in.Metrics,
	}
	err = tokens.Ops.Bus.Write(ctx, func(t *bus.Tx) error {
		if _, err := t.Identify(bus.Operator(k.AgentID)); err != nil {
			return err
		}
		k.CreatedAt = t.Now
		if in.TTLSeconds > 0 {
			k.ExpiresAt = t.Now.Add(time.Duration(in.TTLSeconds) * time.Second)
		}
		t.Tokens().Put(k)
		if k.MetricsOnly {
			return nil
		}
		return restrictToToken(t, k)
	})
	if err != nil {
		return info, err
	}
	info = describeToken(k)
	info.Token = secret
	return info, nil
}

// List returns the tokens, including expired ones, sorted by agent.
func (tokens Tokens) List(ctx context.Context) (list []TokenInfo, err error) {
	err = tokens.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		all, err := t.Tokens().List()
		for _, k := range all {
			list = append(list, describeToken(k))
		}
		return err
	})
	return list, err
}

// Revoke removes a token, given its id or the token itself. Revoking an agent's last token ends its session and its watches.
func (tokens Tokens) Revoke(ctx context.Context, tokenID string) error {
	return tokens.Ops.Bus.Write(ctx, func(t *bus.Tx) error {
		all, err := t.Tokens().List()
		if err != nil {
			return err
		}
		i := slices.IndexFunc(all, func(k store.Token) bool { return k.ID == tokenID || bytes.Equal(k.Hash, store.HashToken(tokenID)) })
		if i < 0 {
			return abi.Errorf(abi.ErrNotFound, `there is no token with that id; "macp-host tokens list" shows the ids`)
		}
		tokenID, agentID := all[i].ID, all[i].AgentID
		t.Tokens().Delete(tokenID)
		if all[i].MetricsOnly {
			return nil
		}
		s, err := t.Sessions().Get(agentID)
		others := slices.DeleteFunc(all, func(k store.Token) bool { return k.ID == tokenID || k.AgentID != agentID || k.MetricsOnly })
		if s == nil || s.Hosted() {
			return err
		}
		if len(others) == 0 {
			return t.EndAgent(agentID)
		}
		return restrictToToken(t, others[len(others)-1])
	})
}

// Authenticate returns the caller that a token identifies, or nil if the token is unknown or has expired.
func (tokens Tokens) Authenticate(ctx context.Context, token string) (caller *bus.Caller, err error) {
	if !strings.HasPrefix(token, tokenPrefix) {
		return nil, nil
	}
	err = tokens.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		k, err := t.Tokens().ByHash(store.HashToken(token))
		if k.Live(t.Now) {
			caller = &bus.Caller{Kind: bus.TokenCaller, AgentID: k.AgentID, Grant: &k.Grant, Token: k}
			caller.DefaultChannel = tokens.Ops.DefaultChannel
		}
		return err
	})
	return caller, err
}

func grantsAnything(grant abi.Permissions) bool {
	return len(ops.Granted(&grant)) > 0 || grant.Evict || grant.MaxPriority != nil && *grant.MaxPriority > abi.Steering
}

package workspace

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// ListAgents implements list_agents.
func ListAgents(t *bus.Tx, _ bus.Caller, _ *abi.Empty) (result abi.ListAgentsResult, err error) {
	sessions, err := t.Sessions().List()
	if err != nil {
		return result, err
	}
	claims, err := t.Claims().CountByAgent(t.Now)
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation)
	for _, s := range sessions {
		if !s.Active {
			continue
		}
		peer := abi.Peer{MaxPendingMessages: s.MaxPending, ActiveClaims: claims[s.AgentID]}
		if !s.NoBudget {
			peer.MaxContextBytes = s.MaxContextBytes
		}
		peer.Presence, err = presence(t, &s)
		if err != nil {
			return result, err
		}
		queue, err := t.Deliveries().Queue(s.AgentID, t.Now)
		peer.PendingDeliveries = queue.Live
		if err != nil || !add(r, &result.Agents, peer, 0) {
			return result, err
		}
	}
	return result, nil
}

func presence(t *bus.Tx, s *store.Session) (abi.Presence, error) {
	p := abi.Presence{
		AgentID: s.AgentID, SessionID: s.ID, Name: s.Name, RegisteredAt: store.FormatTime(s.RegisteredAt),
		Role: s.Role, InterestTags: append([]string{}, s.InterestTags...),
	}
	status, err := t.StatusOf(s.AgentID)
	if err == nil {
		p.Status = status.Status
		p.ProfileSlug = orNil(status.ProfileSlug)
		p.Channels, err = t.Channels().OfAgent(s.AgentID)
	}
	return p, err
}

// GetSessionContext implements get_session_context.
func GetSessionContext(t *bus.Tx, c bus.Caller, in *abi.GetSessionContextInput) (result abi.GetSessionContextResult, err error) {
	scopes, err := visibleScopes(t, c, "", in.ChannelID)
	if err != nil {
		return result, err
	}
	s, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err != nil {
		return result, err
	}
	result.Agent, err = presence(t, s)
	if err != nil {
		return result, err
	}
	r := newReply(&result.Truncation, result.Agent)
	result.Pending, err = pendingSummary(t, c, r, in.PendingLimit)
	if err == nil && mayRead(c, abi.GrantMemory) {
		result.Memories, err = countMemories(t, scopes)
	}
	if err == nil && mayRead(c, abi.GrantFiles) {
		err = t.Claims().Scan(store.ClaimQuery{LiveAt: t.Now}, func(claim abi.Claim) bool {
			if claim.AgentID == c.AgentID {
				return add(r, &result.Claims.Own, claim, 0)
			}
			return add(r, &result.Claims.Peers, claim, 0)
		})
	}
	return result, err
}

func pendingSummary(t *bus.Tx, c bus.Caller, r *reply, limit int) (abi.PendingMail, error) {
	queue, err := t.Deliveries().Queue(c.AgentID, t.Now)
	n := queue.ByPriority
	summary := abi.PendingMail{
		Total:     queue.Live,
		Interrupt: n[abi.Interrupt],
		Steering:  n[abi.Steering],
		Advisory:  n[abi.Advisory],
		Info:      n[abi.Info],
	}
	if err != nil {
		return summary, err
	}
	query := store.PendingQuery{AgentID: c.AgentID, Now: t.Now, Limit: limit}
	if err := t.RestrictToTurn(c, &query); err != nil {
		return summary, err
	}
	err = t.Deliveries().Pending(query, func(row *store.Delivery) bool {
		d, _ := bus.Decode(row)
		return add(r, &summary.Deliveries, abi.MailPreview{
			DeliveryID: d.DeliveryID, MessageID: d.MessageID, ChannelID: d.ChannelID, FromAgentID: d.From.AgentID, FromName: d.From.Name,
			Priority: d.Priority, PriorityLabel: d.Priority.String(), Type: d.Type, ContentPreview: shorten(d.Content),
			Timestamp: d.Timestamp, State: d.State,
		}, limit)
	})
	return summary, err
}

// SleepAgent implements sleep_agent.
func SleepAgent(t *bus.Tx, c bus.Caller, in *abi.SleepAgentInput) (abi.LifecycleResult, error) {
	return setStatus(t, c, abi.AgentSleeping, in.Reason)
}

// DeactivateAgent implements deactivate_agent.
func DeactivateAgent(t *bus.Tx, c bus.Caller, in *abi.DeactivateAgentInput) (abi.LifecycleResult, error) {
	result, err := setStatus(t, c, abi.AgentInactive, in.Reason)
	if err != nil {
		return result, err
	}
	return result, depart(t, c, "deactivate_agent", "deactivated")
}

// DeleteAgent implements delete_agent.
func DeleteAgent(t *bus.Tx, c bus.Caller, in *abi.DeleteAgentInput) (abi.LifecycleResult, error) {
	result, err := setStatus(t, c, abi.AgentDeleted, in.Reason)
	if err != nil {
		return result, err
	}
	return result, depart(t, c, "delete_agent", "deleted")
}

func setStatus(t *bus.Tx, c bus.Caller, label, reason string) (abi.LifecycleResult, error) {
	status, err := t.StatusOf(c.AgentID)
	status.Status = label
	status.Reason = reason
	status.ChangedAt = t.Now
	t.Statuses().Put(status)
	return abi.LifecycleResult{AgentID: c.AgentID, Status: label}, err
}

// depart ends the caller's session and releases its claims.
func depart(t *bus.Tx, c bus.Caller, op, reason string) error {
	if _, err := t.Deregister(c, nil); err != nil {
		return err
	}
	live, err := release(t, c, "", reason, t.Now)
	if err == nil {
		_, err = release(t, c, "", reason, time.Time{}) // the expired claims, which need no notice
	}
	if err != nil {
		return err
	}
	return claimsChanged(t, c, op, live)
}

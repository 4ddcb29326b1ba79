package sqlclient

import (
	"errors"
	"fmt"
	"maps"
)

// Agent is one session of an agent.
type Agent struct {
	file          *File
	ID, SessionID string
}

// Register starts a new session.
func (f *File) Register(agentID string) (*Agent, error) {
	a := &Agent{file: f, ID: agentID, SessionID: newID()}
	return a, a.do("register", Row{
		"name":                   agentID,
		"capabilities_json":      `{"max_context_bytes":16384}`,
		"interest_tags_json":     "[]",
		"queue_preferences_json": `{"max_pending_messages":200}`,
	}, "step_1_upsert_agent", "step_2_cleanup_memberships", "step_3_upsert_session", "step_4_audit")
}

// do runs steps of an operation as this agent, in one transaction.
func (a *Agent) do(op string, bound Row, names ...string) error {
	bound["agent_id"] = a.ID
	bound["session_id"] = a.SessionID
	return a.file.transact(op, bound, func(s *steps) error {
		s.run(names...)
		return nil
	})
}

// Join joins a channel.
func (a *Agent) Join(channelID string) error {
	return a.do("join", Row{"channel_id": channelID}, "step_1_create_channel", "step_2_add_member", "step_4_audit")
}

// Deregister ends the session.
func (a *Agent) Deregister() error {
	return a.do("deregister", Row{}, "step_1_remove_memberships", "step_2_mark_session", "step_3_audit")
}

// SendDirect sends an advisory message to an agent, and returns its id.
func (a *Agent) SendDirect(agentID, content string) (string, error) {
	bound := Row{"destination_type": "agent", "to": agentID, "channel_id": nil, "dest_agent_id": agentID}
	return a.send(bound, content, func(s *steps) ([]Row, error) {
		if s.run("step_2_validate_direct_recipient") == nil {
			return nil, errors.New("MACP_ERR_DESTINATION_UNKNOWN")
		}
		return []Row{{"agent_id": agentID}}, nil
	})
}

// SendChannel sends an advisory message to a channel, and returns its id.
func (a *Agent) SendChannel(channelID, content string) (string, error) {
	bound := Row{"destination_type": "channel", "to": channelID, "channel_id": channelID}
	return a.send(bound, content, func(s *steps) ([]Row, error) {
		if s.run("step_1_validate_channel") == nil || s.run("step_1b_validate_sender_membership") == nil {
			return nil, errors.New("MACP_ERR_SENDER_NOT_MEMBER")
		}
		return s.run("step_3_get_broadcast_recipients"), nil
	})
}

// advisory is the priority of every message that this client sends.
const advisory = 1

func (a *Agent) send(bound Row, content string, findRecipients func(*steps) ([]Row, error)) (string, error) {
	const contextJSON = `{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":%d}`
	messageID := newID()
	maps.Copy(bound, Row{
		"sender_agent_id":   a.ID,
		"sender_session_id": a.SessionID,
		"message_id":        messageID,
		"metadata_json":     "{}",
		"content":           content,
		"content_type":      "text/plain",
		"priority":          advisory,
		"type":              "discovery",
		"ttl":               3600,
		"from_json":         fmt.Sprintf(`{"agent_id":%q,"session_id":%q,"name":%[1]q}`, a.ID, a.SessionID),
		"context_json":      fmt.Sprintf(contextJSON, len(content)),
		"ack_json":          `{"request_level":"received"}`,
	})
	return messageID, a.file.transact("send", bound, func(s *steps) error {
		if s.run("step_1a_validate_sender_active") == nil {
			return errors.New("MACP_ERR_SENDER_NOT_ACTIVE")
		}
		recipients, err := findRecipients(s)
		if err != nil {
			return err
		}
		for _, recipient := range recipients {
			if err := s.enqueue(recipient["agent_id"]); err != nil {
				return err
			}
		}
		return nil
	})
}

// enqueue adds a delivery for one recipient. If the recipient's queue is full, it first drops another delivery.
func (s *steps) enqueue(agentID any) error {
	s.bound["dest_agent_id"] = agentID
	s.bound["delivery_id"] = newID()
	limit := s.number("step_4_read_queue_limit", "max_pending_messages")
	pending := s.number("step_5_count_pending", "pending_count")
	if pending >= limit {
		candidate := s.run("step_6_select_drop_candidate")
		if candidate == nil || candidate[0]["priority"].(int64) > advisory {
			return errors.New("MACP_ERR_QUEUE_FULL_REJECT_INCOMING")
		}
		s.bound["drop_delivery_id"] = candidate[0]["delivery_id"]
		s.run("step_7_mark_dropped", "step_8_audit_drop")
	}
	s.bound["sequence_number"] = s.number("step_10_allocate_sequence", "allocated_sequence")
	s.run("step_11_insert_delivery", "step_12_record_queued_ack", "step_13_audit_send")
	return nil
}

// Poll returns up to limit rows of messages.
func (a *Agent) Poll(limit int) (messages []Row, err error) {
	bound := Row{"my_agent_id": a.ID, "agent_id": a.ID, "min_priority": 0, "max_messages": limit}
	err = a.file.transact("poll", bound, func(s *steps) error {
		for _, row := range s.run("step_0_expire_pending") {
			bound["message_id"] = row["message_id"]
			bound["delivery_id"] = row["delivery_id"]
			bound["channel_id"] = row["channel_id"]
			s.run("step_0b_audit_expired_row")
		}
		messages = s.run("step_1_select")
		for _, row := range messages {
			bound["delivery_id"] = row["delivery_id"]
			s.run("step_3_mark_surfaced", "step_4_record_received_ack")
		}
		return nil
	})
	return messages, err
}

// Ack acknowledges a pending delivery.
func (a *Agent) Ack(deliveryID any) error {
	return a.file.transact("ack", Row{"delivery_id": deliveryID}, func(s *steps) error {
		found := s.run("step_0_get_delivery_state")
		isPending := found != nil && (found[0]["state"] == "queued" || found[0]["state"] == "surfaced")
		if !isPending {
			return errors.New("MACP_ERR_DELIVERY_NOT_ACKABLE")
		}
		s.run("step_1_record_processed_ack", "step_2_update_state", "step_3_audit")
		return nil
	})
}

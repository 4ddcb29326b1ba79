-- Every agent is in one of 20 channels. Of the deliveries, the last 2% are pending, and one in 1,000 is a dead letter.
BEGIN;
CREATE TEMP TABLE n AS WITH RECURSIVE up(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up WHERE i + 1 < :deliveries) SELECT i FROM up;
CREATE TEMP VIEW now AS SELECT strftime('%Y-%m-%dT%H:%M:%fZ') AS at;
INSERT INTO agents SELECT 'agent-' || i, 'agent-' || i, at, at FROM n, now WHERE i < :agents;
INSERT INTO sessions SELECT agent_id, agent_id, '{}', '[]', '{}', 'active', created_at FROM agents;
INSERT INTO channels (channel_id, created_at) SELECT 'team-' || i, at FROM n, now WHERE i < 20;
INSERT INTO channel_members SELECT 'team-' || (i % 20), 'agent-' || i, 'agent-' || i, at FROM n, now WHERE i < :agents;
INSERT INTO messages (delivery_id, message_id, channel_id, from_json, destination_type, "to", priority, content, sequence_number,
    context_json, ack_json, timestamp, state, destination_agent_id)
SELECT format('d%09d', i), format('m%09d', i), iif(i % 5 = 0, 'team-' || (i % :agents % 20), NULL),
    json_object('agent_id', 'agent-' || abs(random() % :agents)), 'agent', 'agent-' || (i % :agents), i % 4, format('Message %d %.240c', i, 'x'), i,
    '{}', '{}', at, CASE WHEN i % 1000 = 0 THEN 'dropped' WHEN i > 0.98 * :deliveries THEN 'queued' ELSE 'acknowledged' END, 'agent-' || (i % :agents)
FROM n, now;
INSERT INTO ack_states SELECT delivery_id, level.column1, timestamp FROM messages CROSS JOIN (VALUES ('processed'), ('queued'), ('received')) level
WHERE state = 'acknowledged' OR level.column1 = 'queued';
INSERT INTO audit_log (event_type, delivery_id, timestamp) SELECT 'message.send', delivery_id, timestamp FROM messages;
INSERT INTO macp_host_dead_letters (delivery_id, agent_id, reason, error, attempts, at_ms)
SELECT delivery_id, destination_agent_id, 'failed', 'it crashed', 5, unixepoch() * 1000 FROM messages WHERE state = 'dropped';
COMMIT;
PRAGMA wal_checkpoint(TRUNCATE);

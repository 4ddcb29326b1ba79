-- Finished deliveries to the 64 receivers, with the rows and ids that the host would have left.
PRAGMA cache_size = -1000000;
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TEMP VIEW n AS WITH RECURSIVE up(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM up WHERE i + 1 < @count) SELECT i,
    'receiver-' || (i % 64) AS receiver, format('01900000-%04x-7%03x-8000-', i >> 12, i & 4095) AS prefix,
    strftime('%Y-%m-%dT%H:%M:%fZ', 1750000000 + i / 1000.0, 'unixepoch') AS at FROM up;
INSERT INTO agents SELECT receiver, receiver, at, at FROM n LIMIT 64;
INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", priority, content, sequence_number,
    context_json, ack_json, timestamp, state, destination_agent_id)
SELECT prefix || '000000000001', prefix || '000000000000', json_object('agent_id', 'sender', 'session_id', prefix || '000000000002', 'name', 'sender'),
    'agent', receiver, 1, format('%.256c', 'x'), 1 + i / 64, '{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":256}',
    '{"request_level":"received"}', at, 'acknowledged', receiver
FROM n;
INSERT INTO sequence_counters SELECT agent_id, 2 + @count / 64 FROM agents;
INSERT INTO ack_states SELECT delivery_id, level.column1, timestamp FROM messages CROSS JOIN (VALUES ('processed'), ('queued'), ('received')) level;
INSERT INTO audit_log (event_type, message_id, delivery_id, agent_id, timestamp)
SELECT event.column1, message_id, delivery_id, destination_agent_id, timestamp FROM messages CROSS JOIN (VALUES ('message.send'), ('message.ack')) event;
COMMIT;

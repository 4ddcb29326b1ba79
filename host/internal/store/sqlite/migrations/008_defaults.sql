-- Whether the sender left the TTL to the host. With NULL or no row, that is true of a TTL of 3600.
ALTER TABLE macp_host_messages ADD COLUMN default_ttl INTEGER;
-- Whether the message was let into a queue that was full.
ALTER TABLE macp_host_messages ADD COLUMN overflowed INTEGER NOT NULL DEFAULT 0;

-- Whether retention may remove the dead letter while it is open.
ALTER TABLE macp_host_dead_letters ADD COLUMN prunable INTEGER NOT NULL DEFAULT 0;

-- Mail to an agent that is no plugin has expired for good if its hour is over already.
INSERT INTO macp_host_messages (message_id, reply_to, notify_on_failure, default_ttl)
SELECT DISTINCT message_id, '', 0, 0 FROM messages
WHERE state IN ('queued', 'surfaced') AND message_id NOT NULL AND ttl_seconds = 3600
  AND coalesce(unixepoch(timestamp), unixepoch(created_at), 0) + 3600 < unixepoch()
  AND destination_agent_id NOT IN (SELECT agent_id FROM macp_host_agents)
ON CONFLICT DO UPDATE SET default_ttl = 0;

-- These columns follow the content in a row, so reading them from the table reads the content too.
CREATE INDEX macp_host_pending ON messages (destination_agent_id, timestamp, ttl_seconds) WHERE state IN ('queued', 'surfaced');

ALTER TABLE macp_host_tokens ADD COLUMN limits_json TEXT NOT NULL DEFAULT '{}';
ALTER TABLE macp_host_tokens ADD COLUMN metrics_only INTEGER NOT NULL DEFAULT 0;

-- The enabled plugins whose hooks can change or refuse, whether or not a host runs them.
CREATE TABLE macp_host_guards (
    entry_id       TEXT PRIMARY KEY,
    hooks_json     TEXT NOT NULL,
    intercept_json TEXT NOT NULL
) WITHOUT ROWID;

-- The plugin to which an agent's mail and state belong.
CREATE TABLE macp_host_owners (
    agent_id   TEXT PRIMARY KEY,
    session_id TEXT NOT NULL,
    source     TEXT NOT NULL,
    digest     TEXT NOT NULL,
    managed    INTEGER NOT NULL,
    start_error TEXT NOT NULL
) WITHOUT ROWID;

-- Whether the sender left the TTL to the host. With NULL or no row, that is true of a TTL of 3600.
ALTER TABLE macp_host_messages ADD COLUMN default_ttl boolean;
-- Whether the message was let into a queue that was full.
ALTER TABLE macp_host_messages ADD COLUMN overflowed boolean NOT NULL DEFAULT false;

-- Whether retention may remove the dead letter while it is open.
ALTER TABLE macp_host_dead_letters ADD COLUMN prunable boolean NOT NULL DEFAULT false;

-- Mail to an agent that is no plugin has expired for good if its hour is over already.
INSERT INTO macp_host_messages (message_id, reply_to, notify_on_failure, default_ttl)
SELECT DISTINCT message_id, '', false, false FROM messages
WHERE pending AND ttl_seconds = 3600 AND timestamp + interval '1 hour' < now()
  AND destination_agent_id NOT IN (SELECT agent_id FROM macp_host_agents)
ON CONFLICT (message_id) DO UPDATE SET default_ttl = false;

ALTER TABLE macp_host_tokens ADD COLUMN limits_json text NOT NULL DEFAULT '{}';
ALTER TABLE macp_host_tokens ADD COLUMN metrics_only boolean NOT NULL DEFAULT false;

-- The enabled plugins whose hooks can change or refuse, whether or not a host runs them.
CREATE TABLE macp_host_guards (
    entry_id       text COLLATE "C" PRIMARY KEY,
    hooks_json     text NOT NULL,
    intercept_json text NOT NULL
);

-- The plugin to which an agent's mail and state belong.
CREATE TABLE macp_host_owners (
    agent_id   text COLLATE "C" PRIMARY KEY,
    session_id text NOT NULL,
    source     text NOT NULL,
    digest     text NOT NULL,
    managed    boolean NOT NULL,
    start_error text NOT NULL
);

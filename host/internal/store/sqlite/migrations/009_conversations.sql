-- The fields of store.Routing.
ALTER TABLE macp_host_messages ADD COLUMN conversation TEXT NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN sent_from TEXT NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN asker TEXT NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN asked_from TEXT NOT NULL DEFAULT '';

ALTER TABLE macp_host_timers ADD COLUMN conversation TEXT NOT NULL DEFAULT '';

-- A delivery to a concurrent plugin has a row from the start of its turn until the delivery is pruned.
CREATE TABLE macp_host_turns (
    delivery_id  TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    host         TEXT NOT NULL,
    joined       INTEGER NOT NULL
) WITHOUT ROWID;

-- What a turn has changed outside the bus.
CREATE TABLE macp_host_turn_writes (
    delivery_id TEXT NOT NULL,
    write_id    TEXT NOT NULL,
    request     TEXT NOT NULL,
    result      TEXT NOT NULL,
    PRIMARY KEY (delivery_id, write_id)
);

CREATE TABLE macp_host_conversations (
    conversation_id    TEXT PRIMARY KEY,
    agent_id           TEXT NOT NULL,
    conversation       TEXT NOT NULL,
    created_ms         INTEGER NOT NULL,
    updated_ms         INTEGER NOT NULL,
    exchanges          INTEGER NOT NULL,
    start              INTEGER NOT NULL,
    starts_with_system INTEGER NOT NULL,
    bytes              INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX macp_host_conversations_of_agent ON macp_host_conversations (agent_id, updated_ms, conversation_id);
CREATE INDEX macp_host_conversations_idle ON macp_host_conversations (updated_ms);

CREATE TABLE macp_host_history (
    conversation_id TEXT NOT NULL,
    position        INTEGER NOT NULL,
    at_ms           INTEGER NOT NULL,
    restart         INTEGER NOT NULL,
    bytes           INTEGER NOT NULL,
    entries_json    TEXT NOT NULL,
    PRIMARY KEY (conversation_id, position)
);

CREATE TABLE macp_host_conversation_state (
    conversation_id TEXT NOT NULL,
    key             TEXT NOT NULL,
    value_json      TEXT NOT NULL,
    PRIMARY KEY (conversation_id, key)
);

-- The secret from which an agent's opaque conversation names are derived.
ALTER TABLE macp_host_owners ADD COLUMN name_key TEXT NOT NULL DEFAULT '';
UPDATE macp_host_owners SET name_key = hex(randomblob(16));

ALTER TABLE macp_host_owners ADD COLUMN concurrent INTEGER NOT NULL DEFAULT 0;

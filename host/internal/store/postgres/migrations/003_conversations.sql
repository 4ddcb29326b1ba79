-- The fields of store.Routing.
ALTER TABLE macp_host_messages ADD COLUMN conversation text NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN sent_from text NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN asker text NOT NULL DEFAULT '';
ALTER TABLE macp_host_messages ADD COLUMN asked_from text NOT NULL DEFAULT '';

ALTER TABLE macp_host_timers ADD COLUMN conversation text NOT NULL DEFAULT '';

-- A delivery to a concurrent plugin has a row from the start of its turn until the delivery is pruned.
CREATE TABLE macp_host_turns (
    delivery_id  text COLLATE "C" PRIMARY KEY,
    conversation text NOT NULL,
    host         text NOT NULL,
    joined       boolean NOT NULL
);

-- What a turn has changed outside the bus.
CREATE TABLE macp_host_turn_writes (
    delivery_id text COLLATE "C" NOT NULL,
    write_id    text COLLATE "C" NOT NULL,
    request     text NOT NULL,
    result      text NOT NULL,
    PRIMARY KEY (delivery_id, write_id)
);

CREATE TABLE macp_host_conversations (
    conversation_id    text COLLATE "C" PRIMARY KEY,
    agent_id           text COLLATE "C" NOT NULL,
    conversation       text NOT NULL,
    created_ms         bigint NOT NULL,
    updated_ms         bigint NOT NULL,
    exchanges          bigint NOT NULL,
    start              bigint NOT NULL,
    starts_with_system boolean NOT NULL,
    bytes              bigint NOT NULL
);
CREATE INDEX macp_host_conversations_of_agent ON macp_host_conversations (agent_id, updated_ms, conversation_id);
CREATE INDEX macp_host_conversations_idle ON macp_host_conversations (updated_ms);

CREATE TABLE macp_host_history (
    conversation_id text COLLATE "C" NOT NULL,
    position        bigint NOT NULL,
    at_ms           bigint NOT NULL,
    restart         boolean NOT NULL,
    bytes           bigint NOT NULL,
    entries_json    text NOT NULL,
    PRIMARY KEY (conversation_id, position)
);

CREATE TABLE macp_host_conversation_state (
    conversation_id text COLLATE "C" NOT NULL,
    key             text COLLATE "C" NOT NULL,
    value_json      text NOT NULL,
    PRIMARY KEY (conversation_id, key)
);

-- The secret from which an agent's opaque conversation names are derived.
ALTER TABLE macp_host_owners ADD COLUMN name_key text NOT NULL DEFAULT gen_random_uuid();

ALTER TABLE macp_host_owners ADD COLUMN concurrent boolean NOT NULL DEFAULT false;

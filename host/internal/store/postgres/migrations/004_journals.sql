-- A turn that waits for an answer has the time at which it wakes by itself. Once woken, it is resumed.
ALTER TABLE macp_host_turns ADD COLUMN wake_ms bigint NOT NULL DEFAULT 0;
ALTER TABLE macp_host_turns ADD COLUMN resumed boolean NOT NULL DEFAULT false;

DROP TABLE macp_host_turn_writes;

-- A journal has a work_key while it is open, and a finished_ms after that.
CREATE TABLE macp_host_journals (
    turn_id      text COLLATE "C" PRIMARY KEY,
    agent_id     text COLLATE "C" NOT NULL,
    work_key     text COLLATE "C",
    kind         text NOT NULL,
    subject      text NOT NULL,
    message_id   text COLLATE "C",
    parent_id    text COLLATE "C",
    conversation text COLLATE "C" NOT NULL,
    status       text NOT NULL,
    error        text NOT NULL,
    started_ms   bigint NOT NULL,
    updated_ms   bigint NOT NULL,
    steps        bigint NOT NULL,
    finished_ms  bigint,
    bytes        bigint NOT NULL,
    detail_json  text NOT NULL
);
CREATE UNIQUE INDEX macp_host_journals_open ON macp_host_journals (work_key) WHERE work_key IS NOT NULL;
CREATE INDEX macp_host_journals_of_conversation ON macp_host_journals (agent_id, conversation, turn_id) WHERE work_key IS NOT NULL;
CREATE INDEX macp_host_journals_of_message ON macp_host_journals (message_id, turn_id) WHERE message_id IS NOT NULL;
CREATE INDEX macp_host_journals_of_parent ON macp_host_journals (parent_id, turn_id) WHERE parent_id IS NOT NULL;
CREATE INDEX macp_host_journals_finished ON macp_host_journals (finished_ms, bytes) WHERE finished_ms IS NOT NULL;

CREATE TABLE macp_host_journal_payloads (
    turn_id     text COLLATE "C" PRIMARY KEY,
    input_json  text NOT NULL,
    output_json text NOT NULL
);

CREATE TABLE macp_host_journal_steps (
    turn_id  text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    hash     text NOT NULL,
    summary  text NOT NULL,
    outcome  text NOT NULL,
    detail   bytea NOT NULL,
    result   bytea NOT NULL,
    request  bytea NOT NULL,
    sent     bytea NOT NULL,
    response bytea NOT NULL,
    PRIMARY KEY (turn_id, position)
);

-- A question's row stays until its message is pruned.
CREATE TABLE macp_host_questions (
    message_id  text COLLATE "C" PRIMARY KEY,
    turn_id     text COLLATE "C" NOT NULL,
    asker_id    text NOT NULL,
    asked_id    text NOT NULL,
    content     text NOT NULL,
    asked_ms    bigint NOT NULL,
    deadline_ms bigint NOT NULL,
    is_open     boolean NOT NULL,
    answer_id   text NOT NULL,
    result_json text NOT NULL
);
CREATE INDEX macp_host_questions_of_turn ON macp_host_questions (turn_id);

-- A turn that waits for an answer has the time at which it wakes by itself. Once woken, it is resumed.
ALTER TABLE macp_host_turns ADD COLUMN wake_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE macp_host_turns ADD COLUMN resumed INTEGER NOT NULL DEFAULT 0;

DROP TABLE macp_host_turn_writes;

-- A journal has a work_key while it is open, and a finished_ms after that.
CREATE TABLE macp_host_journals (
    turn_id      TEXT PRIMARY KEY,
    agent_id     TEXT NOT NULL,
    work_key     TEXT,
    kind         TEXT NOT NULL,
    subject      TEXT NOT NULL,
    message_id   TEXT,
    parent_id    TEXT,
    conversation TEXT NOT NULL,
    status       TEXT NOT NULL,
    error        TEXT NOT NULL,
    started_ms   INTEGER NOT NULL,
    updated_ms   INTEGER NOT NULL,
    steps        INTEGER NOT NULL,
    finished_ms  INTEGER,
    bytes        INTEGER NOT NULL,
    detail_json  TEXT NOT NULL
);
CREATE UNIQUE INDEX macp_host_journals_open ON macp_host_journals (work_key) WHERE work_key IS NOT NULL;
CREATE INDEX macp_host_journals_of_conversation ON macp_host_journals (agent_id, conversation, turn_id) WHERE work_key IS NOT NULL;
CREATE INDEX macp_host_journals_of_message ON macp_host_journals (message_id, turn_id) WHERE message_id IS NOT NULL;
CREATE INDEX macp_host_journals_of_parent ON macp_host_journals (parent_id, turn_id) WHERE parent_id IS NOT NULL;
CREATE INDEX macp_host_journals_finished ON macp_host_journals (finished_ms, bytes) WHERE finished_ms IS NOT NULL;

CREATE TABLE macp_host_journal_payloads (
    turn_id     TEXT PRIMARY KEY,
    input_json  TEXT NOT NULL,
    output_json TEXT NOT NULL
);

CREATE TABLE macp_host_journal_steps (
    turn_id  TEXT NOT NULL,
    position INTEGER NOT NULL,
    hash     TEXT NOT NULL,
    summary  TEXT NOT NULL,
    outcome  TEXT NOT NULL,
    detail   BLOB NOT NULL,
    result   BLOB NOT NULL,
    request  BLOB NOT NULL,
    sent     BLOB NOT NULL,
    response BLOB NOT NULL,
    PRIMARY KEY (turn_id, position)
);

-- A question's row stays until its message is pruned.
CREATE TABLE macp_host_questions (
    message_id  TEXT PRIMARY KEY,
    turn_id     TEXT NOT NULL,
    asker_id    TEXT NOT NULL,
    asked_id    TEXT NOT NULL,
    content     TEXT NOT NULL,
    asked_ms    INTEGER NOT NULL,
    deadline_ms INTEGER NOT NULL,
    is_open     INTEGER NOT NULL,
    answer_id   TEXT NOT NULL,
    result_json TEXT NOT NULL
);
CREATE INDEX macp_host_questions_of_turn ON macp_host_questions (turn_id);

CREATE TABLE macp_host_assistants (
    lease_id   TEXT NOT NULL PRIMARY KEY,
    agent_id   TEXT NOT NULL,
    session_id TEXT NOT NULL,
    until_ms   INTEGER NOT NULL,
    lapse_json TEXT NOT NULL
);
CREATE INDEX macp_host_assistants_until ON macp_host_assistants (until_ms);
CREATE INDEX macp_host_assistants_agent ON macp_host_assistants (agent_id);

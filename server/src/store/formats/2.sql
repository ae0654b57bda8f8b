-- Format 2. Times are in milliseconds since 1970.

-- Every other column is taken from `record`, which is last so that reading them never walks through it.
CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    sip_call_id TEXT,
    direction TEXT NOT NULL,
    started_ms INTEGER NOT NULL,
    written_ms INTEGER NOT NULL,
    live INTEGER NOT NULL,
    end_cause TEXT,
    outcome TEXT,
    gave_up_at TEXT,
    searched TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX calls_by_sip_call_id ON calls (sip_call_id);
CREATE INDEX calls_by_tenant ON calls (tenant, id);
CREATE INDEX calls_by_outcome ON calls (outcome, id);
CREATE INDEX calls_by_step ON calls (gave_up_at, id);
CREATE INDEX live_calls ON calls (live) WHERE live = 1;
-- A period's calls are found, and their endings counted, from this index alone.
CREATE INDEX calls_by_start ON calls (started_ms, tenant, agent, direction, end_cause, outcome, gave_up_at, id);

-- The numbers of a call's other party. The digits run backwards, so that numbers which end alike are neighbours.
CREATE TABLE call_numbers (
    backwards TEXT NOT NULL,
    call_id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    PRIMARY KEY (backwards, call_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX numbers_by_call ON call_numbers (call_id);

CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    call_id TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    taken_ms INTEGER NOT NULL,
    done_ms INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX messages_in_order ON messages (done_ms, urgent DESC, taken_ms);
CREATE INDEX messages_by_call ON messages (call_id);

-- Webhooks that have not been delivered.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    call_id TEXT NOT NULL,
    event TEXT NOT NULL,
    url TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    due_ms INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_endpoint ON outbox (agent, url, due_ms);
CREATE INDEX outbox_by_call ON outbox (call_id);

CREATE TABLE idempotency_keys (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    call_id TEXT NOT NULL,
    claimed_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, name)
) STRICT;
CREATE INDEX keys_by_age ON idempotency_keys (claimed_ms);

CREATE TABLE agents_off (
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, agent)
) STRICT;

-- A token that is revoked keeps its row, so that the access log can still be read against it.
CREATE TABLE api_tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    tenant TEXT,
    agent TEXT,
    may TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    revoked_ms INTEGER
) STRICT;

-- Who was shown transcripts, recordings and messages. It outlives the calls that it names.
CREATE TABLE access_log (
    id TEXT PRIMARY KEY,
    at_ms INTEGER NOT NULL,
    tenant TEXT,
    token_id TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX reads_by_tenant ON access_log (tenant, id);
CREATE INDEX reads_by_token ON access_log (token_id, id);
CREATE INDEX reads_by_time ON access_log (at_ms);

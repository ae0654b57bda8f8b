-- The running nodes of a cluster. A row is one run of a server, which counts `beats` up for as long as it lives.
CREATE TABLE nodes (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    certificate TEXT,
    version TEXT NOT NULL,
    state TEXT NOT NULL,
    calls INTEGER NOT NULL,
    max_calls INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    beats INTEGER NOT NULL
) STRICT;

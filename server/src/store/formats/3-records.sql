-- Format 3: indexes, stage timings, search and deletion.

DROP INDEX calls_by_tenant;
DROP INDEX calls_by_outcome;
DROP INDEX calls_by_step;
DROP INDEX calls_by_start;
DROP INDEX live_calls;
-- Any mix of filters is answered from this index alone, newest first.
CREATE INDEX calls_listed ON calls (id, started_ms, live, tenant, agent, direction, end_cause, outcome, gave_up_at);
-- Endings are counted in this order, without sorting.
CREATE INDEX calls_by_ending ON calls (direction, end_cause, outcome, gave_up_at, started_ms, tenant, agent);
CREATE INDEX calls_by_start ON calls (started_ms);
CREATE INDEX live_calls ON calls (id) WHERE live = 1;
CREATE INDEX messages_by_age ON messages (taken_ms);

-- One row for each stage that ran, and one with the stage `turn` for the whole turn. The start is the call's.
CREATE TABLE stage_timings (
    started_ms INTEGER NOT NULL,
    call_id TEXT NOT NULL,
    tenant TEXT NOT NULL,
    agent TEXT NOT NULL,
    turn INTEGER NOT NULL,
    stage TEXT NOT NULL,
    provider TEXT,
    model TEXT,
    duration_us INTEGER,
    ceiling_us INTEGER NOT NULL,
    action TEXT,
    verdict TEXT,
    fault TEXT,
    speculation TEXT
) STRICT;
CREATE INDEX timings_by_start ON stage_timings (started_ms, call_id);

-- Keeps a deleted call from being written again, and tells every node to remove its files.
CREATE TABLE deleted_calls (id TEXT PRIMARY KEY, deleted_ms INTEGER NOT NULL) STRICT;
CREATE INDEX deletions_by_age ON deleted_calls (deleted_ms);
-- The same for a deleted caller's calls that a node has yet to write. No tenant is every tenant.
CREATE TABLE deleted_callers (digest TEXT NOT NULL, tenant TEXT, deleted_ms INTEGER NOT NULL) STRICT;
CREATE INDEX deleted_callers_by_digest ON deleted_callers (digest);

-- sqlite only
CREATE TABLE call_texts (n INTEGER PRIMARY KEY, call_id TEXT NOT NULL UNIQUE, searched TEXT NOT NULL) STRICT;
CREATE VIRTUAL TABLE call_trigrams USING fts5(
    searched, content='call_texts', content_rowid='n', columnsize=0, tokenize='trigram case_sensitive 1'
);
CREATE VIRTUAL TABLE trigram_places USING fts5vocab(call_trigrams, instance);
INSERT INTO call_trigrams (call_trigrams, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER text_added AFTER INSERT ON call_texts BEGIN
    INSERT INTO call_trigrams (rowid, searched) VALUES (new.n, new.searched);
END;
CREATE TRIGGER text_deleted AFTER DELETE ON call_texts BEGIN
    INSERT INTO call_trigrams (call_trigrams, rowid, searched) VALUES ('delete', old.n, old.searched);
END;

-- postgres only
CREATE TABLE call_texts (call_id TEXT PRIMARY KEY, searched TEXT NOT NULL) WITH (toast_tuple_target = 8160);
-- What trigrams do not find: one or two letters, and words in a certain order. The cost keeps the planner to the indexes.
CREATE FUNCTION antiphon_letter_pairs(text) RETURNS text[] LANGUAGE sql IMMUTABLE COST 100000 AS $$
    SELECT letters || ARRAY(SELECT unnest(letters[:cardinality(letters) - 1]) || unnest(letters[2:]))
    FROM string_to_array($1, NULL) AS letters
$$;
CREATE FUNCTION antiphon_word_joints(text) RETURNS text[] LANGUAGE sql IMMUTABLE COST 100000 AS $$
    SELECT ARRAY(SELECT right(unnest(words[:cardinality(words) - 1]), 3) || ' ' || left(unnest(words[2:]), 3))
    FROM string_to_array($1, ' ') AS words
$$;
CREATE INDEX call_letter_pairs ON call_texts USING gin (antiphon_letter_pairs(searched));
CREATE INDEX call_word_joints ON call_texts USING gin (antiphon_word_joints(searched));
-- Or each ANALYZE would run both functions on 30,000 calls.
ALTER INDEX call_letter_pairs ALTER COLUMN 1 SET STATISTICS 0;
ALTER INDEX call_word_joints ALTER COLUMN 1 SET STATISTICS 0;

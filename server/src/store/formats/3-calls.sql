-- Format 3: which run of which server has a call.

ALTER TABLE calls ADD COLUMN node TEXT;
CREATE INDEX live_calls_by_node ON calls (node) WHERE live = 1;

-- postgres only
-- A caller chooses this text, and a B-tree refuses a long one.
DROP INDEX calls_by_sip_call_id;
CREATE INDEX calls_by_sip_call_id ON calls USING hash (sip_call_id);

-- both
-- No run has this id, so the next server ends them.
UPDATE calls SET node = '' WHERE live = 1;

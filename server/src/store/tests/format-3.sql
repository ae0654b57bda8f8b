-- A store in format 3, with one fictional call and a row in each table. Once released, it never changes.
CREATE TABLE access_log ( id TEXT PRIMARY KEY, at_ms INTEGER NOT NULL, tenant TEXT, token_id TEXT NOT NULL, record TEXT NOT NULL ) STRICT;
CREATE TABLE agents_off ( tenant TEXT NOT NULL, agent TEXT NOT NULL, since_ms INTEGER NOT NULL, PRIMARY KEY (tenant, agent) ) STRICT;
CREATE TABLE api_tokens ( id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, name TEXT NOT NULL, tenant TEXT, agent TEXT, may TEXT NOT NULL, created_ms INTEGER NOT NULL, revoked_ms INTEGER ) STRICT;
CREATE TABLE call_numbers ( backwards TEXT NOT NULL, call_id TEXT NOT NULL, tenant TEXT NOT NULL, PRIMARY KEY (backwards, call_id) ) STRICT, WITHOUT ROWID;
CREATE TABLE call_texts (n INTEGER PRIMARY KEY, call_id TEXT NOT NULL UNIQUE, searched TEXT NOT NULL) STRICT;
CREATE VIRTUAL TABLE call_trigrams USING fts5( searched, content='call_texts', content_rowid='n', columnsize=0, tokenize='trigram case_sensitive 1' );
CREATE TABLE calls ( id TEXT PRIMARY KEY, tenant TEXT NOT NULL, agent TEXT NOT NULL, sip_call_id TEXT, direction TEXT NOT NULL, started_ms INTEGER NOT NULL, written_ms INTEGER NOT NULL, live INTEGER NOT NULL, end_cause TEXT, outcome TEXT, gave_up_at TEXT, searched TEXT NOT NULL, record TEXT NOT NULL , node TEXT) STRICT;
CREATE TABLE deleted_callers (digest TEXT NOT NULL, tenant TEXT, deleted_ms INTEGER NOT NULL) STRICT;
CREATE TABLE deleted_calls (id TEXT PRIMARY KEY, deleted_ms INTEGER NOT NULL) STRICT;
CREATE TABLE idempotency_keys ( tenant TEXT NOT NULL, name TEXT NOT NULL, fingerprint TEXT NOT NULL, call_id TEXT NOT NULL, claimed_ms INTEGER NOT NULL, PRIMARY KEY (tenant, name) ) STRICT;
CREATE TABLE messages ( id TEXT PRIMARY KEY, tenant TEXT NOT NULL, agent TEXT NOT NULL, call_id TEXT NOT NULL, urgent INTEGER NOT NULL, taken_ms INTEGER NOT NULL, done_ms INTEGER, record TEXT NOT NULL ) STRICT;
CREATE TABLE nodes ( id TEXT PRIMARY KEY, name TEXT NOT NULL, url TEXT NOT NULL, certificate TEXT, version TEXT NOT NULL, state TEXT NOT NULL, calls INTEGER NOT NULL, max_calls INTEGER NOT NULL, started_ms INTEGER NOT NULL, beats INTEGER NOT NULL ) STRICT;
CREATE TABLE outbox ( id TEXT PRIMARY KEY, tenant TEXT NOT NULL, agent TEXT NOT NULL, call_id TEXT NOT NULL, event TEXT NOT NULL, url TEXT NOT NULL, created_ms INTEGER NOT NULL, due_ms INTEGER NOT NULL, attempts INTEGER NOT NULL, body TEXT NOT NULL ) STRICT;
CREATE TABLE stage_timings ( started_ms INTEGER NOT NULL, call_id TEXT NOT NULL, tenant TEXT NOT NULL, agent TEXT NOT NULL, turn INTEGER NOT NULL, stage TEXT NOT NULL, provider TEXT, model TEXT, duration_us INTEGER, ceiling_us INTEGER NOT NULL, action TEXT, verdict TEXT, fault TEXT, speculation TEXT ) STRICT;
CREATE VIRTUAL TABLE trigram_places USING fts5vocab(call_trigrams, instance);
CREATE INDEX calls_by_ending ON calls (direction, end_cause, outcome, gave_up_at, started_ms, tenant, agent);
CREATE INDEX calls_by_sip_call_id ON calls (sip_call_id);
CREATE INDEX calls_by_start ON calls (started_ms);
CREATE INDEX calls_listed ON calls (id, started_ms, live, tenant, agent, direction, end_cause, outcome, gave_up_at);
CREATE INDEX deleted_callers_by_digest ON deleted_callers (digest);
CREATE INDEX deletions_by_age ON deleted_calls (deleted_ms);
CREATE INDEX keys_by_age ON idempotency_keys (claimed_ms);
CREATE INDEX live_calls ON calls (id) WHERE live = 1;
CREATE INDEX live_calls_by_node ON calls (node) WHERE live = 1;
CREATE INDEX messages_by_age ON messages (taken_ms);
CREATE INDEX messages_by_call ON messages (call_id);
CREATE INDEX messages_in_order ON messages (done_ms, urgent DESC, taken_ms);
CREATE INDEX numbers_by_call ON call_numbers (call_id);
CREATE INDEX outbox_by_call ON outbox (call_id);
CREATE INDEX outbox_by_endpoint ON outbox (agent, url, due_ms);
CREATE INDEX reads_by_tenant ON access_log (tenant, id);
CREATE INDEX reads_by_time ON access_log (at_ms);
CREATE INDEX reads_by_token ON access_log (token_id, id);
CREATE TRIGGER text_added AFTER INSERT ON call_texts BEGIN INSERT INTO call_trigrams (rowid, searched) VALUES (new.n, new.searched); END;
CREATE TRIGGER text_deleted AFTER DELETE ON call_texts BEGIN INSERT INTO call_trigrams (call_trigrams, rowid, searched) VALUES ('delete', old.n, old.searched); END;
CREATE INDEX timings_by_start ON stage_timings (started_ms, call_id);
INSERT INTO call_trigrams (call_trigrams, rank) VALUES ('secure-delete', 1);
INSERT INTO access_log VALUES ('01a2aea4-5000-7000-8000-000000000001', 1798226400000, NULL, 'operator', '{"id": "01a2aea4-5000-7000-8000-000000000001", "at": "2026-12-25T19:20:00Z", "token_id": "operator", "token_name": "operator", "tenant": null, "what": "call", "call_ids": ["01a2aea4-47a9-7509-93b7-bae4eae1b13c"], "address": "127.0.0.1", "forwarded_for": []}');
INSERT INTO agents_off VALUES ('north', 'desk', 0);
INSERT INTO api_tokens VALUES ('afbfe0edd31ff870', '297f3f5751a8618c475a1796ea470578', 'front-desk', 'north', NULL, 'read', 1798239745565, NULL);
INSERT INTO call_numbers VALUES ('2410555716', '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default');
INSERT INTO call_numbers VALUES ('24105557161', '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default');
INSERT INTO call_texts VALUES (1, '01a2aea4-47a9-7509-93b7-bae4eae1b13c', '01a2aea4-47a9-7509-93b7-bae4eae1b13c
dentist
+16175550142
dentist
617 555 0142
is it the cleaning, or the filling?
june 3rd
it is moved at elm. is there anything else?
moved');
INSERT INTO calls VALUES ('01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default', 'dentist', NULL, 'in', 1798226331561, 1798226331671, 0, 'caller_hung_up', 'message', NULL, '617 555 0142', '{"id": "01a2aea4-47a9-7509-93b7-bae4eae1b13c", "sip_call_id": null, "agent": "dentist", "tenant": "default", "agent_file": "/srv/dentist.toml", "agent_hash": "bf2d3c3b1a81c71a5ed8c19512c73aa604515801be7ed8bbe4526fa41ec30e19", "transport": "chat", "direction": "in", "from": "+16175550142", "to": "dentist", "started_at": "2026-12-25T19:18:51.561Z", "local_time": "2031-05-06T08:10:00", "ended_at": "2026-12-25T19:18:51.668Z", "end_cause": "caller_hung_up", "outcome": "message", "gave_up_at": null, "values": {"message.text": "Please send my bill again", "message.urgent": false, "move.day": "2031-06-03", "move.phone": "6175550142"}, "variables": {"office": "Elm"}, "answered_by": null, "can_transfer": false, "came_back": false, "transfers": [{"target": "sip:desk@127.0.0.1", "name": "desk", "method": "bridge", "result": "busy", "offset_ms": 9000.5}], "messages": ["01a2aea4-480b-7604-95f7-75e7dd266cab"], "redacted": false, "trace_id": null, "recorded": false, "media": {"codec": "G722", "packets_received": 900, "packets_lost": 2, "packets_dropped": 0, "packets_sent": 902, "jitter_ms": 3.5, "round_trip_ms": 41.5, "far_loss": 0.25, "far_jitter_ms": 2.5, "encryption": "AES_CM_128_HMAC_SHA1_80"}, "turns": [{"id": 3, "offset_ms": 26.259, "caller_text": "617 555 0142", "keys": "", "agent_text": "Is it the cleaning, or the filling?", "source": "flow", "tools": [{"name": "upcoming", "arguments": {"phone": "6175550142"}, "result": "ok", "status": null, "rows": [{"id": 71, "first_name": "Marisol", "kind": "cleaning", "day": "2031-05-12", "note": null}], "detail": null, "cut": false, "writes": false, "start_ms": 13.965, "duration_ms": 4.981}], "flow": "move", "asked": "move.phone", "understood": {"answers": {"move.phone": "6175550142"}}, "scores": [{"topic": "flows.move", "score": 0.25}], "language": "en", "llm_requests": ["[TOO LARGE]"], "step": "move.visit", "outcome": null, "then": null, "target": null, "target_uri": null, "keys_sent": null, "finished": true, "interrupted": false, "latency_ms": 19.912, "answer_ms": 19.912, "budget": "met", "budget_ms": 500.0, "cause": null, "explanation": null, "fault": null, "trace_id": null, "speculation": {"attempts": 1, "hit": false, "saved_ms": 0.0, "wasted_tokens": 0, "wasted_characters": 0, "wasted_ms": 0.0, "lost": []}, "stages": {"llm.dispatch": {"start_ms": 0.0, "duration_ms": 19.3, "ceiling_ms": 9000.0, "action": null, "skipped": false, "provider": null, "model": null, "z_score": null, "outlier": false}}, "gateway": {"gateway.router": {"start_ms": 0.4, "duration_ms": 10.91, "ceiling_ms": 5.0, "note": null}}, "hand_offs_ms": {"finalize": null, "request": 19.3, "speak": 0.321, "packet": 0.093}, "ttft_split_ms": null, "stream_ms": null, "finish_reason": null, "input_tokens": null, "cached_tokens": null, "output_tokens": null}, {"id": 5, "offset_ms": 57.665, "caller_text": "June 3rd", "keys": "", "agent_text": "It is moved at Elm. Is there anything else?", "source": "flow", "tools": [{"name": "move", "arguments": {"visit": 71, "day": "2031-06-03"}, "result": "ok", "status": null, "rows": [], "detail": null, "cut": false, "writes": true, "start_ms": 7.726, "duration_ms": 8.588}], "flow": "move", "asked": "move.day", "understood": {"answers": {"move.day": "2031-06-03"}}, "scores": [{"topic": "flows.move", "score": 0.162}, {"topic": "flows.message", "score": 0.019}], "language": "en", "llm_requests": [], "step": null, "outcome": "moved", "then": null, "target": null, "target_uri": null, "keys_sent": null, "finished": true, "interrupted": false, "latency_ms": 17.287, "answer_ms": 17.287, "budget": "met", "budget_ms": 500.0, "cause": null, "explanation": null, "fault": null, "trace_id": null, "speculation": {"attempts": 1, "hit": false, "saved_ms": 0.0, "wasted_tokens": 0, "wasted_characters": 0, "wasted_ms": 0.0, "lost": []}, "stages": {"llm.dispatch": {"start_ms": 0.0, "duration_ms": 16.635, "ceiling_ms": 9000.0, "action": null, "skipped": false, "provider": null, "model": null, "z_score": null, "outlier": false}}, "gateway": {"gateway.router": {"start_ms": 0.423, "duration_ms": 6.648, "ceiling_ms": 5.0, "note": null}}, "hand_offs_ms": {"finalize": null, "request": 16.635, "speak": 0.175, "packet": 0.032}, "ttft_split_ms": null, "stream_ms": null, "finish_reason": null, "input_tokens": null, "cached_tokens": null, "output_tokens": null}], "providers": []}', NULL);
INSERT INTO deleted_callers VALUES ('0000', 'north', 0);
INSERT INTO deleted_calls VALUES ('gone', 0);
INSERT INTO idempotency_keys VALUES ('north', 'key', 'print', 'a', 0);
INSERT INTO messages VALUES ('01a2aea4-480b-7604-95f7-75e7dd266cab', 'default', 'dentist', '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 0, 1798226331659, NULL, '{"id":"01a2aea4-480b-7604-95f7-75e7dd266cab","tenant":"default","agent":"dentist","call_id":"01a2aea4-47a9-7509-93b7-bae4eae1b13c","taken_at":"2026-12-25T19:18:51.659Z","kind":"caller","from":"+16175550142","call_back":"+16175550142","confirmed":false,"name":null,"text":"Please send my bill again","urgent":false,"done_at":null}');
INSERT INTO nodes VALUES ('run', 'east', 'http://127.0.0.1:9', NULL, '0.1.0', 'ready', 0, 200, 0, 1);
INSERT INTO outbox VALUES ('owed', 'north', 'desk', 'a', 'call.ended', 'http://127.0.0.1:9/hook', 0, 0, 1, '{}');
INSERT INTO stage_timings VALUES (1798226331561, '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default', 'dentist', 3, 'turn', NULL, NULL, 19912, 500000, NULL, 'met', NULL, '{"attempts":1,"hit":false,"saved_ms":0.0,"wasted_tokens":0,"wasted_characters":0,"wasted_ms":0.0,"lost":[]}');
INSERT INTO stage_timings VALUES (1798226331561, '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default', 'dentist', 3, 'llm.dispatch', NULL, NULL, 19300, 9000000, NULL, NULL, NULL, NULL);
INSERT INTO stage_timings VALUES (1798226331561, '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default', 'dentist', 5, 'turn', NULL, NULL, 17287, 500000, NULL, 'met', NULL, '{"attempts":1,"hit":false,"saved_ms":0.0,"wasted_tokens":0,"wasted_characters":0,"wasted_ms":0.0,"lost":[]}');
INSERT INTO stage_timings VALUES (1798226331561, '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default', 'dentist', 5, 'llm.dispatch', NULL, NULL, 16635, 9000000, NULL, NULL, NULL, NULL);
PRAGMA user_version = 3;

-- A store in format 3 on PostgreSQL, with one fictional call and a row in each table. Once released, it never changes.
CREATE FUNCTION public.antiphon_letter_pairs(text) RETURNS text[] LANGUAGE sql IMMUTABLE COST 100000 AS $_$ SELECT letters || ARRAY(SELECT unnest(letters[:cardinality(letters) - 1]) || unnest(letters[2:])) FROM string_to_array($1, NULL) AS letters $_$;
CREATE FUNCTION public.antiphon_word_joints(text) RETURNS text[] LANGUAGE sql IMMUTABLE COST 100000 AS $_$ SELECT ARRAY(SELECT right(unnest(words[:cardinality(words) - 1]), 3) || ' ' || left(unnest(words[2:]), 3)) FROM string_to_array($1, ' ') AS words $_$;
CREATE TABLE public.access_log ( id text NOT NULL COLLATE pg_catalog."C", at_ms bigint NOT NULL, tenant text COLLATE pg_catalog."C", token_id text NOT NULL COLLATE pg_catalog."C", record text NOT NULL COLLATE pg_catalog."C" );
CREATE TABLE public.agents_off ( tenant text NOT NULL COLLATE pg_catalog."C", agent text NOT NULL COLLATE pg_catalog."C", since_ms bigint NOT NULL );
CREATE TABLE public.antiphon_format ( format bigint NOT NULL );
CREATE TABLE public.api_tokens ( id text NOT NULL COLLATE pg_catalog."C", hash text NOT NULL COLLATE pg_catalog."C", name text NOT NULL COLLATE pg_catalog."C", tenant text COLLATE pg_catalog."C", agent text COLLATE pg_catalog."C", may text NOT NULL COLLATE pg_catalog."C", created_ms bigint NOT NULL, revoked_ms bigint );
CREATE TABLE public.call_numbers ( backwards text NOT NULL COLLATE pg_catalog."C", call_id text NOT NULL COLLATE pg_catalog."C", tenant text NOT NULL COLLATE pg_catalog."C" );
CREATE TABLE public.call_texts ( call_id text NOT NULL COLLATE pg_catalog."C", searched text NOT NULL COLLATE pg_catalog."C" ) WITH (toast_tuple_target='8160');
CREATE TABLE public.calls ( id text NOT NULL COLLATE pg_catalog."C", tenant text NOT NULL COLLATE pg_catalog."C", agent text NOT NULL COLLATE pg_catalog."C", sip_call_id text COLLATE pg_catalog."C", direction text NOT NULL COLLATE pg_catalog."C", started_ms bigint NOT NULL, written_ms bigint NOT NULL, live bigint NOT NULL, end_cause text COLLATE pg_catalog."C", outcome text COLLATE pg_catalog."C", gave_up_at text COLLATE pg_catalog."C", searched text NOT NULL COLLATE pg_catalog."C", record text NOT NULL COLLATE pg_catalog."C", node text COLLATE pg_catalog."C" );
CREATE TABLE public.deleted_callers ( digest text NOT NULL COLLATE pg_catalog."C", tenant text COLLATE pg_catalog."C", deleted_ms bigint NOT NULL );
CREATE TABLE public.deleted_calls ( id text NOT NULL COLLATE pg_catalog."C", deleted_ms bigint NOT NULL );
CREATE TABLE public.idempotency_keys ( tenant text NOT NULL COLLATE pg_catalog."C", name text NOT NULL COLLATE pg_catalog."C", fingerprint text NOT NULL COLLATE pg_catalog."C", call_id text NOT NULL COLLATE pg_catalog."C", claimed_ms bigint NOT NULL );
CREATE TABLE public.messages ( id text NOT NULL COLLATE pg_catalog."C", tenant text NOT NULL COLLATE pg_catalog."C", agent text NOT NULL COLLATE pg_catalog."C", call_id text NOT NULL COLLATE pg_catalog."C", urgent bigint NOT NULL, taken_ms bigint NOT NULL, done_ms bigint, record text NOT NULL COLLATE pg_catalog."C" );
CREATE TABLE public.nodes ( id text NOT NULL COLLATE pg_catalog."C", name text NOT NULL COLLATE pg_catalog."C", url text NOT NULL COLLATE pg_catalog."C", certificate text COLLATE pg_catalog."C", version text NOT NULL COLLATE pg_catalog."C", state text NOT NULL COLLATE pg_catalog."C", calls bigint NOT NULL, max_calls bigint NOT NULL, started_ms bigint NOT NULL, beats bigint NOT NULL );
CREATE TABLE public.outbox ( id text NOT NULL COLLATE pg_catalog."C", tenant text NOT NULL COLLATE pg_catalog."C", agent text NOT NULL COLLATE pg_catalog."C", call_id text NOT NULL COLLATE pg_catalog."C", event text NOT NULL COLLATE pg_catalog."C", url text NOT NULL COLLATE pg_catalog."C", created_ms bigint NOT NULL, due_ms bigint NOT NULL, attempts bigint NOT NULL, body text NOT NULL COLLATE pg_catalog."C" );
CREATE TABLE public.stage_timings ( started_ms bigint NOT NULL, call_id text NOT NULL COLLATE pg_catalog."C", tenant text NOT NULL COLLATE pg_catalog."C", agent text NOT NULL COLLATE pg_catalog."C", turn bigint NOT NULL, stage text NOT NULL COLLATE pg_catalog."C", provider text COLLATE pg_catalog."C", model text COLLATE pg_catalog."C", duration_us bigint, ceiling_us bigint NOT NULL, action text COLLATE pg_catalog."C", verdict text COLLATE pg_catalog."C", fault text COLLATE pg_catalog."C", speculation text COLLATE pg_catalog."C" );
INSERT INTO public.antiphon_format VALUES (3);
ALTER TABLE ONLY public.access_log ADD CONSTRAINT access_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.agents_off ADD CONSTRAINT agents_off_pkey PRIMARY KEY (tenant, agent);
ALTER TABLE ONLY public.antiphon_format ADD CONSTRAINT antiphon_format_pkey PRIMARY KEY (format);
ALTER TABLE ONLY public.api_tokens ADD CONSTRAINT api_tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.api_tokens ADD CONSTRAINT api_tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.call_numbers ADD CONSTRAINT call_numbers_pkey PRIMARY KEY (backwards, call_id);
ALTER TABLE ONLY public.call_texts ADD CONSTRAINT call_texts_pkey PRIMARY KEY (call_id);
ALTER TABLE ONLY public.calls ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deleted_calls ADD CONSTRAINT deleted_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.idempotency_keys ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY public.messages ADD CONSTRAINT messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.nodes ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.outbox ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
CREATE INDEX call_letter_pairs ON public.call_texts USING gin (public.antiphon_letter_pairs(searched));
ALTER INDEX public.call_letter_pairs ALTER COLUMN 1 SET STATISTICS 0;
CREATE INDEX call_word_joints ON public.call_texts USING gin (public.antiphon_word_joints(searched));
ALTER INDEX public.call_word_joints ALTER COLUMN 1 SET STATISTICS 0;
CREATE INDEX calls_by_ending ON public.calls USING btree (direction, end_cause, outcome, gave_up_at, started_ms, tenant, agent);
CREATE INDEX calls_by_sip_call_id ON public.calls USING hash (sip_call_id);
CREATE INDEX calls_by_start ON public.calls USING btree (started_ms);
CREATE INDEX calls_listed ON public.calls USING btree (id, started_ms, live, tenant, agent, direction, end_cause, outcome, gave_up_at);
CREATE INDEX deleted_callers_by_digest ON public.deleted_callers USING btree (digest);
CREATE INDEX deletions_by_age ON public.deleted_calls USING btree (deleted_ms);
CREATE INDEX keys_by_age ON public.idempotency_keys USING btree (claimed_ms);
CREATE INDEX live_calls ON public.calls USING btree (id) WHERE (live = 1);
CREATE INDEX live_calls_by_node ON public.calls USING btree (node) WHERE (live = 1);
CREATE INDEX messages_by_age ON public.messages USING btree (taken_ms);
CREATE INDEX messages_by_call ON public.messages USING btree (call_id);
CREATE INDEX messages_in_order ON public.messages USING btree (done_ms, urgent DESC, taken_ms);
CREATE INDEX numbers_by_call ON public.call_numbers USING btree (call_id);
CREATE INDEX outbox_by_call ON public.outbox USING btree (call_id);
CREATE INDEX outbox_by_endpoint ON public.outbox USING btree (agent, url, due_ms);
CREATE INDEX reads_by_tenant ON public.access_log USING btree (tenant, id);
CREATE INDEX reads_by_time ON public.access_log USING btree (at_ms);
CREATE INDEX reads_by_token ON public.access_log USING btree (token_id, id);
CREATE INDEX timings_by_start ON public.stage_timings USING btree (started_ms, call_id);
INSERT INTO access_log VALUES ('01a2aea4-5000-7000-8000-000000000001', 1798226400000, NULL, 'operator', '{"id": "01a2aea4-5000-7000-8000-000000000001", "at": "2026-12-25T19:20:00Z", "token_id": "operator", "token_name": "operator", "tenant": null, "what": "call", "call_ids": ["01a2aea4-47a9-7509-93b7-bae4eae1b13c"], "address": "127.0.0.1", "forwarded_for": []}');
INSERT INTO agents_off VALUES ('north', 'desk', 0);
INSERT INTO api_tokens VALUES ('afbfe0edd31ff870', '297f3f5751a8618c475a1796ea470578', 'front-desk', 'north', NULL, 'read', 1798239745565, NULL);
INSERT INTO call_numbers VALUES ('2410555716', '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default');
INSERT INTO call_numbers VALUES ('24105557161', '01a2aea4-47a9-7509-93b7-bae4eae1b13c', 'default');
INSERT INTO call_texts VALUES ('01a2aea4-47a9-7509-93b7-bae4eae1b13c', '01a2aea4-47a9-7509-93b7-bae4eae1b13c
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

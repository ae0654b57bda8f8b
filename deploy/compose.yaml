# Two nodes behind Kamailio, on one Linux machine. docs/cluster.md has the steps.
# They use the machine's own network, since audio takes two UDP ports a call.
name: antiphon

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  network_mode: host

x-node: &node
  <<: *hardened
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  # Above ANTIPHON_DRAIN_TIMEOUT.
  stop_grace_period: 630s
  # The providers' keys.
  env_file: [{ path: .env, required: false }]
  environment:
    ANTIPHON_DATABASE: postgres://antiphon:${POSTGRES_PASSWORD:?set it in deploy/.env}@127.0.0.1:5433/antiphon
    ANTIPHON_TOKEN: ${ANTIPHON_TOKEN:?set it in deploy/.env}
    ANTIPHON_DRAIN_TIMEOUT: "600"
    ANTIPHON_LOG_FORMAT: json
  # They stop in the opposite order, so both outlast the drain.
  depends_on:
    postgres: { condition: service_healthy }
    kamailio: { condition: service_started }

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: antiphon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    ports: ["127.0.0.1:5433:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1, --username=antiphon], interval: 2s, retries: 30 }

  kamailio:
    <<: *hardened
    build: { context: .., dockerfile: deploy/Dockerfile, target: kamailio }
    environment:
      ADDRESS: ${ADDRESS:-127.0.0.1}
      TRUSTED: ${ADDRESS:-127.0.0.1}/32,${CALLERS:-127.0.0.0/8}
      NODES: ${ADDRESS:-127.0.0.1}:5071 ${ADDRESS:-127.0.0.1}:5072

  node-1:
    <<: *node
    command: >
      serve agent.toml --node node-1 --http 127.0.0.1:8081 --webrtc ${ADDRESS:-127.0.0.1}:8191
      --sip ${ADDRESS:-127.0.0.1}:5071 --sip-allow ${ADDRESS:-127.0.0.1} --rtp-ports 10000-14999
    volumes: ["${AGENT:-../server/starter}:/etc/antiphon:ro", "node-1:/var/lib/antiphon"]
    healthcheck: { test: [CMD, curl, -fs, "http://127.0.0.1:8081/readyz"], interval: 5s, start_period: 15m }

  node-2:
    <<: *node
    command: >
      serve agent.toml --node node-2 --http 127.0.0.1:8082 --webrtc ${ADDRESS:-127.0.0.1}:8192
      --sip ${ADDRESS:-127.0.0.1}:5072 --sip-allow ${ADDRESS:-127.0.0.1} --rtp-ports 15000-19999
    volumes: ["${AGENT:-../server/starter}:/etc/antiphon:ro", "node-2:/var/lib/antiphon"]
    healthcheck: { test: [CMD, curl, -fs, "http://127.0.0.1:8082/readyz"], interval: 5s, start_period: 15m }

volumes:
  postgres:
  node-1:
  node-2:

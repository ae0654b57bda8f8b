# The collector, Jaeger, Prometheus and Grafana for an Antiphon that runs on this machine. All listen on loopback only.
#
#   docker compose up                              keeps every trace
#   SAMPLER=tail-sampling.yaml docker compose up   keeps a tenth of the turns that were met, and everything else
name: antiphon

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.135.0
    command: [--config=/etc/antiphon/collector.yaml, "--config=/etc/antiphon/${SAMPLER:-collector.yaml}"]
    volumes:
      - ./collector.yaml:/etc/antiphon/collector.yaml:ro
      - ./tail-sampling.yaml:/etc/antiphon/tail-sampling.yaml:ro
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on: [jaeger]

  # Traces are kept in memory.
  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

  # On the host's network, since Antiphon listens on loopback. Docker Desktop needs "Enable host networking".
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    command:
      - --config.file=/etc/antiphon/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus.yaml:/etc/antiphon/prometheus.yaml:ro
      - ./alerts.yaml:/etc/antiphon/alerts.yaml:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.1.1
    network_mode: host
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/antiphon/dashboards/antiphon.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/antiphon.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/antiphon.yaml:ro
      - ./grafana/antiphon.json:/etc/antiphon/dashboards/antiphon.json:ro
    depends_on: [prometheus]

volumes:
  metrics:

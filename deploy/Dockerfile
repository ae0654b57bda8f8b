# From the repository's root:
#   docker build -f deploy/Dockerfile -t antiphon .
#   docker build -f deploy/Dockerfile -t antiphon-kamailio --target kamailio .

FROM debian:bookworm-slim AS kamailio
RUN apt-get update \
    && apt-get install -y --no-install-recommends kamailio \
    && rm -rf /var/lib/apt/lists/*
COPY deploy/kamailio/kamailio.cfg deploy/kamailio/run /opt/kamailio/
ENV RUN_FOLDER=/tmp
USER 10001:10001
EXPOSE 5060/udp 5060/tcp
ENTRYPOINT ["/opt/kamailio/run"]

FROM rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends cmake \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo install --locked --path server --target-dir target --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl espeak-ng tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/antiphon antiphon \
    && install -d -o antiphon -g antiphon -m 0700 /var/lib/antiphon
COPY --from=build /usr/local/bin/antiphon /usr/local/bin/
ENV ANTIPHON_DATA=/var/lib/antiphon/data HF_HOME=/var/lib/antiphon/models
USER 10001:10001
VOLUME /var/lib/antiphon
WORKDIR /etc/antiphon
EXPOSE 5060/udp 5060/tcp 8080/tcp 8189/udp 8189/tcp
ENTRYPOINT ["antiphon"]
CMD ["serve", "agent.toml"]

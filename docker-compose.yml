# A locked Deedlog on one host. docs/operators.md explains it.
#
#   docker compose up --build --wait
#   docker compose exec gateway deedlog token create --role admin
name: deedlog

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-deedlog: &deedlog
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile}

x-service: &service
  <<: *deedlog
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  depends_on:
    nats: {condition: service_healthy}

x-bus: &bus
  DEEDLOG_DIR: /data
  DEEDLOG_NATS: nats://nats:4222

x-follower: &follower
  <<: *bus
  DEEDLOG_FOLLOW: http://gateway:4318

x-check: &check
  interval: 15s
  timeout: 15s
  retries: 4
  start_period: 5m

services:
  # Makes the keys and secrets on the first start, and changes nothing on a later one.
  init:
    <<: *deedlog
    command:
      - deedlog
      - init
      - --enrol=graph=/followers/graph
      - --enrol=evaluator=/followers/evaluator
      - --enrol=explainer=/followers/explainer
      - --enrol=bridge=/followers/bridge
      - --enrol=summaries=/followers/summaries
    environment: {DEEDLOG_DIR: /data}
    network_mode: none
    volumes:
      - ledger:/data
      - published:/data/published
      - bus:/data/bus
      - graph:/followers/graph
      - evaluator:/followers/evaluator
      - explainer:/followers/explainer
      - bridge:/followers/bridge
      - summaries:/followers/summaries
      - nats:/nats  # only so that the new volume belongs to our user

  nats:
    <<: *confined
    image: nats:2.12-alpine
    entrypoint: [sh, /etc/deedlog/run.sh, /etc/deedlog/single.conf]
    restart: unless-stopped
    environment:
      NATS_LISTEN: '"0.0.0.0:4222"'
      NATS_MONITOR: '"127.0.0.1:8222"'
      NATS_STORE: '"/nats"'
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - nats:/nats
      - bus:/etc/deedlog/bus:ro
      - ./deploy/nats/run.sh:/etc/deedlog/run.sh:ro
      - ./deploy/nats/single.conf:/etc/deedlog/single.conf:ro
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 3s

  ledger:
    <<: *service
    command: [deedlog, serve, ledger]
    environment: *bus
    # `published` is how a restored ledger learns what it had signed, so never roll it back.
    volumes: &ledger-volumes ["ledger:/data", "published:/data/published", "bus:/data/bus"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, ledger]}

  # It reads the ledger's database, so these two share their volumes.
  gateway:
    <<: *service
    command: [deedlog, serve, gateway]
    environment:
      <<: *bus
      DEEDLOG_HTTP: 0.0.0.0:4318
      DEEDLOG_GRPC: 0.0.0.0:4317
      DEEDLOG_FOLLOWERS: graph,evaluator,explainer,bridge,summaries
    ports: ["127.0.0.1:4318:4318", "127.0.0.1:4317:4317"]
    volumes: *ledger-volumes
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, gateway]}

  graph:
    <<: *service
    command: [deedlog, serve, graph]
    environment:
      <<: *follower
      DEEDLOG_GRAPH_HTTP: 0.0.0.0:4319
      DEEDLOG_GRAPH_URL: http://graph:4319
    volumes: ["graph:/data"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, graph]}

  evaluator:
    <<: *service
    command: [deedlog, serve, evaluator]
    environment:
      <<: *follower
      DEEDLOG_MODEL_CACHE: /data/models
    volumes: ["evaluator:/data"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, evaluator]}

  explainer:
    <<: *service
    command: [deedlog, serve, explainer]
    environment: *follower
    volumes: ["explainer:/data"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, explainer]}

  bridge:
    <<: *service
    command: [deedlog, serve, bridge]
    environment: *follower
    volumes: ["bridge:/data"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, bridge]}

  summaries:
    <<: *service
    command: [deedlog, serve, summaries]
    environment:
      <<: *follower
      DEEDLOG_PUBLIC_URL: http://127.0.0.1:4318
    volumes: ["summaries:/data"]
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, summaries]}

volumes:
  ledger:
  published:
  bus:
  nats:
  graph:
  evaluator:
  explainer:
  bridge:
  summaries:

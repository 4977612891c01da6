# Adds PostgreSQL, a second ledger and a second gateway. docs/operators.md explains it.
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
#   docker compose -f docker-compose.yml -f docker-compose.postgres.yml up --build --wait

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-store: &store
  # This server is on Compose's own network, and has no certificate. For any other, keep TLS on.
  DEEDLOG_STORE: postgresql://deedlog@postgres:5432/deedlog?sslmode=disable
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in .env}

x-second: &second
  <<: *confined
  build: {context: ., dockerfile: deploy/Dockerfile}
  user: "10001:10001"
  tmpfs: [/tmp]
  init: true
  stop_grace_period: 20s
  # For the keys and `published`. The log is not here.
  volumes: ["ledger:/data", "published:/data/published", "bus:/data/bus"]
  depends_on:
    nats: {condition: service_healthy}

x-check: &check
  interval: 15s
  timeout: 15s
  retries: 4
  start_period: 5m

services:
  # One server, so it is the part that can still be lost. For more, name your own in DEEDLOG_STORE.
  postgres:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    environment:
      POSTGRES_USER: deedlog
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=deedlog]
      interval: 3s

  init:
    network_mode: ""
    networks: [default]
    environment: *store
    depends_on:
      postgres: {condition: service_healthy}

  ledger:
    environment: *store

  ledger-2:
    <<: *second
    command: [deedlog, serve, ledger]
    environment:
      <<: *store
      DEEDLOG_DIR: /data
      DEEDLOG_NATS: nats://nats:4222
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, ledger]}

  gateway:
    environment: *store

  gateway-2:
    <<: *second
    command: [deedlog, serve, gateway]
    environment:
      <<: *store
      DEEDLOG_DIR: /data
      DEEDLOG_NATS: nats://nats:4222
      DEEDLOG_HTTP: 0.0.0.0:4318
      DEEDLOG_GRPC: 0.0.0.0:4317
      DEEDLOG_FOLLOWERS: graph,evaluator,explainer,bridge,summaries
    ports: ["127.0.0.1:4328:4318", "127.0.0.1:4327:4317"]
    networks:
      default: {aliases: [gateway]}  # so that the followers read from either
    healthcheck: {<<: *check, test: [CMD, deedlog, probe, gateway]}

volumes:
  postgres:

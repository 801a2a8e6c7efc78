# deploy/make-secrets && docker compose up --build --wait
# Settings go in .env, beside the secrets. docs/deployment.md has the rest.
name: meterlens

x-environment: &environment
  METERLENS_DATABASE_URL: postgresql://meterlens:${POSTGRES_PASSWORD:?run deploy/make-secrets}@postgres/meterlens
  METERLENS_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets}@redis:6379/0
  METERLENS_INTERNAL_SECRET: ${METERLENS_INTERNAL_SECRET:?run deploy/make-secrets}
  METERLENS_METRICS_TOKEN: ${METERLENS_METRICS_TOKEN:?run deploy/make-secrets}
  METERLENS_ADMIN_KEY: ""
  METERLENS_SOURCE_KEY: ""

x-container: &container
  image: meterlens
  pull_policy: never # both images are built here
  env_file: .env
  environment: *environment
  init: true
  read_only: true
  volumes: [/tmp] # on disk, since uploads and exports pass through it
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: &logging
    driver: local

# No part waits for another, so one that is dead never keeps the gateway from starting or serving.
x-part: &part
  <<: *container
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck: &healthcheck
    test: [CMD, meterlens, health, http]
    interval: 15s
    timeout: 10s
    start_period: 60s

x-build: &build
  context: .
  args: [PIP_INDEX_URL, PIP_EXTRA_INDEX_URL]

services:
  gateway:
    <<: *part
    command: [run, gateway, --host, 0.0.0.0]
    environment:
      <<: *environment
      METERLENS_ADMIN_KEY: ${METERLENS_ADMIN_KEY:?run deploy/make-secrets}
      METERLENS_SOURCE_KEY: ${METERLENS_SOURCE_KEY:-}
    ports: ["${GATEWAY_ADDRESS:-127.0.0.1:8000}:8000"]

  traits:
    <<: *part
    command: [run, traits, --host, 0.0.0.0]

  recommender:
    <<: *part
    command: [run, recommender, --host, 0.0.0.0]

  ebike-monitor:
    <<: *part
    command: [run, ebike-monitor, --host, 0.0.0.0]

  nilm:
    <<: *part
    command: [run, nilm, --host, 0.0.0.0]

  load-forecast:
    <<: *part
    command: [run, load-forecast, --host, 0.0.0.0]

  worker:
    <<: *part
    image: meterlens-worker
    build: {<<: *build, target: worker}
    command: [run, worker]
    environment:
      <<: *environment
      METERLENS_SOURCE_KEY: ${METERLENS_SOURCE_KEY:-}
    healthcheck: {<<: *healthcheck, test: [CMD, meterlens, health, worker]}
    cpu_shares: 128 # an eighth of the others' weight, so batch work gives way to alerts
    stop_grace_period: 60s

  migrate:
    <<: *container
    build: {<<: *build, target: serve}
    command: [migrate]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}

  postgres:
    image: postgres:15-bookworm
    command: [postgres, -c, max_connections=300, -c, shared_buffers=512MB]
    environment:
      POSTGRES_USER: meterlens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-secrets}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    restart: unless-stopped
    logging: *logging
    healthcheck:
      # Over TCP, since the server that makes a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, meterlens]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7.2-bookworm
    command: [redis-server, --appendonly, "yes", --save, "", --requirepass, "${REDIS_PASSWORD:?run deploy/make-secrets}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets}
    volumes: ["redis:/data"]
    restart: unless-stopped
    logging: *logging
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      start_period: 60s

volumes:
  postgres:
  redis:

# Put two secrets in a .env file beside this one, then run `docker compose up -d`. See docs/operations.md.
name: agent-reach

x-reach: &reach
  build: .
  init: true
  environment:
    DATABASE_URL: postgresql://reach:${POSTGRES_PASSWORD:?set it in .env, from openssl rand -hex 32}@postgres/reach
    REDIS_URL: redis://redis:6379/0
    REACH_SECRET_KEY: ${REACH_SECRET_KEY:?set it in .env, from openssl rand -hex 32}
    REACH_PUBLIC_URL: ${REACH_PUBLIC_URL:-http://localhost:8080}
    REACH_ALLOWED_HOSTS: web

x-service: &service
  <<: *reach
  restart: unless-stopped
  networks: [default, storage]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  migrate:
    <<: *reach
    command: [migrate]
    networks: [storage]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *service
    command: [web]
    ports: ["${REACH_PUBLISH:-127.0.0.1:8080}:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8080/health', timeout=3)"]
      interval: 10s
      start_period: 15s

  worker:
    <<: *service
    command: [worker]
    deploy: {replicas: 2}
    # A stopping worker finishes its deliveries. Keep this above the longest timeout_ms.
    stop_grace_period: 10m

  postgres:
    image: postgres:18
    command: [postgres, -c, jit=off, -c, max_wal_size=4GB, -c, shared_buffers=512MB, -c, log_min_error_statement=panic]
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 2m
    networks: [storage]
    environment:
      POSTGRES_USER: reach
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, from openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, reach]
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    command: [redis-server, --save, "", --appendonly, "no"]
    restart: unless-stopped
    networks: [storage]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

# Agents that join the default network reach web, and neither Postgres nor Redis.
networks:
  storage: {internal: true}

volumes:
  postgres:

# Set POSTGRES_PASSWORD and REDIS_PASSWORD first, in letters and digits: see docs/cluster.md.
name: fitmill

x-fitmill: &fitmill
  build:
    context: .
    dockerfile: workers/Dockerfile
  environment:
    FITMILL_DATABASE_URL: postgresql://fitmill:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}@postgres:5432/fitmill
    FITMILL_BROKER_URL: redis://:${REDIS_PASSWORD:?Set REDIS_PASSWORD}@redis:6379/0
  init: true

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: fitmill
      POSTGRES_DB: fitmill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fitmill]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7
    # Messages are only hints, so nothing is saved to disk.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?Set REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set REDIS_PASSWORD}
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 30
    restart: unless-stopped

  migrate:
    <<: *fitmill
    command: [fitmill, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *fitmill
    command: [fitmill, worker]
    stop_grace_period: 10s  # A worker hands its work back within about five.
    depends_on:
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, fitmill, status, --check-worker]
      interval: 30s
      start_period: 20s
    restart: unless-stopped

  dashboard:
    <<: *fitmill
    command: [fitmill, dashboard, --host, 0.0.0.0]
    depends_on:
      migrate: {condition: service_completed_successfully}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8050}:8050"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/workers')"]
      interval: 30s
      start_period: 20s
    restart: unless-stopped

volumes:
  database:

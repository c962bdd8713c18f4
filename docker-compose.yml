# PostgreSQL, Temporal, its Web UI, and a worker that serves the licence audit. See docs/server.md.
# Nothing here asks for a password from a client, so every port is bound to the loopback interface.
name: perdure

x-versions:
  server: &server-image temporalio/server:1.31.0
  tools: &tools-image temporalio/admin-tools:1.31.0

x-database-password: &database-password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it initialises, the image runs a temporary server that has only a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      timeout: 5s
      retries: 60

  schema:
    image: *tools-image
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      SQL_PASSWORD: *database-password
    volumes:
      - ./compose:/compose:ro
    entrypoint: [/bin/sh, /compose/set-up-schema.sh]

  temporal:
    image: *server-image
    restart: unless-stopped
    depends_on:
      schema:
        condition: service_completed_successfully
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /compose/dynamic-config.yml
    volumes:
      - ./compose:/compose:ro
    ports:
      - 127.0.0.1:${TEMPORAL_PORT:-7233}:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      timeout: 5s
      retries: 90

  namespace:
    image: *tools-image
    depends_on:
      temporal:
        condition: service_healthy
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      - ./compose:/compose:ro
    entrypoint: [/bin/sh, /compose/set-up-namespace.sh]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal:
        condition: service_healthy
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:${TEMPORAL_UI_PORT:-8233}:8080

  worker:
    build: .
    restart: unless-stopped
    init: true
    # On SIGTERM the worker lets its running tools finish.
    stop_grace_period: 1m
    depends_on:
      namespace:
        condition: service_completed_successfully
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      # PERDURE_HOME. Every replica must see the values that any of them has stored.
      - home:/var/lib/perdure

volumes:
  database:
  home:

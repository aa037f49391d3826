# Postgres, Redis, a Prefect server with a password, and workers. See docs/start/containers.md.
name: sellerflow

x-sellerflow: &sellerflow
  build: .
  init: true
  restart: unless-stopped

x-client: &client
  PREFECT_API_URL: http://server:4200/api
  PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?set it in .env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: sellerflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    configs:
      - {source: prefect-database, target: /docker-entrypoint-initdb.d/prefect.sql}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["${HUB_ADDRESS:-127.0.0.1}:5432:5432"]
    healthcheck:
      # Over TCP, which stays closed until the databases have been created.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sellerflow]
      interval: 5s
      retries: 24

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    ports: ["${HUB_ADDRESS:-127.0.0.1}:6379:6379"]

  server:
    <<: *sellerflow
    command: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://sellerflow:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD}
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_LOGGING_SETTINGS_PATH: /server-logging.yml
      PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED: events,flow_runs
      PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD: P${KEEP_DAYS:-30}D
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: "100"
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL: "1"
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_UI_URL: http://${HUB_ADDRESS:-127.0.0.1}:4200
    configs:
      - {source: server-logging, target: /server-logging.yml}
    volumes: ["server:/home/sellerflow"]
    ports: ["${HUB_ADDRESS:-127.0.0.1}:4200:4200"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      start_period: 3m

  deploy:
    <<: *sellerflow
    restart: "no"
    command: [sellerflow, deploy]
    # The settings file is readable only by its owner on the host.
    user: root
    working_dir: /data
    environment:
      <<: *client
      SELLERFLOW_CONFIG: /run/secrets/settings
      SELLERFLOW_POOL__NAME: sellerflow
      SELLERFLOW_DATABASE_URL: postgresql://sellerflow:${POSTGRES_PASSWORD}@${HUB_ADDRESS:-postgres}/sellerflow
      SELLERFLOW_REDIS_URL: redis://:${REDIS_PASSWORD}@${HUB_ADDRESS:-redis}
    secrets: [settings]
    volumes: ["./data:/data:ro"]
    depends_on:
      server: {condition: service_healthy}

  worker:
    <<: *sellerflow
    environment: *client
    volumes: ["./data:/data:ro"]
    stop_grace_period: 30s
    deploy: {replicas: 2}
    depends_on:
      deploy: {condition: service_completed_successfully}
      redis: {condition: service_started}

configs:
  prefect-database:
    content: CREATE DATABASE prefect;
  server-logging:
    file: deployments/server-logging.yml

secrets:
  settings:
    file: sellerflow.toml

volumes:
  postgres:
  server:

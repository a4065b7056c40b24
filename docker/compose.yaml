# docs/workers.md says how to start this. Passwords come from docker/.env, and have no defaults.

x-lacq: &lacq
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    LACQ_WORKSPACE: /workspace
    LACQ_BROKER: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in docker/.env}@redis:${REDIS_PORT:-6379}/0
    NEO4J_URI: bolt://neo4j:7687
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set NEO4J_PASSWORD in docker/.env}
  volumes:
    - workspace:/workspace
    - cache:/home/lacq/.cache
    - ${LACQ_DATA:-./data}:/data:ro

x-ready: &ready
  setup:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

x-worker: &worker
  <<: *lacq
  command: [lacq, worker]
  stop_grace_period: 10m  # a worker finishes its jobs first
  restart: unless-stopped
  depends_on: *ready
  healthcheck:
    test: [CMD, lacq, worker, --check]
    interval: 15s
    timeout: 10s
    start_period: 60s

services:
  neo4j:
    image: neo4j:5.26-community
    user: "7474:7474"
    stop_grace_period: 2m  # it writes a checkpoint, which can take longer than the default of 10 s
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD in docker/.env}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_server_memory_heap_max__size: 3g
      NEO4J_server_memory_pagecache_size: 2g
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    volumes:
      - neo4j:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:7474"]
      interval: 5s
      timeout: 5s
      start_period: 120s

  redis:
    image: redis:7.4-bookworm
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set REDIS_PASSWORD in docker/.env}
    # The password goes in on stdin, since any user can see a command line.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        port ${REDIS_PORT:-6379}
        requirepass "$$REDISCLI_AUTH"
        appendonly yes
        END
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:${REDIS_PORT:-6379}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p ${REDIS_PORT:-6379} ping | grep -q PONG"]
      interval: 5s
      timeout: 5s
      start_period: 30s

  setup:
    <<: *lacq
    command: [lacq, init, --store, "bolt://neo4j:7687"]
    depends_on:
      neo4j:
        condition: service_healthy

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  web:
    <<: *lacq
    command: [lacq, serve, --host, 0.0.0.0, --port, "${WEB_PORT:-8000}"]
    restart: unless-stopped
    depends_on: *ready
    ports:
      - 127.0.0.1:${WEB_PORT:-8000}:${WEB_PORT:-8000}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:${WEB_PORT:-8000}/health")
      interval: 15s
      timeout: 10s
      start_period: 60s

volumes:
  neo4j:
  redis:
  workspace:
  cache:

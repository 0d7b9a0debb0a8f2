# A monitored installation on one machine. See docs/guide/running-a-plant.md.
#
# ./make-passwords writes the passwords to .env. Put one of your own in single quotes.
# POSTGRES_PASSWORD and GRAFANA_ADMIN_PASSWORD count only at the first start: later, change them in
# PostgreSQL or Grafana first. Never change VARISOURCE_SECRET_KEY.
#
# .env may also set:
#   INGEST_WORKERS, VARISOURCE_PROCESSES   Kafka workers and API processes; 1 each by default
#   KAFKA_RETENTION_HOURS                  168 by default. It must outlast any outage, and the time
#                                          between two backups
#   VARISOURCE_KEEP_SCANS_DAYS, VARISOURCE_DATABASE_CAPACITY_GB   see docs/reference/commands.md
#   API_HOST_PORT, GRAFANA_HOST_PORT, PROMETHEUS_HOST_PORT, KAFKA_HOST_PORT
#
# Each `up` builds the image again, and may ask for the base images. With no network, add --no-build.
# The containers read postgres/, prometheus/ and grafana/ as other users, so after a checkout with a
# strict umask, run `chmod -R a+rX` on those. If Docker gives containers a proxy, add `api` and
# `prometheus` to its noProxy.
name: varisource

x-running: &running
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local # unlike the default, it rotates

x-environment: &environment
  # The password is apart from the URL, so that it may hold any character.
  VARISOURCE_DATABASE_URL: postgresql://varisource@postgres/varisource
  PGPASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-passwords}
  VARISOURCE_BLOB_URL: /data/blobs
  VARISOURCE_KAFKA_BOOTSTRAP: kafka:19092
  VARISOURCE_KEEP_SCANS_DAYS: ${VARISOURCE_KEEP_SCANS_DAYS:-}
  VARISOURCE_DATABASE_CAPACITY_GB: ${VARISOURCE_DATABASE_CAPACITY_GB:-}

x-varisource: &varisource
  <<: *running
  image: varisource:cpu
  pull_policy: never # `migrate` builds it
  init: true
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 45s
  environment: *environment
  volumes:
    - blobs:/data/blobs
    - /tmp # on disk, since a training on surfaces spills there
  depends_on:
    migrate: {condition: service_completed_successfully}

x-checked: &checked
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 2m

services:
  kafka:
    <<: *running
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:${KAFKA_HOST_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: ${KAFKA_RETENTION_HOURS:-168}
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false" # a misspelt topic must fail at the sender
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # With no replica to fall back on, a confirmed scan must be on the disk.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: 1
    ports: ["127.0.0.1:${KAFKA_HOST_PORT:-9092}:9092"]
    volumes: [kafka:/var/lib/kafka/data]
    stop_grace_period: 1m
    healthcheck:
      <<: *checked
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/19092"] # Kafka's own tools would start a JVM

  postgres:
    <<: *running
    image: postgres:17
    environment:
      POSTGRES_USER: varisource
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-passwords}
    volumes: [postgres:/var/lib/postgresql/data]
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      <<: *checked
      # Over TCP, which stays closed while the image sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, varisource]

  migrate:
    <<: *varisource
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    command: [migrate]
    environment: &with-key
      <<: *environment
      VARISOURCE_SECRET_KEY: ${VARISOURCE_SECRET_KEY:?run deploy/make-passwords}
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  # Grafana's database role. Each `up` sets its password and its rights anew.
  reader:
    <<: *running
    image: postgres:17
    user: postgres
    entrypoint: [psql, --no-psqlrc, --file, /reader.sql]
    command: [postgresql://varisource@postgres/varisource]
    restart: "no"
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-passwords}
      READER_PASSWORD: ${READER_PASSWORD:?run deploy/make-passwords}
    volumes: [./postgres/reader.sql:/reader.sql:ro]
    depends_on:
      migrate: {condition: service_completed_successfully}

  api:
    <<: *varisource
    command: [api]
    environment:
      <<: *with-key
      VARISOURCE_ADMIN_TOKEN: ${VARISOURCE_ADMIN_TOKEN:?run deploy/make-passwords}
      VARISOURCE_PROCESSES: ${VARISOURCE_PROCESSES:-1}
      VARISOURCE_BEHIND_TLS_PROXY: "true" # safe only while the port is published on loopback
    ports: ["127.0.0.1:${API_HOST_PORT:-8000}:8000"]
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, --noproxy, "*", http://127.0.0.1:8000/readyz]

  ingest:
    <<: *varisource
    command: [ingest]
    scale: ${INGEST_WORKERS:-1}
    depends_on:
      migrate: {condition: service_completed_successfully}
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, --noproxy, "*", http://127.0.0.1:8001/readyz]

  trainer:
    <<: *varisource
    command: [trainer]
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, --noproxy, "*", http://127.0.0.1:8002/readyz]

  prometheus:
    <<: *running
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=5GB
    ports: ["127.0.0.1:${PROMETHEUS_HOST_PORT:-9090}:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, http://127.0.0.1:9090/-/ready]

  grafana:
    <<: *running
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run deploy/make-passwords}
      GF_USERS_ALLOW_SIGN_UP: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      READER_PASSWORD: ${READER_PASSWORD:?run deploy/make-passwords}
    ports: ["127.0.0.1:${GRAFANA_HOST_PORT:-3000}:3000"]
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      reader: {condition: service_completed_successfully}
      prometheus: {condition: service_started}
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, http://127.0.0.1:3000/api/health]

  # Simulated lines, as the streams demo-gasket, demo-mould, demo-press and demo-kinect. They never stop.
  line:
    <<: *varisource
    profiles: [demo]
    command: [demo, --url, http://api:8000]
    restart: on-failure:5 # not after a reboot, so that a forgotten demo can't fill the disk
    environment:
      VARISOURCE_TOKEN: ${VARISOURCE_ADMIN_TOKEN:?run deploy/make-passwords}
    volumes: [/tmp]
    depends_on:
      api: {condition: service_healthy}

volumes:
  blobs:
  grafana:
  kafka:
  postgres:
  prometheus:

# `make compose` makes the secrets and starts this. Ports are published on loopback only.
name: waypost

x-redis-url: &redis-url
  WAYPOST_REDIS_URL: redis://:${REDIS_PASSWORD:?run make compose}@redis:6379/0

x-waypost: &waypost
  build: {context: .., dockerfile: deploy/Dockerfile}
  depends_on: [redis]
  restart: unless-stopped
  init: true
  read_only: true
  volumes: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 20s

x-service: &service
  <<: *waypost
  secrets: [cert.pem, key.pem]
  environment:
    <<: *redis-url
    WAYPOST_HOST: 0.0.0.0
    WAYPOST_TLS_CERT: /run/secrets/cert.pem
    WAYPOST_TLS_KEY: /run/secrets/key.pem
    WAYPOST_QUERY_TOKENS: ${WAYPOST_QUERY_TOKENS:?run make compose}
    WAYPOST_ADMIN_TOKENS: ${WAYPOST_ADMIN_TOKENS:?run make compose}

services:
  training:
    <<: *service
    command: [serve, training]
    ports: ["127.0.0.1:50051:50051"]
  inference:
    <<: *service
    command: [serve, inference]
    ports: ["127.0.0.1:50052:50052"]
  planner:
    <<: *service
    command: [serve, planner]
    ports: ["127.0.0.1:50053:50053"]
  worker:
    <<: *waypost
    command: [worker]
    environment: *redis-url

  redis:
    image: redis:7.2-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?run make compose}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - 4gb
      - --maxmemory-policy
      - noeviction
    volumes: ["redis:/data"]

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    secrets: [ca.pem, query-token]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make compose}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/waypost.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/waypost.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/waypost.json:ro
      - grafana:/var/lib/grafana

secrets:
  ca.pem: {file: secrets/ca.pem}
  cert.pem: {file: secrets/cert.pem}
  key.pem: {file: secrets/key.pem}
  query-token: {file: secrets/query-token}

volumes:
  redis:
  prometheus:
  grafana:

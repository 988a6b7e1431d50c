# Roost on one host, with HTTPS, running tasks on the cluster of ./kubeconfig. See docs/deployment.md.
name: roost

x-settings: &settings
  DATABASE_URL: postgresql://roost:${POSTGRES_PASSWORD:?set it in .env}@postgres/roost
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis/0
  ROOST_SECRET_KEY: ${ROOST_SECRET_KEY:?set it in .env}
  ROOST_PUBLIC_URL: https://${ROOST_HOST:?set it in .env}
  # Only Caddy is published. Were it not believed, all users would share its address and one sign-in throttle.
  ROOST_PROXIES: ${ROOST_PROXIES:-10.0.0.0/8,172.16.0.0/12,192.168.0.0/16}
  ROOST_NAMESPACE: ${ROOST_NAMESPACE:-}
  ROOST_NODE_SELECTOR: ${ROOST_NODE_SELECTOR:-}
  ROOST_TOLERATED_TAINTS: ${ROOST_TOLERATED_TAINTS:-}
  ROOST_NODE_LOST_AFTER: ${ROOST_NODE_LOST_AFTER:-}
  ROOST_GPU_MODE: ${ROOST_GPU_MODE:-}
  ROOST_GPU_RUNTIME_CLASS: ${ROOST_GPU_RUNTIME_CLASS:-}
  ROOST_HOST_NETWORK_VCS: ${ROOST_HOST_NETWORK_VCS:-}
  ROOST_PLACEHOLDER_IMAGE: ${ROOST_PLACEHOLDER_IMAGE:-}
  ROOST_HOSTS: ${ROOST_HOSTS:-}
  ROOST_READING_SECONDS: ${ROOST_READING_SECONDS:-}
  ROOST_SNAPSHOT_MIB: ${ROOST_SNAPSHOT_MIB:-}
  ROOST_SNAPSHOT_DAYS: ${ROOST_SNAPSHOT_DAYS:-}
  ROOST_TASK_LOG_MIB: ${ROOST_TASK_LOG_MIB:-}
  ROOST_TASK_LOG_DAYS: ${ROOST_TASK_LOG_DAYS:-}
  ROOST_LOG_LEVEL: ${ROOST_LOG_LEVEL:-}
  ROOST_OIDC_ISSUER: ${ROOST_OIDC_ISSUER:-}
  ROOST_OIDC_CLIENT_ID: ${ROOST_OIDC_CLIENT_ID:-}
  ROOST_OIDC_CLIENT_SECRET: ${ROOST_OIDC_CLIENT_SECRET:-}
  ROOST_OIDC_NAME: ${ROOST_OIDC_NAME:-}
  ROOST_OIDC_SCOPES: ${ROOST_OIDC_SCOPES:-}
  ROOST_OIDC_PROMPT: ${ROOST_OIDC_PROMPT:-}
  ROOST_OIDC_USERNAME_CLAIM: ${ROOST_OIDC_USERNAME_CLAIM:-}
  ROOST_OIDC_GROUPS_CLAIM: ${ROOST_OIDC_GROUPS_CLAIM:-}
  ROOST_OIDC_OPEN: ${ROOST_OIDC_OPEN:-}
  ROOST_OIDC_TRUST_HOURS: ${ROOST_OIDC_TRUST_HOURS:-}
  ROOST_SERVICE_DOMAIN: ${ROOST_SERVICE_DOMAIN:-}
  ROOST_SMTP_URL: ${ROOST_SMTP_URL:-}
  ROOST_MAIL_FROM: ${ROOST_MAIL_FROM:-}
  ROOST_PROMETHEUS_URL: ${ROOST_PROMETHEUS_URL:-}
  ROOST_METRICS_TOKEN: ${ROOST_METRICS_TOKEN:-}
  ROOST_ALERTMANAGER_TOKEN: ${ROOST_ALERTMANAGER_TOKEN:-}

x-part: &part
  image: roost
  pull_policy: never
  environment: *settings
  volumes: [data:/data]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  restart: unless-stopped
  depends_on:
    setup: {condition: service_completed_successfully}

services:
  setup:
    <<: *part
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [setup, --kubeconfig, /run/secrets/kubeconfig]
    environment:
      <<: *settings
      ROOST_ADMIN_PASSWORD: ${ROOST_ADMIN_PASSWORD:-}
    secrets: [kubeconfig]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
  web:
    <<: *part
    command: [web, --host, 0.0.0.0]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
  cycle:
    <<: *part
    command: [worker, cycle]
  chores:
    <<: *part
    command: [worker, chores]
  beat:
    <<: *part
    command: [beat]
  executor:
    <<: *part
    command: [executor, --kubeconfig, /run/secrets/kubeconfig]
    secrets: [kubeconfig]

  proxy:
    image: caddy:2
    command: [caddy, reverse-proxy, --from, "${ROOST_HOST}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]
    restart: unless-stopped
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: roost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, roost]
      interval: 3s
      retries: 20
    restart: unless-stopped
  redis:
    image: redis:8
    user: redis
    # It holds only hints, so it saves nothing. The password stays off its command line.
    command: [sh, -c, 'echo "requirepass $$REDIS_PASSWORD" >/tmp/redis.conf && exec redis-server /tmp/redis.conf --save ""']
    environment:
      REDIS_PASSWORD: ${REDIS_PASSWORD}
    restart: unless-stopped

secrets:
  kubeconfig: {file: ./kubeconfig}

volumes:
  data:
  postgres:
  certificates:

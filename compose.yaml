# Needs CROWDLINK_HOST and POSTGRES_PASSWORD in .env: see docs/deployment.md.
name: crowdlink

x-service: &service
  restart: unless-stopped
  logging: {driver: local}  # it rotates, which the default does not

x-crowdlink: &crowdlink
  <<: *service
  build: {context: ., args: {TORCH_INDEX: "${TORCH_INDEX:-}"}}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    CROWDLINK_URL: https://${CROWDLINK_HOST:?Set it in .env, such as study.example.org}
    DATABASE_URL: postgres://crowdlink:${POSTGRES_PASSWORD:?Set it in .env, to letters and digits}@postgres/crowdlink
    REDIS_URL: redis://redis:6379/0
    FORWARDED_ALLOW_IPS: "*"  # only the proxy has a published port, and it overwrites what visitors claim
  volumes: ["data:/data", "cache:/cache"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  proxy:
    <<: *service
    image: caddy:2
    ports: ["80:80", "443:443", "443:443/udp"]
    environment:
      CROWDLINK_HOST: ${CROWDLINK_HOST}
      CROWDLINK_UPSTREAMS: web:8000
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]

  web:
    <<: *crowdlink
    command: [serve, --host, 0.0.0.0, --no-jobs, --processes, "${WEB_PROCESSES:-2}"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      timeout: 10s
      start_period: 1m

  jobs:
    <<: *crowdlink
    command: [work, --queue, default]
    deploy: {replicas: 2}

  training:
    <<: *crowdlink
    command: [work, --queue, training]
    cpu_shares: 256  # workers' requests come first

  postgres:
    <<: *service
    image: postgres:17
    command: [postgres, -c, max_connections=200]
    shm_size: 256mb
    environment:
      POSTGRES_USER: crowdlink
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the first start runs a server on the socket alone for a moment.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crowdlink]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    image: redis:7
    command: [redis-server, --save, ""]  # it only wakes job workers and pages, so nothing in it is kept

volumes:
  data:
  cache:
  database:
  certificates:

# docs/compose.md tells how to run and scale this.
name: evalserve

x-evalserve: &evalserve
  build: .
  init: true
  # The API gives open requests 20 s to end, and Docker's default would kill it after 10.
  stop_grace_period: 30s
  restart: unless-stopped

x-on-postgres: &on-postgres
  env_file:
    # Raw, so that a $ in a key stays as it is.
    - path: .env
      required: false
      format: raw
  volumes:
    - postgres-socket:/var/run/postgresql
  depends_on:
    postgres:
      condition: service_healthy

x-settings: &settings
  EVALSERVE_DATABASE_URL: postgresql://evalserve@/evalserve?host=/var/run/postgresql

x-s3-key: &s3-key
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:

services:
  # It has no network. Only the containers that mount its socket reach it, so nobody needs its random password.
  postgres:
    image: postgres:17
    restart: unless-stopped
    network_mode: none
    entrypoint: [sh, -c]
    command:
      - POSTGRES_PASSWORD=$$(head -c 24 /dev/urandom | base64) exec docker-entrypoint.sh postgres
    environment:
      POSTGRES_USER: evalserve
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evalserve]
      interval: 2s
      retries: 30

  api:
    <<: [*evalserve, *on-postgres]
    command: [evalserve, serve, --host, 0.0.0.0, --no-worker]
    ports:
      # Beyond loopback, the API refuses to start without keys.
      - host_ip: &address ${ADDRESS:-127.0.0.1}
        published: ${PORT:-8000}
        target: 8000
    environment:
      <<: *settings
      EVALSERVE_PUBLISHED_ON: *address
      # Keys come from .env alone. Any in the shell must not leave the service open.
      EVALSERVE_REQUIRE_KEYS: ${EVALSERVE_REQUIRE_KEYS:-${EVALSERVE_API_KEYS:+true}}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: [*evalserve, *on-postgres]
    command: [evalserve, worker]
    environment:
      <<: *settings
      EVALSERVE_DASK_SCHEDULER:
      EVALSERVE_API_KEYS: ""
      EVALSERVE_READ_KEYS: ""
      EVALSERVE_PROJECTS: ""

  # Dask has no authentication, so none of its ports is published.
  dask-scheduler:
    <<: *evalserve
    profiles: [dask]
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  dask-worker:
    <<: *evalserve
    profiles: [dask]
    environment:
      <<: *s3-key
      AWS_SESSION_TOKEN:
      AWS_ENDPOINT_URL:
      AWS_REGION:
    command:
      - sh
      - -c
      - exec dask worker tcp://dask-scheduler:8786 --host "$$(hostname)" --no-dashboard --dashboard-address 127.0.0.1:0
    depends_on:
      - dask-scheduler

  # Its key guards S3 alone, and not the store's other ports, so none is published.
  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [s3]
    restart: unless-stopped
    entrypoint: [sh, -c]
    command:
      - |
        (until echo s3.bucket.list | weed shell 2>/dev/null | grep -q evalserve; do
          echo s3.bucket.create -name evalserve | weed shell; sleep 1
        done) &
        exec weed server -dir=/data -ip=localhost -s3 -s3.ip.bind=0.0.0.0 -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=0
    environment: *s3-key
    volumes:
      - s3:/data

volumes:
  postgres:
  postgres-socket:
  s3:

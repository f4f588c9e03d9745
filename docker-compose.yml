# docs/compose.md tells how to run and scale this.
name: evalserve

x-evalserve: &evalserve
  build: .
  init: true
  # The API gives open requests 20 s to end, and Docker's default would kill it after 10.
  stop_grace_period: 30s
  restart: unless-stopped

x-settings: &settings
  EVALSERVE_DATABASE_URL: postgresql://evalserve:${POSTGRES_PASSWORD:-evalserve}@postgres/evalserve

x-own-settings: &own-settings
  env_file:
    - path: .env
      required: false

x-after-postgres: &after-postgres
  <<: *own-settings
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: evalserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-evalserve}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evalserve]
      interval: 2s
      retries: 30

  api:
    <<: [*evalserve, *after-postgres]
    command: [evalserve, serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *settings
      # The port is published on loopback only. Set EVALSERVE_API_KEYS before you publish it any wider.
      EVALSERVE_ALLOW_NO_KEYS: "true"
      EVALSERVE_API_KEYS:
      EVALSERVE_READ_KEYS:
      EVALSERVE_PROJECTS:
    ports:
      - 127.0.0.1:${PORT:-8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: [*evalserve, *after-postgres]
    command: [evalserve, worker]
    environment:
      <<: *settings
      EVALSERVE_DASK_SCHEDULER:

  # Dask has no authentication, so none of its ports is published.
  dask-scheduler:
    <<: *evalserve
    profiles: [dask]
    command: [dask, scheduler, --host, dask-scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]

  dask-worker:
    <<: [*evalserve, *own-settings]
    profiles: [dask]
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
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes:
      - s3:/data

volumes:
  postgres:
  s3:

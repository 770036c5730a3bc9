# POSTGRES_PASSWORD=$(openssl rand -hex 16) goes in deploy/.env, with any API keys. Then: docker compose up -d
name: postbox

services:
  postbox:
    build: ..
    restart: unless-stopped
    environment:
      DATABASE_URL: postgresql://app:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/postbox
      YOUTUBE_API_KEY: ${YOUTUBE_API_KEY:-}
      GEMINI_API_KEY: ${GEMINI_API_KEY:-}
      POSTBOX_HTTP__PUBLIC_URL: ${PUBLIC_URL:-}
    ports:
      - 127.0.0.1:8080:8080 # a proxy with TLS goes in front; see nginx.conf
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 40s # longer than worker.grace
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_DB: postbox
      POSTGRES_USER: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    shm_size: 256m
    volumes:
      - data:/var/lib/postgresql
    healthcheck:
      # Over TCP: during its first start the server answers on its socket before it is ready.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=app, --dbname=postbox]
      interval: 2s
      retries: 30

volumes:
  data:

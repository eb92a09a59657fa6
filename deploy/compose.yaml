# Make the three secrets first, as docs/deploying.md shows.
name: waypost

services:
  waypost:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    ports: ["127.0.0.1:8700:8700"]
    environment:
      DATABASE_URL_FILE: /run/secrets/database-url
      WAYPOST_SECRET_KEY_FILE: /run/secrets/secret-key
    # A provider's key that is added here is the ref file:NAME.
    secrets: [database-url, secret-key]
    volumes: [waypost:/var/lib/waypost]
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: waypost
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password
    secrets: [postgres-password]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=waypost]
      interval: 5s
      retries: 12
    restart: unless-stopped

secrets:
  database-url:
    file: secrets/database-url
  postgres-password:
    file: secrets/postgres-password
  secret-key:
    file: secrets/secret-key

volumes:
  postgres:
  waypost:

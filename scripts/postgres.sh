# shellcheck shell=bash
# A throwaway Postgres for the scripts beside this one. It listens on a unix socket only, and ends with the script.

# Sets POSTGRES_BIN to the folder of the newest installed Postgres, or fails if there is none.
find_postgres() {
    local initdb
    initdb=$(command -v initdb ||
        printf '%s\n' /usr/lib/postgresql/*/bin/initdb /usr/pgsql-*/bin/initdb /opt/homebrew/opt/postgresql*/bin/initdb |
        grep -vF '*' | sort -V | tail -n 1) || return 1
    POSTGRES_BIN=$(dirname "$(readlink -f "$initdb")")
}

# Postgres refuses to run as root.
unprivileged() {
    if [[ $(id -u) == 0 ]]; then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

# Sets POSTGRES_DIR and POSTGRES_URL. The time zone is far from UTC, so that a query that leans on it fails a test.
start_postgres() {
    find_postgres || { echo "Postgres 15 or later is not installed." >&2 && return 1; }
    POSTGRES_DIR=$(unprivileged mktemp -d /tmp/waypost-postgres.XXXXXX)
    trap stop_postgres EXIT
    unprivileged "$POSTGRES_BIN/initdb" --username waypost --auth trust --encoding UTF8 --locale C --no-sync \
        -D "$POSTGRES_DIR/data" >/dev/null
    unprivileged "$POSTGRES_BIN/pg_ctl" start --silent -D "$POSTGRES_DIR/data" --log "$POSTGRES_DIR/log" \
        -o "-k $POSTGRES_DIR -p 5432 -c listen_addresses= -c fsync=off -c max_connections=500 -c timezone=Pacific/Chatham"
    export POSTGRES_URL="postgres://waypost@localhost:5432/postgres?host=$POSTGRES_DIR"
}

stop_postgres() {
    unprivileged "$POSTGRES_BIN/pg_ctl" stop --silent --mode immediate -D "$POSTGRES_DIR/data" || true
    rm -rf "$POSTGRES_DIR"
}

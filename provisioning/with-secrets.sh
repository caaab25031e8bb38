#!/bin/sh
# Runs a command with the secrets of docker-compose.yml, which it makes the first time.
set -eu

secrets="$KPILOOP_SHARED/secrets"
for name in influxdb-token influxdb-password grafana-password; do
    if [ ! -s "$secrets/$name" ]; then
        (umask 077 && mkdir -p "$secrets" && od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$secrets/$name")
    fi
done

INFLUXDB_TOKEN=$(cat "$secrets/influxdb-token")
GRAFANA_ADMIN_PASSWORD=$(cat "$secrets/grafana-password")
export INFLUXDB_TOKEN GRAFANA_ADMIN_PASSWORD
exec "$@"

# A sample config, for the simulated cells that `kpiloop simulate --config` writes.
# The folders beside it are what `kpiloop provision` makes of it. docker-compose.yml sets the variables.

influxdb:
  url: ${INFLUXDB_URL:-http://localhost:8086}
  token: ${INFLUXDB_TOKEN} # on InfluxDB 1, username and password
  database: kpis

grafana:
  url: ${GRAFANA_URL:-http://localhost:3000}
  public_url: ${GRAFANA_PUBLIC_URL:-http://localhost:3000} # where browsers reach Grafana
  backend_url: ${KPILOOP_URL:-http://localhost:8765} # where Grafana reaches kpiloop

server:
  host: ${KPILOOP_HOST:-127.0.0.1}
  port: ${KPILOOP_PORT:-8765}

data_dir: ${KPILOOP_DATA:-kpiloop-data}

cluster: ${KPILOOP_CLUSTER:-} # a Dask scheduler's address; if empty, this process scores all

monitors:
  - name: simulated-lte
    measurement: simulated_lte
    step: 1h
    entity: cell
    group: site
    variables:
      dl_traffic: { unit: GB }
      connected_users: { unit: users, bad: down }
      dl_throughput: { unit: Mbit/s, bad: down }
      rrc_success_rate: { formula: 100 * rrc_successes / rrc_attempts, unit: "%", bad: down, alert_below: 90 }
      drop_rate: { formula: 100 * erab_drops / erab_releases, unit: "%", bad: up }
      handover_success_rate: { formula: 100 * handover_successes / handover_attempts, unit: "%", bad: down }

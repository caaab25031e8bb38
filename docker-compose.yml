# InfluxDB, Grafana and kpiloop on simulated cells.
#
#   docker compose up --build --wait
#   docker compose exec grafana cat /shared/secrets/grafana-password
#
# Then open http://localhost:3000/d/kpiloop-simulated-lte and log in as admin with that password.
#
# To score on Dask workers:
#
#   KPILOOP_CLUSTER=tcp://scheduler:8786 docker compose --profile cluster up --build --wait
name: kpiloop

x-kpiloop: &kpiloop
  build: .
  entrypoint: [sh, /etc/kpiloop/with-secrets.sh, kpiloop]
  init: true
  environment:
    KPILOOP_CONFIG: /etc/kpiloop/kpiloop.yaml
    KPILOOP_DATA: /var/lib/kpiloop
    KPILOOP_SHARED: /shared
    KPILOOP_HOST: 0.0.0.0 # in the container; the port below is on loopback
    KPILOOP_URL: http://kpiloop:8765
    KPILOOP_CLUSTER: ${KPILOOP_CLUSTER:-}
    INFLUXDB_URL: http://influxdb:8086
    GRAFANA_URL: http://grafana:3000
  volumes:
    - ./provisioning:/etc/kpiloop:ro
    - shared:/shared
    - kpiloop:/var/lib/kpiloop
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A scheduler runs any code that it is sent. So these get no volume and no port, and Grafana cannot reach them.
x-dask: &dask
  build: .
  profiles: [cluster]
  entrypoint: [dask]
  init: true
  networks: [cluster]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  # Its entry point makes the secrets.
  secrets:
    <<: *kpiloop
    command: [--version]

  influxdb:
    image: influxdb:2.7.12
    depends_on:
      secrets: { condition: service_completed_successfully }
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD_FILE: /shared/secrets/influxdb-password
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE: /shared/secrets/influxdb-token
      DOCKER_INFLUXDB_INIT_ORG: kpiloop
      DOCKER_INFLUXDB_INIT_BUCKET: kpis
      INFLUXD_REPORTING_DISABLED: "true"
    networks: [default, cluster]
    ports: ["127.0.0.1:8086:8086"]
    volumes:
      - shared:/shared:ro
      - influxdb:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
    healthcheck: &healthcheck
      test: [CMD, curl, -fsS, "http://127.0.0.1:8086/health"]
      interval: 5s
      timeout: 5s
      start_period: 2m
    restart: unless-stopped

  # Creates a read-only InfluxDB token for Grafana, and stages the plugin and Grafana's files.
  setup:
    <<: *kpiloop
    command: [provision, --out, /shared/grafana, --grafana-provisioning, /shared/grafana/provisioning]
    depends_on:
      influxdb: { condition: service_healthy }

  grafana:
    image: grafana/grafana:12.4.0
    user: "1000:0" # as kpiloop and InfluxDB run, so that it can read the secrets
    depends_on:
      setup: { condition: service_completed_successfully }
    entrypoint: [sh, -c, "set -a && . /shared/grafana/grafana.env && exec /run.sh"]
    environment:
      GF_PATHS_PLUGINS: /shared/grafana/plugins
      GF_PATHS_PROVISIONING: /shared/grafana/provisioning
      GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS: kpiloop-review-app,kpiloop-review-panel,kpiloop-regions-datasource
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_ADMIN_PASSWORD__FILE: /shared/secrets/grafana-password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - shared:/shared:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *healthcheck
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

  account:
    <<: *kpiloop
    command: [provision, --service-account]
    depends_on:
      grafana: { condition: service_healthy }

  # Apart from the simulator, so that kpiloop starts only when all of the history is there.
  history:
    <<: *kpiloop
    command: [simulate, --config, /etc/kpiloop/kpiloop.yaml]
    depends_on:
      influxdb: { condition: service_healthy }

  simulator:
    <<: *kpiloop
    command: [simulate, --config, /etc/kpiloop/kpiloop.yaml, --follow]
    depends_on:
      history: { condition: service_completed_successfully }
    restart: unless-stopped

  kpiloop:
    <<: *kpiloop
    command: [serve]
    depends_on:
      account: { condition: service_completed_successfully }
      history: { condition: service_completed_successfully }
    networks: [default, cluster]
    ports: ["127.0.0.1:8765:8765"]
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]
    stop_grace_period: 1m
    restart: unless-stopped

  scheduler:
    <<: *dask
    command: [scheduler, --host, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *dask
    command:
      [worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, 2GB, --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    deploy: { replicas: 2 }

networks:
  cluster: { internal: true }

volumes:
  shared:
  kpiloop:
  influxdb:
  influxdb-config:
  grafana:

FROM node:22.17.0-bookworm-slim AS ui
WORKDIR /src/grafana_panel
COPY grafana_panel/package.json grafana_panel/package-lock.json grafana_panel/.npmrc ./
RUN npm ci --no-audit --no-fund
COPY grafana_panel ./
RUN npm run build

FROM python:3.12.11-slim-bookworm AS package
WORKDIR /src
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY plugin_backend plugin_backend
COPY --from=ui /src/plugin_backend/kpiloop/ui plugin_backend/kpiloop/ui
RUN python -m venv /opt/kpiloop && /opt/kpiloop/bin/pip install --no-cache-dir '.[postgres,cluster]'

FROM python:3.12.11-slim-bookworm
COPY --from=package /opt/kpiloop /opt/kpiloop
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 1000 --home-dir /var/lib/kpiloop --no-create-home kpiloop \
    && install -d -o kpiloop -g kpiloop -m 700 /var/lib/kpiloop \
    && install -d -o kpiloop -g kpiloop /shared
ENV PATH=/opt/kpiloop/bin:$PATH NUMBA_CACHE_DIR=/var/lib/kpiloop/compiled PYTHONUNBUFFERED=1
USER 1000
WORKDIR /var/lib/kpiloop
EXPOSE 8765
ENTRYPOINT ["kpiloop"]
CMD ["serve"]

PYTHON ?= python3
BIN := .venv/bin
UI := plugin_backend/kpiloop/ui/page/index.html
UI_SOURCES := $(shell find grafana_panel -name node_modules -prune -o -type f -print)
MODULES := grafana_panel/node_modules/.package-lock.json

.PHONY: demo test lint ui bench wheel

demo: .venv/installed $(UI)
	$(BIN)/kpiloop demo $(ARGS)

test: .venv/installed-dev $(UI)
	cd grafana_panel && npm test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev $(MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd grafana_panel && npm run lint && npm run typecheck

ui: $(UI)

bench: .venv/installed-bench $(UI)
	$(BIN)/python -m benchmarks $(ARGS)

wheel: .venv/installed
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kpiloop needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev,bench]'
	touch $@ .venv/installed .venv/installed-dev

$(MODULES): grafana_panel/package-lock.json
	@command -v npm >/dev/null || { echo "The review page is built with Node 20 or later, and npm is not on PATH."; exit 1; }
	cd grafana_panel && npm ci --no-audit --no-fund

$(UI): $(MODULES) $(UI_SOURCES)
	cd grafana_panel && npm run build

PYTHON ?= python3
ACTIONLINT ?= actionlint
BIN := .venv/bin

.PHONY: run test simulate storm bench lint lint-workflows dist test-dist

run: .venv/.run
	exec $(BIN)/boss-sched daemon

test: .venv/.test
	$(BIN)/pytest

simulate: .venv/.test
	$(BIN)/python -m tests.core.simulation 1000 20000

storm: .venv/.test
	$(BIN)/python -m tests.e2e.storm 1000

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-workflows:
	$(ACTIONLINT)

dist: .venv/.dist
	$(BIN)/python packaging/bundle.py

test-dist: dist .venv/.test
	BOSS_SCHED_EXECUTABLE="$(CURDIR)/build/boss-sched" $(BIN)/pytest tests/e2e

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# One stamp for each extra in pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

PYTHON ?= python3
ACTIONLINT ?= actionlint
BIN := .venv/bin

.PHONY: run test lint lint-workflows dist test-dist

run: .venv/.run
	exec $(BIN)/boss-sched daemon

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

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

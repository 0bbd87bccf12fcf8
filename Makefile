PYTHON ?= python3
ACTIONLINT ?= actionlint
BIN := .venv/bin
BENCH_BIN := build/bench/venv/bin

.PHONY: run test simulate storm bench lint lint-workflows dist test-dist

run: .venv/.run
	exec $(BIN)/boss-sched daemon

test: .venv/.test
	$(BIN)/pytest

simulate: .venv/.test
	$(BIN)/python -m tests.core.simulation 1000 20000

storm: .venv/.test
	$(BIN)/python -m tests.e2e.storm 1000

# A wheel with its bytecode, as users have it. BENCH=--help tells how to run less.
bench: build/bench/venv/.bench build/bench/yacron
	$(BENCH_BIN)/python -m pip install --quiet --compile --force-reinstall --no-deps . >&2
	$(BENCH_BIN)/python -m benchmarks $(BENCH)

build/bench/venv/.bench: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(BENCH_BIN)/python -m pip install --quiet --compile '.[bench]' >&2
	touch $@

# It pins old libraries, so it lives apart. Without it the report says "absent".
build/bench/yacron:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet 'yacron==0.19.*' >&2 || rm -r $@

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

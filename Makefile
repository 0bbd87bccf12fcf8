# macOS has GNU make 3.81, so nothing newer is used here.

is_at_least = $(shell $1 -c 'import sys; sys.exit(sys.version_info < (3, $2))' 2>/dev/null && echo yes)
is_new = $(call is_at_least,$1,11)

# Apple's python3 is too old, and a newer one is often there under its full name.
NAMES := python3 $(addprefix python3.,20 19 18 17 16 15 14 13 12 11)
PYTHON ?= $(firstword $(foreach name,$(NAMES),$(if $(call is_new,$(name)),$(name))) python3)
NEW_PYTHON = $(if $(call is_new,$(PYTHON)),$(PYTHON),$(error $(TOO_OLD)))
TOO_OLD = boss-sched needs Python 3.11 or later, and '$(PYTHON)' is older or missing. \
    Install one (on a Mac: brew install python), or name one with PYTHON=/path/to/python

ACTIONLINT ?= actionlint
VENV ?= .venv
BIN := $(VENV)/bin
BENCH_BIN := build/bench/venv/bin

# Many tests mostly wait, so it takes more workers than cores to keep the cores busy.
# Each worker has to collect all the tests, so a large machine gets no more than 12.
WORKERS ?= $(shell $(BIN)/python -c 'import os; print(min(2 * os.cpu_count() + 1, 12))')
PARALLEL = --numprocesses $(WORKERS) --dist worksteal

.PHONY: run test simulate storm bench lint lint-workflows dist test-dist
.PHONY: test-lowest test-mac-layout test-service cross-compile generate

run: $(VENV)/.run
	exec $(BIN)/boss-sched daemon

test: $(VENV)/.test
	$(BIN)/pytest $(PARALLEL)

test-lowest:
	mkdir -p build
	$(NEW_PYTHON) .ci/lowest.py > build/lowest.txt
	PIP_CONSTRAINT=build/lowest.txt $(MAKE) test VENV=build/lowest

# The importers, the storm, and each file that names a shell, a program's path or nice.
# The tests of the service manager would change the real service.
MAC_TESTS = tests/importers tests/e2e/test_storm.py \
    $(shell grep -rlE '/bin/|"(sh|bash|zsh|env|nice)[" ]' \
    --include='test_*.py' --exclude-dir=importers --exclude-dir=service_manager tests)

# This one needs Linux and root.
test-mac-layout: $(VENV)/.test
	.ci/mac-layout $(BIN)/pytest -q $(PARALLEL) $(sort $(MAC_TESTS))

# This one installs, loads and removes your real service, so it can't run in parallel.
test-service: $(VENV)/.test
	$(BIN)/pytest tests/service_manager

simulate: $(VENV)/.test
	$(BIN)/python -m tests.scheduler.simulation 1000 20000

storm: $(VENV)/.test
	$(BIN)/python -m tests.e2e.storm 1000

# A wheel with its bytecode, as users have it. BENCH=--help tells how to run less.
bench: build/bench/venv/.bench build/bench/yacron build/bench/punctual
	$(BENCH_BIN)/python -m pip install --quiet --compile --force-reinstall --no-deps . >&2
	$(BENCH_BIN)/python -m benchmarks $(BENCH)

build/bench/venv/.bench: pyproject.toml
	$(NEW_PYTHON) -m venv --clear $(@D)
	$(BENCH_BIN)/python -m pip install --quiet --compile '.[bench]' >&2
	touch $@

# It pins old libraries, so it lives apart. Without it the report says "absent".
build/bench/yacron:
	$(NEW_PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet 'yacron==0.19.*' >&2 || rm -r $@

# It needs Python 3.12, which PUNCTUAL_PYTHON can name. It too may be "absent".
PUNCTUAL_PYTHON ?= $(firstword $(foreach name,$(NAMES),$(if $(call is_at_least,$(name),12),$(name))) false)
build/bench/punctual:
	$(PUNCTUAL_PYTHON) -m venv $@ \
	    && $@/bin/python -m pip install --quiet 'punctual-scheduler==0.1.*' >&2 || rm -rf $@

lint: $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/python tests/check_optional_keys.py
	$(BIN)/lint-imports

lint-workflows:
	$(ACTIONLINT)

# The man page and the schemas of job files. Commit them: a test fails if they are old.
generate: $(VENV)/.test
	$(BIN)/python packaging/generate.py .

dist: $(VENV)/.dist
	$(BIN)/python packaging/bundle.py

cross-compile: $(VENV)/.cross
	mkdir -p build
	for cpu in aarch64 x86_64; do \
	    $(BIN)/python -m ziglang cc -target $$cpu-macos.11.0 -std=gnu11 -O2 \
	        -Wall -Wextra -Werror -DPAYLOAD_FILE='"LICENSE"' -DTREE_NAME='"none"' \
	        -o build/launcher-$$cpu-macos packaging/launcher.c || exit; \
	done

test-dist: dist $(VENV)/.test
	BOSS_SCHED_EXECUTABLE="$(CURDIR)/build/boss-sched" $(BIN)/pytest $(PARALLEL) tests/e2e

# A venv whose Python is too old or gone is made afresh. Only a venv is ever cleared.
ifeq ($(call is_new,$(BIN)/python),)
.PHONY: $(VENV)/pyvenv.cfg
endif
$(VENV)/pyvenv.cfg:
	$(NEW_PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/.run: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# One stamp for each extra in pyproject.toml.
$(VENV)/.%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

# `make` builds t4tool.pyz. It needs Python 3.10 or later, a C compiler and, the first time, PyPI.
PYTHON ?= python3
BIN := .venv/bin

C_FILES := $(sort $(shell find csrc -name '*.[ch]'))
CORE := t4tool/_core.abi3.so
CORE_SOURCES := $(C_FILES) csrc/ffi_build.py
SOURCES := $(sort $(shell find t4tool -type f ! -name '*.so' ! -path '*/__pycache__/*' ! -path '*/.*'))
# Named after the list of sources, so that removing one counts as a change.
SOURCE_LIST := build/sources-$(firstword $(shell echo $(SOURCES) $(CORE_SOURCES) | cksum))

.PHONY: dev pythons demo test lint format check-install check-clients fuzz-repair bench stress netfs slurm clean

t4tool.pyz: build.py requirements/bundle.txt $(SOURCES) $(CORE_SOURCES) $(SOURCE_LIST) .venv/has-build
	$(BIN)/python build.py

$(SOURCE_LIST):
	@mkdir -p build && rm -f build/sources-* && touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Building needs Python 3.10 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# One pip at a time, also under `make -j`.
.venv/has-dev: requirements/bundle.txt .venv/has-build
.venv/has-build .venv/has-dev: .venv/has-%: requirements/%.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement requirements/$*.txt
	@touch $@

$(CORE): $(CORE_SOURCES) .venv/has-build
	$(BIN)/python csrc/ffi_build.py

# All that `.venv/bin/python -m t4tool` and the tests need.
dev: .venv/has-dev $(CORE)

# The newest Pythons, from conda-forge, for the tests of the one file. Needs micromamba.
pythons: $(foreach version,3.14 3.14t 3.15,build/pythons/$(version)/bin/python)
build/pythons/%/bin/python:
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/pythons/$*" --channel conda-forge 'python=$(*:t=)=*_cp$(subst .,,$*)'

demo: t4tool.pyz .venv/has-dev
	rm -rf build/demo
	$(BIN)/python -m tests.synthetic build/demo
	./t4tool.pyz pack build/demo
	./t4tool.pyz verify build/demo
	./t4tool.pyz delete --min-age 0 build/demo
	./t4tool.pyz info build/demo

test: t4tool.pyz dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/has-dev
	$(BIN)/ruff format .
	@$(CLANG_FORMAT) -i

# Slow: installs the project in three ways, and builds the file again from a fresh copy.
check-install: t4tool.pyz .venv/has-dev
	$(BIN)/python -m pytest tests/distribution/check_install.py

# Slow, and large: runs PyTorch, nuscenes-devkit, mmengine and fsspec on packed frames.
CLIENTS ?= build/clients
check-clients: t4tool.pyz dev
	test -d $(CLIENTS) || $(BIN)/python -m venv $(CLIENTS)
	$(CLIENTS)/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements/clients.txt
	CLIENTS=$(CLIENTS) $(BIN)/python -m pytest tests/view/check_clients.py

bench: t4tool.pyz dev
	$(BIN)/python -m tests.bench $(SUITES)

fuzz: fuzz-repair
fuzz-repair: dev
	$(BIN)/python -m tests.recovery.fuzz --seconds $(FUZZ_SECONDS)

stress: t4tool.pyz dev
	$(BIN)/python -m tests.stress --trials 300

# Needs root. `make netfs OPTIONS=--help` tells how to choose among the trials.
netfs: t4tool.pyz dev
	$(BIN)/python -m tests.netfs $(OPTIONS)

slurm: t4tool.pyz dev
	$(BIN)/python -m tests.slurm

clean:
	rm -rf build dist t4tool.pyz $(CORE) *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find csrc t4tool tests -name __pycache__ -prune -exec rm -rf {} +

include csrc/checks.mk

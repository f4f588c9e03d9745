PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test quick-test lint bench reference openapi constraints

run: .venv/.service
	$(BIN)/evalserve serve --port $(PORT)

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

quick-test: ARGS += -m "not (slow or browser or dask or s3)"
quick-test: test

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All run, also after one has missed its target.
bench: .venv/.bench
	status=0; for name in speed validation_speed task_speed search_speed storage; do \
		$(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

reference: .venv/.dev
	$(BIN)/python docs/reference.py

# Records today's routes and fields as the ones that must be kept.
openapi: .venv/.dev
	$(BIN)/python -m tests.openapi.snapshot

# A package may have a pin for each Python: its last release for 3.11 has no wheels for the newest. ARGS=--upgrade moves them.
constraints: | $(BIN)/python
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml client/pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make constraints" --quiet \
		--output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("evalserve needs Python 3.11 or newer: make PYTHON=python3.13 ...")'
	$(PYTHON) -m venv .venv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing evalserve into .venv; the first time takes a minute or two."
	$(INSTALL) --editable '.[boosting]'
	$(BIN)/python -c 'import evalserve_service.service; from evalserve_service.statistics.compiling import compile_all; compile_all()'
	@touch $@

.venv/.dev: .venv/.service client/pyproject.toml
	$(INSTALL) --editable '.[dask,dev,root]' --editable client
	@touch $@

.venv/.bench: .venv/.dev
	$(INSTALL) --editable '.[bench]'
	@touch $@

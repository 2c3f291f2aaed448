# Each target makes the environment that it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint benchmarks

demo: $(VENV)/.with-web
	$(BIN)/lextally demo

test: $(VENV)/.with-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make benchmarks DATA=path/to/data SECTIONS="counting auto"
DATA ?= ../shared/data
benchmarks: $(VENV)/.with-benchmarks
	$(BIN)/python -m benchmarks $(DATA) $(SECTIONS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

# Each target sets up what it needs in $(VENV). `make help` lists them.
PYTHON ?= python3
VENV ?= .venv
SHARED ?= ../shared
BIN := $(VENV)/bin
DEMO_ENV := $(VENV)/.demo
AGENT_ENV := $(VENV)/.agent
TRAIN_ENV := $(VENV)/.train

.PHONY: help demo test lint evaluate soak

help: ## List the targets
	@grep -h '^[a-z-]*:.*## ' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 18

demo: $(DEMO_ENV) ## Learn a service from a recording, see it stay quiet, and catch it misbehaving
	$(BIN)/tercet demo

test: $(TRAIN_ENV) ## Run the tests
	$(BIN)/pytest

lint: $(TRAIN_ENV) ## Run ruff on all code and mypy on the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

evaluate: $(AGENT_ENV) ## Measure detection and false alarms on the lab's recordings (after `make lab`) and public data
	$(BIN)/python -m lab.evaluate $(LAB) --shared $(SHARED)

soak: $(AGENT_ENV) ## Feed the daemon 100 M calls with constant process churn, and measure its budget
	$(BIN)/python benchmarks/daemon.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(DEMO_ENV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(AGENT_ENV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(TRAIN_ENV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,train]"
	touch $@ $(AGENT_ENV)

include make/*.mk

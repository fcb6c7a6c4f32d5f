PYTHON ?= python3
VENV ?= .venv
DEMO := src/bonecast/data/demo
CLIPS ?= $(DEMO)
BIN := $(VENV)/bin

.PHONY: demo test lint peer

# Track the bundled synthetic clip into demo.csv.
demo: $(VENV)/.installed
	$(BIN)/bonecast track $(DEMO) -o demo.csv

# Run the tests that need no PyTorch.
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Time Bonecast against MediaPipe Pose: make peer CLIPS="FOLDER..."
peer: $(VENV)/.installed
	$(BIN)/python benchmarks/peer.py $(CLIPS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ $(VENV)/.installed

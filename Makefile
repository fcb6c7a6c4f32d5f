PYTHON ?= python3
VENV ?= .venv
DEMO := src/bonecast/data/demo
BIN := $(VENV)/bin

.PHONY: demo track test lint docs plan wheel peer

# Watch the bundled synthetic clip being tracked, in the browser, until Ctrl-C.
demo: $(VENV)/.installed
	$(BIN)/bonecast demo $(OPTIONS)

# Track it into demo.csv instead.
track: $(VENV)/.installed
	$(BIN)/bonecast track $(DEMO) -o demo.csv

# Run the tests that need no PyTorch.
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Build the manual into build/site/index.html. A broken link fails it.
docs: $(VENV)/.installed-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/site

# Record which kernels are called, and with what types, after a change to either.
plan: $(VENV)/.installed
	$(BIN)/bonecast warm-up --plan src/bonecast/jit/plan.jsonl

# Build a wheel in dist/ that holds compiled kernels.
wheel: $(VENV)/.installed-dev
	$(BIN)/python -m build

# Time Bonecast against MediaPipe Pose: make peer DATA=FOLDER
peer: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/speed.py $(DATA) $(OPTIONS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-docs: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[docs]"
	touch $@ $(VENV)/.installed

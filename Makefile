# Each target sets up what it needs in .venv.
PYTHON ?= python3
# The torch that tagseg is developed with. To use a build of your own, install it in .venv and pass TORCH=torch.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/tagseg demo

test: lint
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile "$(TORCH)" -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --no-compile "$(TORCH)" -e ".[dev,ray]"
	touch $@ .venv/.installed

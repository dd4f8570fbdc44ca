# Each target sets up what it needs in .venv.
PYTHON ?= $(if $(filter Windows_NT,$(OS)),python,python3)
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# The torch that CI tests with, where it has wheels. To use a build of your own, install it in .venv and pass TORCH=torch.
TORCH ?= torch==2.13.0; sys_platform == 'linux' and python_version < '3.15'
# Only the modules in use get compiled, and each of them once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/tagseg demo

# A test process for each core. Their idle threads must sleep, not spin.
test: lint
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --no-compile "$(TORCH)" -e .
	touch $@

# uv installs these several times as fast as pip, but reads none of pip's settings.
.venv/.installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --no-compile uv
	$(BIN)/uv pip install --python .venv $(addprefix --find-links=,$(PIP_FIND_LINKS)) "$(TORCH)" -e ".[dev,ray]"
	touch $@ .venv/.installed

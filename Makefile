PYTHON ?= python3
WORKERS ?= 4
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test test-unit test-image faults sequences bench soak lint format manifests constraints

demo: $(VENV)/.sandbox
	@$(BIN)/python -m demo

test: $(VENV)/.dev
	@$(BIN)/python -m compileall -q operator
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder

test-unit: $(VENV)/.dev
	$(BIN)/pytest -n auto tests/unit

test-image: $(VENV)/.dev
	$(BIN)/pytest -s tests/image

faults: $(VENV)/.dev
	FAULTS=$${FAULTS:-200} $(BIN)/pytest -n $(WORKERS) -raP --show-capture=stdout tests/cluster/test_faults.py

sequences: $(VENV)/.dev
	SEQUENCES=$${SEQUENCES:-1000} $(BIN)/pytest --show-capture=no tests/unit/test_sequences.py

bench: $(VENV)/.sandbox
	$(BIN)/python -m benchmarks.fleet
	$(BIN)/python -m benchmarks.shapes
	$(BIN)/python -m benchmarks.plans
	$(BIN)/python -m benchmarks.commands

soak: $(VENV)/.sandbox
	$(BIN)/python -m benchmarks.fleet.soak

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

manifests: $(VENV)/.sandbox
	$(BIN)/python -m deploy.render

constraints: $(BIN)/pip
	$(BIN)/pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
	{ echo '# The versions that the tests and the image use. Regenerate with: make constraints'; \
	  $(BIN)/pip freeze --exclude-editable; } > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed. Name one with: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.sandbox $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Python packages into $(VENV), which takes about half a minute"
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$*]'
	@touch $@

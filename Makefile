PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test

demo: $(VENV)/.plain
	$(BIN)/python examples/demo.py

test: $(VENV)/.installed tests/tools/node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest -n auto -ra

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Without npm, the tests of the JavaScript runners are skipped. Only Bun needs its install script.
tests/tools/node_modules/.installed: tests/tools/package.json
	if command -v npm > /dev/null; then \
	  (cd tests/tools && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error \
	    && node node_modules/bun/install.js) && touch $@; \
	fi

$(VENV)/.plain: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: test lint generate

test: lint ## Run the linters and every test
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(INSTALLED) ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(INSTALLED) ## Rewrite the files that are generated from the code
	$(BIN)/python -m scripts.generate

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: pass PYTHON=python3.11")'
	@echo "Installing into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[test]'
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: test unit lint generate bench demo

test: lint ## Run the linters and every test
	$(BIN)/pytest -n 3 --dist worksteal

unit: $(INSTALLED) ## Run the tests that need no server, in seconds
	$(BIN)/pytest tests/unit

lint: $(INSTALLED) ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED) ## Show a controller at work on a local control plane
	@$(BIN)/python -m scripts.demo

bench: $(INSTALLED) ## Measure the daemon: [PEER=path] [PARENTS=n] [STEPS=a,b|all] [SOAK_SECONDS=n] [JSON=path]
	@$(BIN)/python -m compileall -q metacontroller
	@$(BIN)/python -m benchmarks $(if $(PEER),--peer="$(PEER)") $(if $(PARENTS),--parents=$(PARENTS)) \
		$(if $(STEPS),--steps="$(STEPS)") $(if $(SOAK_SECONDS),--soak-seconds=$(SOAK_SECONDS)) $(if $(JSON),--json="$(JSON)")

generate: $(INSTALLED) ## Rewrite the files that are generated from the code
	$(BIN)/python -m scripts.generate

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: pass PYTHON=python3.11")'
	@echo "Installing into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[test]'
	@touch $@

PYTHON ?= python3
VENV := .venv
CONSTRAINTS := constraints.txt
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
NEWEST_PYTHON := 3.15
IMAGE_PYTHON := $(shell sed -n 's/^ARG BASE=python:\([0-9.]*\).*/\1/p' Dockerfile)
WORKERS := 3
# Paths or options for pytest. Empty means tests/unit and tests/cluster.
TESTS :=
# The fault points of `make sweep`: all, a seed for a sample, or one as a failure names it.
sweep: SWEEP := all
# The engine and the base image of `make image-test`.
ENGINE := docker
BASE :=
# The version of the library that draws the manual's pictures.
MERMAID := 11.12.2

ifdef KUBERNETES
export METACONTROLLER_KUBERNETES_VERSION := $(KUBERNETES)
endif

.PHONY: test pytest bytecode unit coverage sweep test-oldest test-newest image-test alert-test lint generate bench bench-compare differential demo docs dist image
.DELETE_ON_ERROR:

test: lint pytest ## Run the linters and every test: [KUBERNETES=1.25] [TESTS=paths] [WORKERS=n]

pytest: bytecode
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(TESTS)

unit: $(INSTALLED) ## Run the tests that need no server, in seconds
	$(BIN)/pytest tests/unit

coverage: bytecode ## List the lines that no test runs, in the tests' own processes or in any daemon or command: [TESTS=paths]
	$(BIN)/coverage erase
	-PYTHONPATH="$(CURDIR)/tests/rig/coverage_site" $(BIN)/coverage run -m pytest -n $(WORKERS) --dist worksteal $(TESTS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

sweep: bytecode ## Try every fault point of every story, and several rounds of chaos: [SWEEP=seed|point]
	SWEEP="$(SWEEP)" $(BIN)/pytest $(or $(TESTS),tests/cluster/sweeps tests/unit/sharding tests/unit/controller/test_replicas.py)

test-oldest: .venv-oldest/constraints.txt ## Run the tests with each dependency at its lower bound
	$(MAKE) pytest VENV=.venv-oldest CONSTRAINTS=$<

test-newest: $(INSTALLED) ## Run the tests on the newest Python and the newest dependencies: [NEWEST_PYTHON=3.14]
	python=$$($(BIN)/python -m scripts.fetch_python $(NEWEST_PYTHON)) \
		&& $(MAKE) pytest VENV=.venv-newest-$(NEWEST_PYTHON) PYTHON="$$python" CONSTRAINTS=/dev/null

image-test: $(INSTALLED) ## Build the image and run the daemon from it: [ENGINE=docker|podman|buildah] [BASE=image]
	ENGINE="$(ENGINE)" BASE="$(BASE)" $(BIN)/pytest tests/image

alert-test: $(INSTALLED) ## Test the chart's alerts with the promtool in PATH
	$(BIN)/pytest tests/alerts

lint: $(INSTALLED) ## Run ruff, strict mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

differential: $(INSTALLED) ## Check many random changes of children on a real API server: [PAIRS=n] [FIRST_SEED=n]
	PAIRS=$(or $(PAIRS),300) $(BIN)/pytest tests/cluster/apply/differential

demo: $(INSTALLED) ## Show a controller at work on a local control plane
	@$(BIN)/python -m scripts.demo

bench: $(INSTALLED) ## Measure the daemon on the image's Python: [PEER=path] [PARENTS=n] [STEPS=a,b|all] [RUNS=n] [SOAK_SECONDS=n] [JSON=path]
	@python=$$($(BIN)/python -m scripts.fetch_python $(IMAGE_PYTHON)) \
		&& $(MAKE) -s bytecode VENV=.venv-$(IMAGE_PYTHON) PYTHON="$$python" >&2
	@.venv-$(IMAGE_PYTHON)/bin/python -m benchmarks $(if $(PEER),--peer="$(PEER)") $(if $(PEER_TITLE),--peer-title="$(PEER_TITLE)") \
		$(if $(PARENTS),--parents=$(PARENTS)) \
		$(if $(STEPS),--steps="$(STEPS)") $(if $(RUNS),--runs=$(RUNS)) \
		$(if $(SOAK_SECONDS),--soak-seconds=$(SOAK_SECONDS)) $(if $(JSON),--json="$(JSON)")

bench-compare: $(INSTALLED) ## Measure this checkout beside an earlier commit, in alternating pairs: BASE=commit [STEPS=a,b] [RUNS=n]
	@commit=$$(git rev-parse --quiet --verify "$(or $(BASE),$(error pass a commit to compare with, such as BASE=main))^{commit}") \
		|| { echo "BASE=$(BASE) is not a commit in this clone" >&2; exit 2; }; base=build/bench/$$commit \
		&& python=$$($(BIN)/python -m scripts.fetch_python $(IMAGE_PYTHON)) \
		&& { test -e $$base/installed || { mkdir -p $$base && git archive $$commit | tar -x -C $$base \
			&& "$$python" -m venv $$base/.venv && $$base/.venv/bin/pip install --quiet --disable-pip-version-check \
				--constraint $$base/constraints.txt "./$$base[dev]" && touch $$base/installed; }; } \
		&& $(MAKE) -s bench PEER=$$base/.venv/bin/metacontroller PEER_TITLE=$$(git rev-parse --short $$commit) STEPS=$(or $(STEPS),converge) RUNS=$(or $(RUNS),5)

docs: .venv-docs/installed ## Build the manual's site in build/docs/site, and fail on a broken link
	.venv-docs/bin/python -m scripts.manual build/docs
	cp .venv-docs/package/dist/mermaid.min.js build/docs/pages
	.venv-docs/bin/zensical build --strict --clean --config-file build/docs/mkdocs.yml
	@echo "To read it: python3 -m http.server --bind 127.0.0.1 --directory build/docs/site"

dist: $(INSTALLED) ## Build the wheel and the chart in dist
	rm -rf dist
	$(BIN)/hatchling build --target wheel
	helm=$$($(BIN)/python -m scripts.find_program helm) && "$$helm" package deploy/helm/metacontroller --destination dist

image: ## Build the image for amd64 and arm64, and push it: IMAGE=registry/name:tag
	docker buildx build --platform linux/amd64,linux/arm64 --tag "$(or $(IMAGE),$(error pass IMAGE=registry/name:tag))" --push .

generate: $(INSTALLED) ## Rewrite the files that are generated from the code
	$(BIN)/python -m scripts.generate

# Tests start the daemon hundreds of times, and under PYTHONDONTWRITEBYTECODE each start would compile it anew.
bytecode: $(INSTALLED)
	@$(BIN)/python -m compileall -q -x scaffold/templates metacontroller

.venv-oldest/constraints.txt: pyproject.toml scripts/lower_bounds.py
	@mkdir -p $(@D)
	$(PYTHON) -m scripts.lower_bounds > $@

.venv-docs/installed: docs/site/requirements.txt $(INSTALLED)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	node=$$($(BIN)/python -m scripts.find_program node) \
		&& PATH="$$(dirname "$$node"):$$PATH" npm pack --silent --pack-destination $(@D) mermaid@$(MERMAID)
	tar -xzf $(@D)/mermaid-$(MERMAID).tgz -C $(@D) package/dist/mermaid.min.js
	@touch $@

$(INSTALLED): pyproject.toml $(CONSTRAINTS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: pass PYTHON=python3.11")'
	@echo "Installing into $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check --constraint $(CONSTRAINTS) --editable '.[test]'
	@touch $@

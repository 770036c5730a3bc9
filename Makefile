PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
BIOME_VERSION := 2.6.12
BIOME_HOME := .venv/biome-$(BIOME_VERSION)
BIOME := $(BIOME_HOME)/node_modules/.bin/biome
DJANGO6_VERSION := 6.0.11
DJANGO6 := .venv/django6

.PHONY: django6 run demo test bench lint format reference wheel-check constraints

run: .venv/run.stamp ## Start the service
	@scripts/need postgresql fonts
	@exec $(BIN)/postbox serve

demo: .venv/run.stamp ## Start it with made-up data and no network
	@scripts/need postgresql fonts
	@exec $(BIN)/postbox demo

test: .venv/dev.stamp ## Run the tests; pass more to pytest with ARGS="..."
	@DATABASE_URL= scripts/need postgresql fonts
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --quiet $(ARGS)

django6: $(DJANGO6)/stamp ## Install Django 6 and a Python for it, for its tests; needs micromamba

bench: .venv/dev.stamp ## Time every interface beside the peers; needs Node.js 22, Redis and an idle machine
	@DATABASE_URL= scripts/need postgresql
	for name in workloads steps order peers engine dispatch service; do $(BIN)/python -m benchmarks.$$name || exit; done

lint: .venv/dev.stamp $(BIOME) ## Check style, types and the direction of imports; needs npm
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

format: .venv/dev.stamp $(BIOME) ## Format the Python, JavaScript and CSS
	$(BIN)/ruff format
	$(BIOME) check --write

reference: .venv/dev.stamp ## Write config.toml and the reference pages from the code
	$(BIN)/python -m scripts.reference

wheel-check: .venv/dev.stamp ## Install from a wheel and from git, and run each from another folder
	scripts/check-install

constraints: .venv/dev.stamp ## Pin the versions that are installed now
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@PYTHON=$(PYTHON) scripts/need python
	$(PYTHON) -m venv .venv

$(BIOME): | $(BIN)/pip
	npm install --silent --prefix $(BIOME_HOME) --no-package-lock --ignore-scripts \
		@biomejs/biome@$(BIOME_VERSION)

$(DJANGO6)/stamp: pyproject.toml constraints.txt | .venv/dev.stamp
	test -x $(DJANGO6)/bin/python || \
		micromamba create --quiet --yes --prefix $(abspath $(DJANGO6)) --channel conda-forge python=3.13
	grep -v '^Django==' constraints.txt > $(DJANGO6)/constraints.txt
	$(DJANGO6)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--root-user-action ignore --constraint $(DJANGO6)/constraints.txt --editable . \
		'django==$(DJANGO6_VERSION)' 'psycopg[binary,pool]' pytest-django
	@touch $@

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/run.stamp

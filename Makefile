PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
HEAVY := tests/servers tests/consumers

.PHONY: run test test-all check

# Everything on SQLite, with the demo project.
run: .venv/installed
	$(BIN)/python manage.py demo --port $(PORT)

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -rs $(HEAVY:%=--ignore=%) $(TESTS)

# Also the tests that start PostgreSQL and Redis, or that need heavy libraries.
test-all: .venv/installed-all
	$(MAKE) test HEAVY=

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=platform $(BIN)/lint-imports

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Crowdlink needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements-dev.txt
	touch $@

.venv/installed-all: .venv/installed-dev requirements-all.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt -r requirements-all.txt
	touch $@

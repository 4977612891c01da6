PYTHON ?= python3
BIN := .venv/bin
# hnswlib is compiled here; without this it would run only on this kind of CPU.
PIP := HNSWLIB_NO_NATIVE=1 $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
EXAMPLES := .tools/examples
BENCH := .tools/bench
RELEASE_2 := .tools/release-2
GENERATOR := .tools/generator
FLOORS := .tools/floors
CURRENT_NATS := .tools/current-nats/nats-server
BUS_TESTS := tests/system/test_cluster.py tests/system/test_compose.py tests/system/test_own_bus.py \
	tests/services/ledger tests/services/gateway/access/test_bus.py tests/system/test_small_disk.py

.PHONY: install install-dev demo test test-current-nats test-floors lint bench

install: .venv/installed
	@scripts/get-nats-server $(BIN)
	@$(BIN)/python scripts/get-model.py

demo: install
	$(BIN)/deedlog demo

install-dev: install .venv/installed-dev $(EXAMPLES)/installed $(GENERATOR)/installed

test: install-dev
	@$(BIN)/python -c 'from benchmarks.postgres import MISSING, programs; \
		programs() or print(MISSING, "Its tests are skipped.", sep=". ")'
	DEEDLOG_EXAMPLES_PYTHON=$(CURDIR)/$(EXAMPLES)/bin/python \
	DEEDLOG_GENERATOR_PYTHON=$(CURDIR)/$(GENERATOR)/bin/python \
		$(BIN)/pytest -q -n 3 --dist loadgroup $(ARGS)

test-current-nats: install .venv/installed-dev $(CURRENT_NATS)
	DEEDLOG_NATS_SERVER=$(CURDIR)/$(CURRENT_NATS) $(BIN)/pytest -q -n 3 --dist loadgroup $(BUS_TESTS)

# The oldest version of each dependency that pyproject.toml allows must work too.
test-floors: install .venv/installed-dev $(FLOORS)/installed
	DEEDLOG_FLOORS_PYTHON=$(CURDIR)/$(FLOORS)/bin/python $(BIN)/pytest -q tests/system/test_floors.py

$(FLOORS)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	$(PYTHON) scripts/floors.py > $(FLOORS)/constraints.txt
	HNSWLIB_NO_NATIVE=1 $(FLOORS)/bin/pip install --quiet --disable-pip-version-check \
		-c $(FLOORS)/constraints.txt -e '.[all]'
	@touch $@

$(CURRENT_NATS):
	scripts/get-current-nats-server $(@D)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install .venv/installed-dev $(BENCH)/installed $(RELEASE_2)
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	@scripts/check-toolchain $(PYTHON)
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt sdk/deedlog/__init__.py | $(BIN)/pip
	$(PIP) -e .
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) -e '.[dev]'
	@touch $@

# The agent frameworks pin their own dependencies, so they get an environment of their own.
$(EXAMPLES)/installed: examples/requirements.txt
	$(PYTHON) -m venv $(EXAMPLES)
	$(EXAMPLES)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

# So does the generator of HTTP clients.
$(GENERATOR)/installed:
	$(PYTHON) -m venv $(GENERATOR)
	$(GENERATOR)/bin/pip install --quiet --disable-pip-version-check openapi-python-client==0.29.1
	@touch $@

# The benchmarks' baseline is release 2, from this repository's history.
$(RELEASE_2):
	mkdir -p $(@D)
	git archive --prefix=$(@F)/ 9dca28b | tar -x -C $(@D)

# The benchmarks' peers get one too. Every version is pinned, and two ask for different ones.
$(BENCH)/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/pip install --quiet --disable-pip-version-check --no-deps -r $<
	@touch $@

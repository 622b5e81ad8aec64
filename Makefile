PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
# The tools' modules are compiled when they are first used, and once: the tests start many processes.
unexport PYTHONDONTWRITEBYTECODE
# One more than there are cores, since some tests wait for a server.
TEST_PROCESSES ?= $(shell expr $$(nproc 2> /dev/null || sysctl -n hw.ncpu) + 1)

.PHONY: demo test lint bench pins

demo: .venv/.installed
	$(BIN)/harvester demo

test: lint .venv-fakesnow/.installed .venv-dbt/.installed
	$(BIN)/pytest --numprocesses $(TEST_PROCESSES) --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pass options as in: make bench BENCH="--only small help"
bench: .venv/.installed-dev .venv-peers/.installed
	$(BIN)/python -m benchmarks $(BENCH)

# Takes the newest versions that pyproject.toml allows. Run `make test` before committing them.
pins:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	{ echo '# The tested versions, written by `make pins`.'; $(BIN)/pip freeze --exclude-editable; } > constraints.txt

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

# These tools pin their own sqlglot or Snowflake client, so each has an environment to itself.
vpath %-requirements.txt tests/support benchmarks
.venv-%/.installed: %-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

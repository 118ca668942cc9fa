# Every target does its own set-up. Python 3.11 or 3.12 is all that must be there.
PYTHON ?= $(shell for p in python3 python3.12 python3.11; do \
	$$p -c 'import sys; assert sys.version_info[:2] in ((3, 11), (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := $(CURDIR)/.venv/bin
RUN := PATH="$(BIN):$$PATH"
WITH_JAVA := $(RUN) scripts/with-java

.PHONY: demo test test-spark test-slow test-oldest lint docs bench wheel cluster

demo: .venv/.local  ## the example retailer: ingest, five jobs, report
	@$(RUN) endcap demo

test: .venv/.dev  ## models and jobs, on the embedded engine
	$(RUN) pytest

test-spark: .venv/.dev  ## the same tests on Apache Spark; ONLY=word picks some
	ENDCAP_TEST_ENGINE=jvm $(WITH_JAVA) pytest -k "$(ONLY)"

test-slow: .venv/.dev  ## both engines side by side, servers, clusters and installs; ONLY=word picks some
	$(WITH_JAVA) pytest -m slow -k "$(ONLY)"

test-oldest: .venv/.dev  ## the tests on the oldest pyspark that the package allows
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target .venv/oldest pyspark==4.0.1 py4j==0.10.9.9
	PYTHONPATH="$(CURDIR)/.venv/oldest" SPARK_HOME="$(CURDIR)/.venv/oldest/pyspark" $(RUN) pytest

lint: .venv/.dev  ## ruff, mypy and the import contract
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev  ## the reference pages, from the contracts and the settings
	$(BIN)/python scripts/reference.py

bench: .venv/.dev  ## each job beside its peers; ARGS are those of `python -m benchmarks --help`
	$(WITH_JAVA) python -m benchmarks $(ARGS)

wheel: .venv/.dev  ## the wheel and the source archive, in dist/
	$(BIN)/python -m build

cluster: .venv/.local  ## a standalone Spark master with two workers, until Ctrl-C
	$(WITH_JAVA) scripts/cluster

.venv/.local: EXTRAS = local
.venv/.dev: EXTRAS = local,dev
.venv/.local .venv/.dev: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Install Python 3.11 or 3.12, or name it: make PYTHON=..."; exit 1; }
	@echo "Installing Endcap and its libraries into .venv"
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@ .venv/.local

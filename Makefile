# Every target does its own set-up: Python packages go into .venv/, and programs that PATH lacks into .tools/.

PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(PIP) install --quiet --constraint constraints.txt

.PHONY: help demo dist test test-long test-gcloud test-install test-dist test-cloud sweep bench conformance conformance-rules conformance-rehearsal upstream docs lint format proto constraints

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s %s\n", $$1, $$2 }' Makefile

demo: .venv/installed ## Apply an example fleet to the emulator with real Terraform.
	@dev/fetch_tools.sh demo
	@PATH="$$PWD/.tools/terraform/bin:$$PWD/.tools/tofu/bin:$$PATH" $(BIN)/gcefleet demo

test: .venv/installed-dev ## Run the tests. ARGS goes to pytest.
	@dev/fetch_tools.sh test
	$(BIN)/pytest --numprocesses 2 $(ARGS)

test-long: .venv/installed-dev ## Run the slow tests that `make test` leaves out. ARGS goes to pytest.
	@dev/fetch_tools.sh test
	$(BIN)/pytest --numprocesses 2 -m long $(ARGS)

test-gcloud: .venv/installed-dev ## Run every gcloud scenario, of which `make test` runs a few. Needs gcloud on PATH.
	@command -v gcloud >/dev/null || { echo "gcloud is not on PATH." >&2; exit 1; }
	$(BIN)/pytest --numprocesses 2 -m '' tests/emulator/clients/test_gcloud*.py $(ARGS)

test-install: .venv/installed-dev ## Install with pip, pipx and uv, and try each. Needs Python 3.11, 3.12 and 3.13.
	@dev/fetch_tools.sh test
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && nice dev/install_every_way.sh "$$folder" && \
		GCEFLEET_TEST_INSTALLS="$$folder" nice $(BIN)/pytest -m packages tests/e2e/adoption $(ARGS)

test-dist: .venv/installed-dev ## Build the archive twice, and try it from mirrors and a registry on loopback. Needs gpg.
	@dev/fetch_tools.sh test
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && nice dev/dist/build_twice.sh "$$folder" && \
		GCEFLEET_TEST_BUILDS="$$folder" nice $(BIN)/pytest -m archive tests/e2e/archive $(ARGS)

option = $(if $(filter-out undefined,$(origin $(1))),'--$(2)=$(subst ','\'',$(value $(1)))')
# A PROJECT or YES that happens to be in the environment must not spend money.
typed = $(if $(filter command,$(origin $(1))),$(call option,$(1),$(2)))

# GPG_KEY too counts only when it is typed. The python images of Docker set it to a key of their own.
dist: .venv/installed ## Build what registries and mirrors take, in dist/. GPG_KEY=ID signs it. ARGS=--help says more.
	@$(BIN)/python -m dev.dist $(call typed,GPG_KEY,key) $(ARGS)

test-cloud: .venv/installed-dev ## Record scenarios on PROJECT=ID, which costs money, and verify the emulator. It asks first.
	@$(if $(call typed,PROJECT,project),dev/fetch_tools.sh demo)
	@exec $(BIN)/python -m dev.cloud $(call typed,PROJECT,project) $(call typed,YES,yes) $(call option,ZONE,zone) \
		$(call option,ENDPOINT,endpoint) $(call option,ONLY,only) $(call option,CLEAN,clean) $(call option,OUT,out)

sweep: .venv/installed-dev ## Fail every call in every way, apply again, and count what is lost. ARGS=--help says more.
	@dev/fetch_tools.sh test
	$(BIN)/python -m dev.sweep $(ARGS)

bench: .venv/installed-dev ## Measure against the speed targets. ARGS names single benchmarks; ARGS=--help says more.
	@dev/fetch_tools.sh bench
	@$(BIN)/python -m dev.bench $(ARGS)

conformance: .venv/installed-dev ## Apply, plan and destroy the configurations in CASES=DIR. ARGS=--help says more.
	@test -n "$(CASES)" || { echo "Usage: make conformance CASES=DIR" >&2; exit 2; }
	@dev/fetch_tools.sh test
	$(BIN)/python -m dev.conformance "$(CASES)" $(ARGS)

conformance-rules: .venv/installed-dev ## Show that no rule refuses a configuration in CASES=DIR that is meant to succeed.
	@test -n "$(CASES)" || { echo "Usage: make conformance-rules CASES=DIR" >&2; exit 2; }
	@dev/fetch_tools.sh test
	$(BIN)/python -m dev.conformance.rules "$(CASES)"

conformance-rehearsal: .venv/installed-dev ## Rehearse the configurations in CASES=DIR that have further Google types.
	@test -n "$(CASES)" || { echo "Usage: make conformance-rehearsal CASES=DIR" >&2; exit 2; }
	@dev/fetch_tools.sh test
	$(BIN)/python -m dev.conformance.rehearsal "$(CASES)" $(ARGS)

upstream: .venv/installed-dev ## List what the newest official providers have and we lack. ARGS=--help says more.
	@$(BIN)/python -m dev.upstream $(ARGS)

docs: .venv/installed ## Regenerate the pages of the manual that come from the source.
	$(BIN)/python -m dev.reference
	$(BIN)/python dev/generate_rules.py
	$(BIN)/python dev/generate_coverage.py

.PHONY: schema
schema: .venv/installed ## Rewrite the snapshot that the tests hold the schema against.
	$(BIN)/gcefleet schema dump > .venv/snapshot.json && mv .venv/snapshot.json tests/commands/schema/snapshot.json

lint: .venv/installed-dev ## Check style, types and the import rules.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev ## Mend what ruff can.
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: .venv/installed ## Regenerate the plugin's messages from protocol.proto.
	$(INSTALL) --editable '.[proto]'
	$(BIN)/python dev/generate_proto.py

constraints: $(BIN)/python ## Pin the newest versions in constraints.txt. Run it on the oldest supported Python.
	$(BIN)/python -m venv --clear .tools/pins
	.tools/pins/bin/pip install --quiet --editable '.[dev,proto]'
	{ echo '# The versions that make installs. Written by `make constraints`.'; \
		.tools/pins/bin/pip freeze --exclude-editable; } > constraints.txt

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "gcefleet needs Python 3.11 or later on PATH." >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch .venv/installed $@

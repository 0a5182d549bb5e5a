# Every target does its own set-up; it needs only Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lowest lint compare bench simulate pins

demo: $(VENV)/ready
	@echo "== A fixed key: ticket 8842 goes from open to pending by UpdateItem (a recording made by us)"
	@$(BIN)/sortview replay examples/support-desk/events.jsonl -d examples/support-desk/definitions.toml --trace --batch-size 6
	@echo
	@echo "== A moving key: the same change as Delete+Put, its INSERT arriving first (a recording made by us)"
	@$(BIN)/sortview replay examples/key-move/events.jsonl -d examples/key-move/definitions.toml --trace --batch-size 4

test: lint
	$(BIN)/pytest -n auto

# The product's own dependencies go down afterwards, since MiniStack's pin would hold botocore up.
test-lowest:
	$(MAKE) .venv-lowest/ready VENV=.venv-lowest
	.venv-lowest/bin/uv pip install -q --compile-bytecode --python .venv-lowest/bin/python --upgrade \
	  --resolution lowest-direct -r pyproject.toml
	.venv-lowest/bin/pytest -n auto

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

compare: $(VENV)/ready
	$(BIN)/sortview compare $(ARGS)

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks $(ARGS)

simulate: $(VENV)/ready
	$(BIN)/python -m tests.simulation $(ARGS)

pins: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra local --group dev pyproject.toml -o requirements-dev.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check uv==0.14.0

$(VENV)/ready: pyproject.toml requirements-dev.txt | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -r requirements-dev.txt -e .
	@touch $@

-include deploy.mk

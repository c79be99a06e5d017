PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
STUBS := clients/python
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos protos/waypost_v1/*.proto \
	--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1)

.PHONY: demo test lint stubs bench setup redis

demo: setup ## Train on the bundled floor plan through the real services, query, draw and stop
	$(BIN)/waypost demo

test: setup lint ## Every check that CI runs
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint protos
	@fresh=$$(mktemp -d); trap 'rm -r "$$fresh"' EXIT; $(call PROTOC,$$fresh) && \
	diff -r -x __pycache__ -x __init__.py -x py.typed $$fresh/waypost_v1 $(STUBS)/waypost_v1 || \
	{ echo "The gRPC stubs are stale: run 'make stubs'."; exit 1; }

stubs: $(INSTALLED) ## Regenerate the gRPC stubs from protos/
	$(call PROTOC,$(STUBS))

setup: $(INSTALLED) redis

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

redis:
	@deploy/install-package.sh redis-server redis

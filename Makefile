PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
STUBS := clients/python
PROTOC = python -m grpc_tools.protoc -Iprotos protos/waypost_v1/*.proto \
	--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1)
IN_VENV := PATH="$(BIN):$$PATH"

.PHONY: demo test lint stubs bench compose redis

demo: $(INSTALLED) redis ## Train on the bundled floor plan through the services, query and draw
	$(IN_VENV) waypost demo

test: lint redis ## Every check that CI runs
	scripts/install-prometheus .venv/bin
	$(IN_VENV) pytest

lint: $(INSTALLED)
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports --no-cache
	$(IN_VENV) buf lint protos
	@fresh=$$(mktemp -d); trap 'rm -r "$$fresh"' EXIT; $(IN_VENV) $(call PROTOC,$$fresh) && \
	diff -r -x __pycache__ -x __init__.py -x py.typed $$fresh/waypost_v1 $(STUBS)/waypost_v1 || \
	{ echo "The gRPC stubs are stale: run 'make stubs'."; exit 1; }

stubs: $(INSTALLED) ## Regenerate the gRPC stubs from protos/
	$(IN_VENV) $(call PROTOC,$(STUBS))

bench: $(INSTALLED) .venv-mlserver/installed redis ## Waypost beside its peers, one thread each
	$(IN_VENV) pip install --quiet --editable '.[peers]'
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.solvers
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.serving.throughput
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.decisions.options_speed

# MLServer's pins conflict with ours. Its own packages come first, and it finds the rest in .venv.
.venv-mlserver/installed: | $(INSTALLED)
	$(PYTHON) -m venv --upgrade-deps $(@D)
	$(@D)/bin/pip install --quiet mlserver==1.7.1
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/python*/site-packages)')" \
		> $$(echo $(@D)/lib/python*/site-packages)/zz-waypost.pth
	touch $@

compose: deploy/secrets ## Build the image, and run it with Redis, Prometheus and Grafana
	docker compose --env-file deploy/secrets/env --file deploy/compose.yaml up --build

deploy/secrets: | $(INSTALLED)
	$(IN_VENV) waypost secrets $@

redis:
	scripts/install-redis

$(INSTALLED): pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(IN_VENV) pip install --quiet torch==2.13.0
	$(IN_VENV) pip install --quiet --editable '.[dev]'
	touch $@

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
STUBS := clients/python
# The Open Inference Protocol's stubs would clash with tritonclient's, so the client has none.
OIP_STUBS := services/waypost/inference
PROTOC = $(BIN)/python -m grpc_tools.protoc -Iprotos protos/waypost_v1/*.proto \
	--python_out=$(1) --pyi_out=$(1) --grpc_python_out=$(1) && \
	$(BIN)/python -m grpc_tools.protoc -Iprotos/open_inference open_inference.proto \
	--python_out=$(2) --pyi_out=$(2)
IN_VENV := PATH="$(BIN):$$PATH"
PIP := $(BIN)/pip install --quiet
REQUIREMENTS := $(PYTHON) scripts/requirements

.PHONY: demo test lint stubs bench compose redis check-image check-manifests

demo: .venv/installed-for-maps redis ## Train on the bundled floor plan through the services, query and draw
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
	@fresh=$$(mktemp -d); trap 'rm -r "$$fresh"' EXIT; $(call PROTOC,$$fresh,$$fresh) && \
	diff -r -x __pycache__ -x __init__.py -x py.typed $$fresh/waypost_v1 $(STUBS)/waypost_v1 && \
	diff $$fresh/open_inference_pb2.py $(OIP_STUBS) && diff $$fresh/open_inference_pb2.pyi $(OIP_STUBS) || \
	{ echo "The gRPC stubs are stale: run 'make stubs'."; exit 1; }

stubs: $(INSTALLED) ## Regenerate the gRPC stubs from protos/
	$(call PROTOC,$(STUBS),$(OIP_STUBS))

bench: $(INSTALLED) .venv-mlserver/installed redis ## Waypost beside its peers, one thread each
	$(PIP) --editable '.[peers]'
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.solvers
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.serving.throughput
	$(IN_VENV) OMP_NUM_THREADS=1 python -m benchmarks.serving.open_inference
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

deploy/secrets: | .venv/bin/pip
	$(PIP) --no-warn-conflicts $$($(REQUIREMENTS) --only click trustme)
	PYTHONPATH=services $(BIN)/python -m waypost secrets $@

check-image: redis ## Build the image with buildah, and run a job through it
	scripts/check-image $(BUILD_OPTIONS)

check-manifests: deploy/secrets ## Apply deploy/kubernetes to a private API server
	scripts/check-manifests deploy/secrets

redis:
	scripts/install-redis

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# All that maps need. Python compiles the few modules that it imports, so pip need not compile all.
.venv/installed-for-maps: pyproject.toml | .venv/bin/pip
	$(PIP) --no-compile --no-warn-conflicts $$($(REQUIREMENTS) --without minigrid torch trustme)
	$(PIP) --no-deps --editable .
	touch $@

$(INSTALLED): pyproject.toml | .venv/bin/pip
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[dev]'
	touch $@

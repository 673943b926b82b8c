PYTHON ?= python3
BIN := .venv/bin
FLOORS_BIN := .tools/floors/bin
# Each `name>=version` of pyproject.toml, as `name==version`.
FLOORS = $(shell grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/')
# One worker more than there are cores, as the tests of real servers mostly wait.
TESTS ?= -n $(shell $(PYTHON) -c 'import os; print(min(os.cpu_count() + 1, 8))')
TORCH = $(shell grep -oE 'torch==[0-9.]+' pyproject.toml)
CPU_WHEELS := https://download.pytorch.org/whl/cpu
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-floors test-image lint kernels generate tools

demo: .venv/.installed
	@exec $(BIN)/oddmeter demo

test:
	@$(MAKE) --no-print-directory --jobs=3 lint kernels tools
	$(BIN)/pytest -rs $(TESTS)

# The tests, on the oldest version of each library that pyproject.toml allows. It needs the oldest Python too.
test-floors: tools
	$(PYTHON) -m venv --clear $(dir $(FLOORS_BIN))
	$(call cpu-torch,$(FLOORS_BIN)/pip)
	$(FLOORS_BIN)/pip install $(FLOORS) --editable '.[dev]'
	$(FLOORS_BIN)/pytest -rs $(TESTS)

# Builds the image, and runs it in a network of its own. It needs root, buildah and runc: see docs/kubernetes.md.
test-image: .venv/.installed-dev tools
	buildah build --tag localhost/oddmeter $(BUILD_FLAGS) .
	unshare --net sh -c 'ip link set lo up && $(BIN)/pytest tests/image/check_image.py'

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Fills numba's cache while a core is idle. Otherwise each of pytest's workers would compile the same kernels.
kernels: .venv/.installed-dev
	$(BIN)/python -m tests.support.kernels

# Rewrites the committed files that are made from code. Tests fail while one is stale.
generate: .venv/.installed
	$(BIN)/python -m oddmeter.config.generate
	$(BIN)/python -m oddmeter_dashboards.generate

tools:
	@scripts/install-tools prometheus prometheus-alertmanager prometheus-node-exporter victoria-metrics \
		vmalert chromium helm kubectl kube-apiserver etcd

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("oddmeter needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Only tests and benchmarks use torch. On Linux, PyPI's brings gigabytes of CUDA, so take the CPU build first.
# A pip that has been pointed at a mirror is left to that mirror.
define cpu-torch
@if [ "$$(uname)" = Linux ] && ! $(1) config list | grep -qE 'index-url|find-links'; then \
	$(1) install --no-deps --timeout 10 --retries 1 --index-url $(CPU_WHEELS) $(TORCH) \
	|| echo "The CPU build of torch is out of reach; taking the larger one from PyPI."; \
fi
endef

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(call cpu-torch,$(BIN)/pip)
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

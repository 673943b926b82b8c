PYTHON ?= python3
TORCH ?= torch==2.13.0
CPU_WHEELS := https://download.pytorch.org/whl/cpu

BIN := .venv/bin
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test lint generate tools

demo: .venv/.installed
	@exec $(BIN)/oddmeter demo

test: lint tools
	$(BIN)/pytest -n auto -rs

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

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

# On Linux, PyPI's torch brings gigabytes of CUDA that oddmeter never uses, so take the CPU build first.
# A pip that has been pointed at a mirror is left to that mirror.
.venv/.installed: pyproject.toml | $(BIN)/pip
	@if [ "$$(uname)" = Linux ] && ! $(BIN)/pip config list | grep -qE 'index-url|find-links'; then \
		$(BIN)/pip install --no-deps --timeout 10 --retries 1 --index-url $(CPU_WHEELS) '$(TORCH)' \
		|| echo "The CPU build of torch is out of reach; taking the larger one from PyPI."; \
	fi
	$(BIN)/pip install '$(TORCH)' --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

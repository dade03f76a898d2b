PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	rm -rf demo
	$(BIN)/evobj train --env simulated --config demo --out demo/run
	$(BIN)/evobj simulate rooms --count 1 --seed 1 --out demo/scans
	$(BIN)/evobj segment demo/scans --model demo/run --out demo/results
	@echo "Look at" demo/results/*.png

test: .venv/installed
	$(BIN)/pytest -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

PYTHON ?= python3
BIN := .venv/bin
DEMO := --db .runner/demo/jobs.db

.PHONY: demo test lint bench

demo: .venv/has-core
	rm -rf .runner/demo
	$(BIN)/python -c "import os, glob; print(*sorted(glob.glob(os.path.dirname(os.__file__) + '/[!st]*/*.py'))[:500], sep='\n')" \
		| $(BIN)/runner map ingest --batch stdlib $(DEMO)
	$(BIN)/runner workers --entry handlers/ingest.py --size 4 --until-done $(DEMO)
	$(BIN)/runner results --batch stdlib $(DEMO) | head -n 3
	$(BIN)/runner status $(DEMO)

test: .venv/has-test
	$(BIN)/pytest --numprocesses 3 -rs

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	touch $@

# Every target sets up what it needs in .venv, given Python 3.11 or later and a C++ compiler.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find cpp python -type f -not -name '*.pyc' -not -name '*.so')
CXX_FILES := $(filter %.cpp %.hpp,$(SOURCES))

.PHONY: figures test test-slow lint format bench bench-accuracy bench-force-fields bench-scaling bench-smoke check-wheel sanitize api-docs clean

figures: $(VENV)/.package
	$(BIN)/krrfast reproduce --out figures

test: $(VENV)/.package $(VENV)/.extra-test
	$(BIN)/pytest -p no:benchmark -n 2 --dist loadfile --no-loadscope-reorder

test-slow: $(VENV)/.package $(VENV)/.extra-test
	$(BIN)/pytest -m slow

lint: $(VENV)/.package $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: $(VENV)/.extra-lint
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_FILES)

# These two variables hold OpenBLAS, and so the peers, to an older processor's code.
bench: $(VENV)/.package $(VENV)/.extra-test $(VENV)/.extra-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest bench $(ARGS)

bench-accuracy: $(VENV)/.package $(VENV)/.extra-test $(VENV)/.extra-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python bench/accuracy.py $(ARGS)
	$(BIN)/python bench/suggestions.py

bench-force-fields: $(VENV)/.package $(VENV)/.extra-test $(VENV)/.extra-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python bench/force_fields.py $(ARGS)

bench-scaling: $(VENV)/.package $(VENV)/.extra-test
	$(BIN)/python bench/scaling.py $(ARGS)

bench-smoke: $(VENV)/.package $(VENV)/.extra-test
	$(BIN)/pytest bench --smoke
	$(BIN)/python bench/accuracy.py --smoke
	$(BIN)/python bench/force_fields.py --smoke
	$(BIN)/python bench/scaling.py --smoke

check-wheel:
	$(PYTHON) tools/check_wheel.py $(ARGS)

sanitize:
	PYTHON=$(PYTHON) tools/sanitize.sh $(ARGS)

api-docs: $(VENV)/.package
	$(BIN)/python tools/api_reference.py

clean:
	rm -rf $(VENV) build dist wheelhouse figures bench-results

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip

$(VENV)/.package: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet .
	touch $@

# An extra's requirements alone, so that the package is not compiled again for each.
$(VENV)/.extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python tools/requirements.py $* > $@.txt
	$(BIN)/python -m pip install --quiet --requirement $@.txt
	touch $@

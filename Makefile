PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# The tests' networks are tiny, so two processes of one thread each are the fastest.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1
PYTEST := pytest --numprocesses 2 --dist worksteal

.PHONY: demo test quick lowest lint

demo: .venv/installed
	$(BIN)/prn demo

test: .venv/installed .venv/jax
	$(ONE_THREAD) $(BIN)/$(PYTEST)

quick: .venv/installed
	$(ONE_THREAD) $(BIN)/$(PYTEST) -m 'not slow'

# The quick tests, with each dependency at its lower bound in setup.cfg.
lowest: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -r setup.cfg
	$(BIN)/uv pip install --quiet --python $(LOWEST) -e '.[demo]' hypothesis pytest pytest-xdist scikit-learn
	$(ONE_THREAD) $(LOWEST)/bin/$(PYTEST) -m 'not slow'

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/installed: requirements.txt setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	touch $@

# For one test. It stands apart, since TensorFlow would import it.
.venv/jax: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $@ jax==0.10.2 jaxlib==0.10.2
	touch $@

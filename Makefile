# The environment has the Python of .python-version, from a conda-family tool if there is one. Without one,
# or with `make CONDA=`, it is a venv of that Python or else of python3.
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(PYTHON_VERSION) -c '' 2>/dev/null && echo python$(PYTHON_VERSION) || echo python3)
ENVIRONMENT := .env-$(if $(CONDA),conda,pip)
BIN := $(ENVIRONMENT)/bin

# conda-forge builds detectron2 for Python 3.13 at most, so that engine has an environment of its own.
DETECTRON2 ?= $(if $(shell command -v nvidia-smi),detectron2,detectron2=*=cpu*)
DETECTRON2_ENVIRONMENT := .env-detectron2
CONDA_CREATE = "$(CONDA)" create --yes --quiet --override-channels --channel conda-forge

.PHONY: install install-detectron2 demo serve test test-detectron2 lint benchmarks

install: $(ENVIRONMENT)/installed
	@echo 'For the layoutsynth and prefect commands: export PATH="$(CURDIR)/$(BIN):$$PATH"'

install-detectron2: $(DETECTRON2_ENVIRONMENT)/installed
	@echo 'For the detectron2 engine: export PATH="$(CURDIR)/$(DETECTRON2_ENVIRONMENT)/bin:$$PATH"'

demo: $(ENVIRONMENT)/installed
	$(BIN)/layoutsynth run --out runs/demo

serve: $(ENVIRONMENT)/installed
	$(BIN)/layoutsynth serve

test: $(ENVIRONMENT)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-detectron2: $(DETECTRON2_ENVIRONMENT)/installed
	$(DETECTRON2_ENVIRONMENT)/bin/python -m pip install --quiet pytest hypothesis
	$(DETECTRON2_ENVIRONMENT)/bin/python -c "import detectron2"
	$(DETECTRON2_ENVIRONMENT)/bin/pytest tests/detect tests/golden/test_outputs.py

benchmarks: $(ENVIRONMENT)/installed-dev
	$(BIN)/python benchmarks/all.py "$(DATASETS)" $(PARTS)

lint: $(ENVIRONMENT)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

$(BIN)/pip:
ifeq ($(CONDA),)
	"$(PYTHON)" -m venv $(ENVIRONMENT)
else
	$(CONDA_CREATE) --prefix "$(CURDIR)/$(ENVIRONMENT)" python=$(PYTHON_VERSION) pip
endif

$(ENVIRONMENT)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	touch "$@"

$(ENVIRONMENT)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch "$@" $(ENVIRONMENT)/installed

$(DETECTRON2_ENVIRONMENT)/bin/pip:
	$(if $(CONDA),,$(error detectron2 requires micromamba, mamba or conda))
	$(CONDA_CREATE) --prefix "$(CURDIR)/$(DETECTRON2_ENVIRONMENT)" python=3.13 "$(DETECTRON2)" pip

$(DETECTRON2_ENVIRONMENT)/installed: pyproject.toml | $(DETECTRON2_ENVIRONMENT)/bin/pip
	$(DETECTRON2_ENVIRONMENT)/bin/python -m pip install --quiet --editable .
	touch "$@"

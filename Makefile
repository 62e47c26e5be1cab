# `make run` and `make test` set up all that they need, in .venv.

PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python,$(shell \
	$(name) -c "import sys; sys.version_info >= (3, 11) and print('$(name)')" 2>/dev/null)))
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
VISION := $(VENV)-vision
VISION_BIN := $(VISION)/$(notdir $(BIN))
BIOME := $(if $(shell command -v npx),npx --yes @biomejs/biome@2.6.11)

.PHONY: run test test-vision lint format bench screenshots test-release test-trainers browser

run: $(VENV)/.run  ## Serve the explorer on the demo, or on DATASET=...
	$(BIN)/robolens explore $(if $(DATASET),"$$DATASET") $(ARGS)

test: browser  ## Run the tests. ROBOLENS_TEST_DATA adds those on real datasets.
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-vision: $(VISION)/.installed  ## Test the pretrained encoder. Downloads PyTorch's CPU build, and the model once.
	$(VISION_BIN)/python -m tests.support.chromium
	$(VISION_BIN)/python -m pytest tests/vision $(ARGS)

lint: $(VENV)/.develop  ## Check style, types and layers.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(if $(BIOME),$(BIOME) ci --error-on-warnings,@echo "JavaScript and CSS were not checked: that needs Node.js.")

format: $(VENV)/.develop
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(if $(BIOME),$(BIOME) check --write)

bench: browser  ## Measure every ratio in docs/performance.md, or ONLY="stats scale".
	$(BIN)/python -m benchmarks $(ONLY)

test-release: browser  ## Install every way that the README names, and test the oldest and newest versions.
	$(BIN)/python -m tests.release $(ONLY)

test-trainers: $(VENV)/.develop  ## Run the real LeRobot, and the loaders in GR00T_CHECKOUT and OPENPI_CHECKOUT. Downloads PyTorch.
	$(BIN)/python -m pytest tests/real_trainers -rfEs $(ARGS)

screenshots: browser  ## Take the pictures in docs/images again.
	$(BIN)/python -m docs.screenshots

browser: $(VENV)/.develop
	$(BIN)/python -m tests.support.chromium

$(VENV)/pyvenv.cfg $(VISION)/pyvenv.cfg:
	$(if $(PYTHON),,$(error robolens needs Python 3.11 or later. Install it, or name it with PYTHON=...))
	$(PYTHON) -m venv $(@D) || { rm -f $@; exit 1; }

$(VENV)/.run: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo "Installing robolens into $(VENV). This takes a minute or two, once."
	$(INSTALL) --editable ".[formats]"
	@touch $@

$(VENV)/.develop: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	@echo "Installing robolens and its development tools into $(VENV). This takes a few minutes, once."
	$(INSTALL) --editable ".[test,lint]"
	@touch $@ $(VENV)/.run

# An environment of its own, so that `make test` runs without PyTorch, as a plain install does.
# On Linux, PyPI's PyTorch brings gigabytes of CUDA, so the CPU build is taken from PyTorch's own list.
$(VISION)/.installed: pyproject.toml constraints.txt | $(VISION)/pyvenv.cfg
	@echo "Installing robolens with PyTorch into $(VISION). This takes a few minutes, once."
	$(INSTALL:$(BIN)/%=$(VISION_BIN)/%) --no-deps --retries 1 --find-links https://download.pytorch.org/whl/cpu/torch/ torch
	$(INSTALL:$(BIN)/%=$(VISION_BIN)/%) --editable ".[vision]" pytest hypothesis playwright psutil
	@touch $@

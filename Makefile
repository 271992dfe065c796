PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
TORCH := torch==2.13.0
# Where to get torch from, if not from pip's usual index.
TORCH_INDEX ?=
INSTALL_TORCH := $(INSTALL) $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))
# A torch that this Python already has is used as it is. OWN_TORCH=no installs the tested one.
OWN_TORCH ?= $(shell $(PYTHON) -c 'import importlib.util as u; print("yes" if u.find_spec("torch") else "no")')
# Most installed modules are never imported, so Python compiles and caches each on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs serve-docs floors results

demo: $(VENV)/.installed
	$(BIN)/curriculum-gym train gate-pathfinder

test: $(VENV)/.installed-for-tests
	$(BIN)/python -m pytest -n auto --dist worksteal

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy --num-workers auto

# The manual as a site, in build/site. A broken link fails the build.
docs: $(VENV)/.installed-for-tests
	$(BIN)/python docs/build_site.py
	$(BIN)/zensical build --clean --strict

serve-docs: $(VENV)/.installed-for-tests
	$(BIN)/python docs/build_site.py
	$(BIN)/zensical serve --dev-addr 127.0.0.1:8000

# The tests at the oldest version of each dependency that setup.cfg accepts, torch apart.
floors:
	$(MAKE) VENV=$(VENV)-floors OWN_TORCH=no $(VENV)-floors/.torch
	sed -nE '/^ +torch/d; s/^ +([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' setup.cfg > $(VENV)-floors/floors.txt
	$(VENV)-floors/bin/python -m pip install --quiet -c $(VENV)-floors/floors.txt --editable '.[test]'
	$(VENV)-floors/bin/python -m pytest -n auto --dist worksteal

results: $(VENV)/.installed
	$(BIN)/python -m benchmarks.redraw

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(if $(filter yes,$(OWN_TORCH)),--system-site-packages) $(VENV)

# The pip that comes with Python 3.11 takes twice as long to resolve these packages.
# Torch goes first, so that no other package pulls in another build of it.
$(VENV)/.torch: constraints.txt | $(BIN)/python
	$(INSTALL) pip
ifeq ($(OWN_TORCH),no)
ifeq ($(TORCH_INDEX),)
	@[ "$$(uname)" != Linux ] || echo "Installing torch. On Linux, pip's usual build brings about 2.7 GB of CUDA libraries." \
		"For the small CPU build, press Ctrl-C and add TORCH_INDEX=URL, with the CPU index from https://pytorch.org/get-started/locally/"
endif
	$(INSTALL_TORCH) $(TORCH) || { echo "Trying the newest torch that this platform has."; $(INSTALL_TORCH) torch; }
endif
	touch $@

$(VENV)/.installed: setup.cfg $(VENV)/.torch
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-for-tests: setup.cfg $(VENV)/.torch
	$(INSTALL) --editable '.[test]'
	touch $(VENV)/.installed $@

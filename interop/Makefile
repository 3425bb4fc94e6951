# Installs third-party clients and a model server under .interop/, then tests toolbooth between them.
# Run it from the project's root, as `make interop`. A part whose installer is missing is skipped, and says so.
PYTHON ?= python3
LLAMA := llama.cpp=9222=cpu*

NODE_PARTS := $(if $(shell command -v npm),.interop/node/.installed)
LLAMA_PARTS := $(if $(shell command -v micromamba),.interop/llama/.installed .interop/model.gguf)

.PHONY: test install
.DELETE_ON_ERROR:

test: install
	interop/offline .venv/bin/pytest interop -n 2 --dist loadgroup -q -rfEs $(ARGS)

install: .interop/python/.installed $(NODE_PARTS) $(LLAMA_PARTS)

.interop/python/.installed: interop/requirements.txt interop/constraints.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -r interop/requirements.txt -c interop/constraints.txt
	touch $@

.interop/node/.installed: interop/package.json
	mkdir -p $(@D)
	cp $< $(@D)
	cd $(@D) && npm install --no-package-lock --no-audit --no-fund
	touch $@

.interop/llama/.installed:
	micromamba create -q -y -p $(CURDIR)/$(@D) -c conda-forge --override-channels '$(LLAMA)'
	touch $@

.interop/model.gguf: interop/llama/convert.py | .interop/python/.installed
	HF_HOME=.interop/huggingface .interop/python/bin/python $< $@

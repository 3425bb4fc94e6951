"""`python -m fuzz HARNESS [libFuzzer flags] [input files]`"""

import importlib
import sys

import atheris

with atheris.instrument_imports(include=["transforms"]):
    harness = importlib.import_module(f"fuzz.{sys.argv.pop(1)}")

atheris.Setup(sys.argv, harness.check)
atheris.Fuzz()

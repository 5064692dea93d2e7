"""`python3 -m tests.other_build EXTENSION WORDS...` is the CLI on another build of the core."""

import importlib.util
import sys

spec = importlib.util.spec_from_file_location("hsprobe._core", sys.argv.pop(1))
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
sys.exit(importlib.import_module("hsprobe.cli").main())

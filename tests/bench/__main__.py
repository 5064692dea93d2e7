"""`make bench`, or `make bench BENCH=nmt` for one topic."""

import compileall
import importlib
import os
import sys
from pathlib import Path

from tests.harness import ROOT

os.environ["DEBUGINFOD_URLS"] = ""
compileall.compile_dir(ROOT / "hsprobe", quiet=1)  # as pip does
available = sorted(path.stem[len("bench_") :] for path in Path(__file__).parent.glob("bench_*.py"))
for topic in sys.argv[1:] or available:
    print(topic, flush=True)
    importlib.import_module(f"tests.bench.bench_{topic}").main()

"""`make fuzz-cores`: damaged cores of several JDKs and collectors, through every command.

A core that fails stays in build/fuzz-cores, where `--only NAME --first SEED --count 1` finds it.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.harness import ROOT, Jdk, Jvm, arrivals, cli

EXTENSION = "build/sanitized/_core.abi3.so"
DETAIL, SUMMARY = "-XX:NativeMemoryTracking=detail", "-XX:NativeMemoryTracking=summary"
JFR = "-XX:StartFlightRecording=maxsize=1m"
# Call sites and recordings make every round slower, so not each variant has them.
VARIANTS = {
    "17-g1": ("system", "-XX:+UseG1GC", DETAIL, JFR),
    "8-parallel": ("conda-8", "-XX:+UseParallelGC", DETAIL),
    "11-cms": ("conda-11", "-XX:+UseConcMarkSweepGC", SUMMARY, JFR),
    "21-serial": ("conda-21", "-XX:+UseSerialGC", SUMMARY),
    "21-shenandoah": ("conda-21", "-XX:+UseShenandoahGC", SUMMARY),
    "25-zgc": ("conda-25", "-XX:+UseZGC", SUMMARY),
    "25-g1-compact": ("conda-25", "-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders", DETAIL, JFR),
}


def prepare(variant, folder):
    name, *flags = VARIANTS[variant]
    with Jvm(Jdk.named(name), "Arrival", *flags) as jvm:
        listed = cli(jvm, "heap objects 'Arrival$Marker'").text
        jvm.facts["object"] = int(re.search(r"0x\w+", listed)[0], 16)
        lines = json.dumps(arrivals.lines_for(jvm)).replace(f"{jvm.folder}/", "")
        shutil.move(jvm.abort().path, folder / "core")
        shutil.move(jvm.folder / "baseline.json", folder)
    (folder / "lines.json").write_text(lines)


def mutate(folder, first, count):
    """Gives the tally. Each failure is described on the error output."""
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", EXTENSION], cwd=ROOT, check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    env = {
        **os.environ,
        # The runtime looks for the C++ library's functions as it starts.
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",
        "ASAN_OPTIONS": "detect_leaks=0:max_allocation_size_mb=2048:quarantine_size_mb=32"
        ":malloc_context_size=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONPATH": str(ROOT),
    }
    script = Path(__file__).with_name("mutator.py")
    command = [sys.executable, script, ROOT / EXTENSION, folder, str(first), str(count)]
    return Counter(json.loads(subprocess.check_output(command, env=env)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10000, help="cores, over all variants")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=VARIANTS, action="append")
    options = parser.parse_args()
    os.environ["DEBUGINFOD_URLS"] = ""
    variants, failures = options.only or list(VARIANTS), 0
    for variant in variants:
        folder = ROOT / "build" / "fuzz-cores" / variant
        fresh = not (folder / "lines.json").exists()
        if fresh:
            folder.mkdir(parents=True, exist_ok=True)
            prepare(variant, folder)
        tally = mutate(folder, options.first, -(-options.count // len(variants)))
        print(f"{variant}: {dict(tally)}", flush=True)
        failures += tally["failures"]
        if fresh and not tally["failures"]:
            shutil.rmtree(folder)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())

"""The short commands beside a bare Python start, on cores of 10 million objects with no DWARF."""

import os
import statistics
import subprocess
import sys
import time

from tests.bench import HSPROBE, verdict
from tests.harness import ROOT, Jdk, Jvm
from tests.harness.collectors import FLAGS

BARE = [sys.executable, "-c", "pass"]
LIMITS = {"info": 3, "nmt summary": 3, "threads": 6}
ROUNDS = 31


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def compare(label, core, limits):
    """In turns, so that a slow moment of the machine falls on all alike."""
    commands = [BARE, *([*HSPROBE, "--core", core.path, *line.split()] for line in limits)]
    os.sync()
    rounds = [[seconds(command) for command in commands] for _ in range(ROUNDS)]
    bare, *ours = map(statistics.median, zip(*rounds))
    for (line, limit), taken in zip(limits.items(), ours):
        figure = f"{taken / bare:.2f} times ({taken * 1e3:.1f} ms and {bare * 1e3:.1f} ms)"
        verdict(
            f"{line}, {label}, within {limit} bare Python starts", figure, taken <= limit * bare
        )


def main():
    jdk = Jdk.named("conda-25")
    for collector in ("G1", "ZGC", "Shenandoah"):
        flags = [*FLAGS[collector], "-XX:NativeMemoryTracking=summary"]
        # The smaller heap is about the largest that `threads` still searches.
        for entities, heap, limits in ((2_000_000, 1200, LIMITS), (170_000, 64, {"threads": 6})):
            with Jvm(jdk, "Leaks", *flags, f"-Xmx{heap}m") as jvm:
                jvm.tell(f"entities {entities}")
                compare(f"{collector}, {entities * 5:,} objects", jvm.abort(), limits)

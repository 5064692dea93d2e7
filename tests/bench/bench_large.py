"""Cores larger than memory: a heap of 3 GB, read from the disk in a cgroup of half that size.

The cgroup caps the page cache and hsprobe's own memory together. Making it takes root.
"""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.bench import HSPROBE, measure
from tests.bench.bench_heap import COLLECTORS, heap_of, heap_spans, within
from tests.harness import ROOT

# The collector, the workload's command, its count, and the heap that each takes at most.
CASES = [
    ("G1", "documents", 4_500_000, 1000),
    ("G1", "entities", 20_000_000, 300),
    ("ZGC", "documents", 4_500_000, 1000),
    ("Shenandoah", "documents", 4_500_000, 1000),
]
READ = """import json, sys
from tests.bench.bench_heap import read_once
print(read_once(sys.argv[1], json.load(sys.stdin)))"""


@contextmanager
def capped(size):
    """Yields the words that start a command in the cgroup."""
    groups = Path("/proc/self/cgroup").read_text()
    if v1 := re.search(r":memory:(.*)", groups):
        folder, limit = Path(f"/sys/fs/cgroup/memory{v1[1]}"), "memory.limit_in_bytes"
    else:
        folder, limit = Path("/sys/fs/cgroup"), "memory.max"
    folder /= f"hsprobe-bench-{os.getpid()}"
    folder.mkdir()
    try:
        (folder / limit).write_text(str(size))
        yield ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder]
    finally:
        folder.rmdir()


def forget(path):
    os.sync()
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(collector, shape, count, bytes_each):
    with heap_of(collector, count, shape, bytes_each) as jvm:
        core, file = jvm.abort(), jvm.folder / "heap.hprof"
        spans = heap_spans(core)
        size = sum(size for _, size in spans)
        print(f" {collector}, {count * 5:,} objects in {size >> 20} MB, capped at half", flush=True)
        with capped(size // 2) as inside:

            def cold(label, *command):
                forget(core.path)
                return measure(label, [*inside, *command], runs=1).seconds

            def cold_read():
                forget(core.path)
                command = [*inside, sys.executable, "-c", READ, core.path]
                listed = str([list(each) for each in spans])
                return float(subprocess.check_output(command, input=listed, text=True, cwd=ROOT))

            read = sorted(cold_read() for _ in range(3))[1]
            print(f"  a cold read of the heap: {read:.3f} s")
            ours = [*HSPROBE, "--core", core.path, "heap"]
            within("histo within 1.5 reads", cold("heap histo", *ours, "histo"), read, 1.5)
            within("dump within 1.5 reads", cold("heap dump", *ours, "dump", file), read, 1.5)
            megabytes = file.stat().st_size >> 20
            file.unlink()
            zeros = ["dd", "if=/dev/zero", f"of={file}", "bs=1M", f"count={megabytes}"]
            cold(f"writing as many zeros, {megabytes} MB", *zeros)
            file.unlink()
            within("leaks within 10 reads", cold("heap leaks", *ours, "leaks"), read, 10)


def main():
    os.environ["HSPROBE_GRAPH_CACHE"] = "0"
    for case in CASES:
        if case[0] in COLLECTORS:
            run(*case)

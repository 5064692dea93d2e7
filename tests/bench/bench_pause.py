"""How long a running JVM stands still, seen from outside, against a plain copy of its used heap."""

import ctypes
import mmap
import os
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import hsprobe
from tests.bench import HSPROBE, verdict
from tests.harness import ROOT, Jdk, Jvm
from tests.harness.collectors import FLAGS
from tests.harness.tomcat import tomcat

RUNS = int(os.environ.get("RUNS", "3"))
COLLECTORS = os.environ.get("COLLECTORS", "G1 ZGC Shenandoah").split()
THREADS = len(os.sched_getaffinity(0))
LIGHT = ("info", "flags", "nmt summary", "events", "bt --all")
PIECE = 1 << 20


def stall_during(jvm, ping, command):
    """The longest that the JVM took to answer while the command ran, and its diagnostics."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=output)
        longest = 0.0
        while process.poll() is None:
            start = time.perf_counter()
            jvm.tell(ping)
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.0005)
        assert process.returncode in (0, 3), command
        output.seek(0)
        return longest, output.read().decode()


def pause_of(jvm, ping, line):
    """The median stall, and what hsprobe reported for that run."""
    runs, path = [], jvm.folder / "written"
    for _ in range(RUNS):
        command = [*HSPROBE, "--pid", str(jvm.pid), *line.replace("FILE", str(path)).split()]
        stall, text = stall_during(jvm, ping, command)
        said = re.search(r"was paused( \d times,)? for ([\d.]+) (m?)s.*", text)
        runs.append((stall, float(said[2]) / (1000 if said[3] else 1), said[0]))
        path.unlink(missing_ok=True)
    stall, seconds, words = sorted(runs)[len(runs) // 2]
    print(f'  {line:<20}{stall * 1000:7.1f} ms from outside; "{words}"', flush=True)
    return stall, seconds


def plain_copy(pid, threads):
    """The seconds and bytes of process_vm_readv over the used heap, into ready huge pages."""
    with hsprobe.attach(pid) as vm:
        used = [(each.start, each.start + each.used) for each in vm.heap.regions().regions]
    pieces, size = [], 0
    for start, end in used:
        for at in range(start, end, PIECE):
            pieces.append((size, at, min(PIECE, end - at)))
            size += pieces[-1][2]
    read, pair = ctypes.CDLL(None).process_vm_readv, ctypes.c_size_t * 2
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    ctypes.memset(base, 1, size)
    calls = [(pair(base + offset, length), pair(at, length)) for offset, at, length in pieces]
    one, none = ctypes.c_ulong(1), ctypes.c_ulong(0)

    def copy(share):
        for ours, theirs in calls[share::threads]:
            assert read(pid, ours, one, theirs, one, none) == ours[1]

    def seconds():
        start = time.perf_counter()
        list(pool.map(copy, range(threads)))
        return time.perf_counter() - start

    with ThreadPoolExecutor(threads) as pool:
        return statistics.median(seconds() for _ in range(5)), size


def light(name, jvm, ping, threads):
    stall, seconds = map(max, zip(*(pause_of(jvm, ping, line) for line in (*LIGHT, threads))))
    figure = f"at most {stall * 1000:.1f} ms from outside, and {seconds * 1000:.1f} ms reported"
    verdict(f"{name}: no heap, under 20 ms", figure, max(stall, seconds) < 0.02)


def heavy(name, jvm, ping, lines):
    (alone, size), (together, _) = plain_copy(jvm.pid, 1), plain_copy(jvm.pid, THREADS)
    print(
        f"  a plain copy of {size >> 20} MB: {alone * 1000:.1f} ms on one thread, "
        f"{together * 1000:.1f} ms on {THREADS}"
    )
    for line in lines:
        stall = pause_of(jvm, ping, line)[0]
        figure = f"{stall / together:.2f}, or {stall / alone:.2f} times one on a single thread"
        target = f"{name}: `{line}` at most 1.5 times a plain copy on {THREADS} threads"
        verdict(target, figure, stall <= 1.5 * together)


def main():
    jdk, nmt = Jdk.named("conda-25"), "-XX:NativeMemoryTracking=summary"
    for name in COLLECTORS:
        if name not in FLAGS:
            continue
        with Jvm(jdk, "Leaks", *FLAGS[name], "-Xmx2g", nmt) as jvm:
            jvm.tell("entities 2000000")
            jvm.tell("gc")
            light(name, jvm, "carts 0", "threads")
            heavy(name, jvm, "carts 0", ("heap histo --live", "snapshot FILE"))
    if "COLLECTORS" not in os.environ or "Tomcat" in COLLECTORS:
        with tomcat(jdk, *FLAGS["G1"], nmt) as jvm:
            jvm.tell("order 1000")
            pause_of(jvm, "login 0", "threads")  # which searches a heap as small as this
            light("Tomcat with the agent", jvm, "login 0", "threads --no-heap")
            jvm.tell("start")
            light("the same under load", jvm, "login 0", "threads --no-heap")

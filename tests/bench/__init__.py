"""Speed, side by side with what users have today. Each bench_*.py has a `main()`."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

from tests.harness import ROOT

HSPROBE = [sys.executable, "-m", "hsprobe"]


@dataclass
class Timing:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self):
        return f"{self.seconds:8.3f} s {self.cpu_seconds:8.3f} s CPU {self.peak_megabytes:6.0f} MB"


def measure(label, command, runs=5, writes=None):
    """The whole process: the median of the runs, with its output thrown away. The file that it
    `writes` is deleted first, since replacing one makes ext4 flush the other to disk."""
    timings = []
    for _ in range(runs):
        if writes:
            writes.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile("r") as usage:
            timed = ["/usr/bin/time", "-f", "%U %S %M", "-o", usage.name, *map(str, command)]
            start = time.perf_counter()
            done = subprocess.run(
                timed, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            )
            seconds = time.perf_counter() - start
            assert done.returncode == 0, done.stderr.decode(errors="replace")
            user, system, kilobytes = map(float, usage.read().split())
        timings.append((seconds, user + system, kilobytes / 1024))
    timing = Timing(*map(statistics.median, zip(*timings)))
    print(f"  {label:<56}{timing}", flush=True)
    return timing


def verdict(target, figure, met):
    print(f"  {'met' if met else 'MISSED'}: {target}: {figure}", flush=True)

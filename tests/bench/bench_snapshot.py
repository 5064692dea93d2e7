"""`snapshot` against gcore for the pause, and against the kernel for the size."""

import statistics

from tests.bench import HSPROBE, verdict
from tests.bench.bench_pause import stall_during
from tests.harness import Jdk, Jvm
from tests.harness.jvm import PLAIN_GDB

# The defaults, in place of the tests' small reservations.
FLAGS = ["-XX:+UseG1GC", "-XX:CompressedClassSpaceSize=1g", "-XX:ReservedCodeCacheSize=240m"]


def megabytes(path):
    return path.stat().st_blocks * 512 / (1 << 20)


def main():
    for heap, filled in ((128, 32), (2048, 1024)):
        with Jvm(Jdk.named("system"), "Arrival", *FLAGS, f"-Xmx{heap}m") as jvm:
            jvm.tell(f"fill {filled}")
            path, figures = jvm.folder / "dump", {}
            for name, command in {
                "snapshot": [*HSPROBE, "--pid", str(jvm.pid), "snapshot", path],
                "gcore": [*PLAIN_GDB, "-p", str(jvm.pid), "-ex", f"gcore {path}"],
            }.items():
                runs = []
                for _ in range(3):
                    runs.append((stall_during(jvm, "nothing", command)[0], megabytes(path)))
                    path.unlink()
                pause, size = figures[name] = [*map(statistics.median, zip(*runs))]
                print(f"  {name}, {filled} of {heap} MB used: paused {pause:.3f} s, {size:.0f} MB")
            kernel = megabytes(jvm.abort().path)
        pause = figures["snapshot"][0] / figures["gcore"][0]
        verdict("a pause of at most a third of gcore's", f"{pause:.2f}", pause <= 1 / 3)
        size = figures["snapshot"][1] / kernel
        verdict(f"at most 1.5 times the kernel's {kernel:.0f} MB", f"{size:.2f}", size <= 1.5)

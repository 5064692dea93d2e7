"""Stops a busy VM at random and runs `check --heap`, which must find no error.

Usage: python3 -m tests.sample_checks [STOPS [JDK...]]. COLLECTORS chooses among the collectors.
"""

import os
import random
import sys
import time
import warnings
from collections import Counter

import hsprobe
from tests.harness import Jdk, Jvm
from tests.harness.collectors import FLAGS, cases

# Concurrent cycles should be running for much of the time.
EAGER = [
    "-Xmx200m",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:InitiatingHeapOccupancyPercent=10",
    "-XX:-G1UseAdaptiveIHOP",
    "-XX:CMSInitiatingOccupancyFraction=10",
    "-XX:NativeMemoryTracking=detail",
]


def sample(name, collector, stops):
    seen = Counter()
    with (
        Jvm(Jdk.named(name), "Refs", *FLAGS[collector], *EAGER) as jvm,
        hsprobe.attach(jvm.pid) as vm,
    ):
        jvm.tell("busy")
        for _ in range(stops):
            time.sleep(random.uniform(0.002, 0.05))
            report = vm.check(heap=True)
            seen.update({f"{each.severity} {each.rule}" for each in report.findings})
            seen.update(
                ["partial"] * bool(report.problems) + ["in a pause"] * report.activity.collecting
            )
            for each in [*report.errors[:2], *report.problems[:2] * ("VERBOSE" in os.environ)]:
                print(f"  {each}", flush=True)
    print(f"{name} {collector}, {stops} stops: {dict(seen)}", flush=True)
    return sum(count for what, count in seen.items() if what.startswith("error"))


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    warnings.simplefilter("ignore", hsprobe.PartialResultWarning)
    stops = int(sys.argv[1]) if sys.argv[1:] else 200
    chosen = cases(names=sys.argv[2:] or ["conda-11", "conda-21", "debian-26"])
    sys.exit(sum(sample(*case.values[0], stops) for case in chosen) > 0)

"""Recovering a million events, against the time that `jfr print` takes to read them."""

from tests.bench import HSPROBE, measure, verdict
from tests.harness import Jdk
from tests.harness.jfr import Flight

MILLION, BATCH = 1_000_000, 20_000


def commit(flight, count):
    # In batches, so that the recorder keeps up and drops nothing.
    flight.do(*[f"emit {BATCH}"] * (count // BATCH))


def dump(flight, label, target):
    path = flight.folder / "recovered.jfr"
    command = [*HSPROBE, *target, "jfr", "dump", "--force", path]
    timing = measure(label, command)
    summary = flight.jdk.run("jfr", "summary", path)
    assert f" {flight.committed} " in summary.partition("test.Early")[2].partition("\n")[0]
    return path, timing


def main():
    jdk = Jdk.named("system")
    with Flight(jdk, disk=False, options="memorysize=128m") as flight:
        commit(flight, MILLION)
        path, in_memory = dump(
            flight, "jfr dump, a million events in a core", ["--core", flight.abort().path]
        )
        theirs = measure("jfr print of the result", [jdk.tool("jfr"), "print", path], runs=1)
    with Flight(jdk) as flight:
        commit(flight, MILLION)
        _, small = dump(flight, "jfr dump, a million events on disk, live", ["--pid", flight.pid])
        commit(flight, 3 * MILLION)
        core = ["--core", flight.abort().path]
        _, large = dump(flight, "jfr dump, four million on disk, from a core", core)
        measure("jfr events, the last 20 of those", [*HSPROBE, *core, "jfr", "events"])
    share = max(in_memory.seconds, small.seconds) / theirs.seconds
    verdict("under half the time of jfr print", f"{share:.1%}", share < 0.5)
    growth = large.peak_megabytes - small.peak_megabytes
    # The open chunk can be anything from empty to full, and is held with the one before it.
    verdict("memory does not grow with the repository", f"{growth:+.0f} MB", growth < 30)

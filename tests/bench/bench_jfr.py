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
    with Flight(jdk, options="maxchunksize=4m") as flight:
        live = ["--pid", flight.pid]
        # Each time with a new chunk open, since memory does go with the size of that one.
        commit(flight, MILLION)
        flight.do("rotate")
        _, small = dump(flight, "jfr dump, a million events in the repository", live)
        commit(flight, 3 * MILLION)  # JFR deletes its oldest chunks beyond 250 MB
        flight.do("rotate")
        _, large = dump(flight, "jfr dump, four million", live)
        measure("jfr events, the last 20 of those", [*HSPROBE, *live, "jfr", "events"])
    share = max(in_memory.seconds, small.seconds) / theirs.seconds
    verdict("under half the time of jfr print", f"{share:.1%}", share < 0.5)
    growth = large.peak_megabytes - small.peak_megabytes
    verdict("memory does not grow with the repository", f"{growth:+.0f} MB", growth < 10)

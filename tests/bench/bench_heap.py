"""The heap commands against the live VM, on a map of entities with strings and cross links.

COLLECTORS in the environment chooses among the three. JHSDB=0 leaves out the slow jhsdb.
"""

import contextlib
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

import hsprobe
from tests.bench import HSPROBE, measure, verdict
from tests.harness import ROOT, Jdk, Jvm, cli
from tests.harness.collectors import FLAGS

OBJECTS = 10_000_000
OBJECTS_EACH = 5
COLLECTORS = os.environ.get("COLLECTORS", "G1 ZGC Shenandoah").split()


def own_megabytes(command):
    """The peak of anonymous memory, which leaves out the mapped core."""
    peak = 0
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, TypeError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
            time.sleep(0.001)
    return peak / 1024


def heap_spans(core):
    """Where in the file the used parts of the heap are, in pieces of a megabyte at most."""
    regions = cli(core, "heap regions --json").json["regions"]
    spans = []
    for region in (each for each in regions if each["used"]):
        first, used = core.offset_of(int(region["start"], 16)), region["used"]
        spans += [(first + at, min(used - at, 1 << 20)) for at in range(0, used, 1 << 20)]
    return sorted(spans)


def read_once(path, spans):
    with open(path, "rb", buffering=0) as file:
        buffer, start = memoryview(bytearray(1 << 20)), time.perf_counter()
        for offset, size in spans:
            os.preadv(file.fileno(), [buffer[:size]], offset)
        return time.perf_counter() - start


def in_debuggers(core, line, cli_seconds, writes=None):
    starts = {
        "gdb": lambda step: [
            "-nx",
            "-batch",
            "-readnever",
            "-iex",
            "set auto-load off",
            core.java,
            core.path,
            "-ex",
            step,
        ],
        "lldb": lambda step: [
            "-x",
            "-b",
            "-O",
            "settings set symbols.enable-external-lookup false",
            "-O",
            "settings set target.preload-symbols false",
            core.java,
            "-c",
            core.path,
            "-o",
            step,
        ],
    }
    for name, arguments in starts.items():
        start = measure(f"{name}: start alone", [*HSPROBE, name, *arguments("help jvm")], runs=9)
        whole = measure(
            f"{name}: {line.partition(' /')[0]}",
            [*HSPROBE, name, *arguments(f"jvm {line}")],
            runs=9,
            writes=writes,
        )
        ratio = (whole.seconds - start.seconds) / cli_seconds
        verdict("within 1.2 times the CLI", f"{ratio:.2f} times", ratio <= 1.2)


def heap_of(collector, entities, shape="entities", bytes_each=300):
    megabytes = (entities * (bytes_each + 100 * (collector == "ZGC")) >> 20) + 128
    jvm = Jvm(Jdk.named("conda-25"), "Leaks", *FLAGS[collector], f"-Xmx{megabytes}m")
    jvm.tell(f"{shape} {entities}")
    jvm.tell("gc")
    return jvm


def within(target, seconds, others, limit):
    verdict(target, f"{seconds / others:.2f} times", seconds <= limit * others)


def on_one_core_and_two(core, file, rounds):
    """The call alone: the start of Python is no part of a walk."""
    walks = {
        "histo": lambda heap: heap.histogram(),
        "histo --live": lambda heap: heap.histogram(live=True),
        "check --heap": lambda heap: heap.audit(),
        "dump": lambda heap: heap.dump(file),
    }
    allowed = sorted(os.sched_getaffinity(0))

    def seconds(walk, cores):
        file.unlink(missing_ok=True)
        os.sched_setaffinity(0, allowed[:cores])
        with hsprobe.open_core(core.path) as vm:
            vm.heap.regions()
            start = time.perf_counter()
            walk(vm.heap)
            return time.perf_counter() - start

    try:
        for name, walk in walks.items():
            times = [(seconds(walk, 1), seconds(walk, 2)) for _ in range(rounds)]
            one, two = map(statistics.median, zip(*times))
            figure = f"{one / two:.2f} times ({one:.3f} and {two:.3f} s)"
            verdict(f"{name} 1.7 times as fast on two cores", figure, one >= 1.7 * two)
    finally:
        os.sched_setaffinity(0, allowed)
        file.unlink(missing_ok=True)


def in_memory_and_debuggers(jvm, core, histo, dump):
    ours, file = [*HSPROBE, "--core", core.path], jvm.folder / "heap.hprof"
    dumping = ["heap", "dump", file, "--force"]
    peaks = [own_megabytes([*ours, *words]) for words in (["heap", "histo"], dumping)]
    figure = "{:.0f} and {:.0f} MB".format(*peaks)
    verdict("histo and dump under 100 MB apart from the core", figure, max(peaks) < 100)
    in_debuggers(core, "heap histo", histo)
    in_debuggers(core, f"heap dump {file} --force", dump, file)


def beside_jhsdb():
    """On the distribution's JDK, since conda's jhsdb cannot read its own JVM's cores."""
    with Jvm(Jdk.named("system"), "Leaks", *FLAGS["G1"], "-Xmx700m") as jvm:
        jvm.tell(f"entities {OBJECTS // OBJECTS_EACH}")
        jvm.tell("gc")
        core = jvm.abort()
        histo = measure("heap histo", [*HSPROBE, "--core", core.path, "heap", "histo"], runs=9)
        jhsdb = [jvm.jdk.tool("jhsdb"), "jmap", "--histo", "--exe", core.java, "--core", core.path]
        ratio = measure("jhsdb jmap --histo", jhsdb, runs=1).seconds / histo.seconds
        verdict("at least 200 times jhsdb", f"{ratio:.0f} times", ratio >= 200)


def beside_the_live_vm(collector):
    print(f" {collector}, 10 million objects", flush=True)
    with heap_of(collector, OBJECTS // OBJECTS_EACH) as jvm:
        file = jvm.folder / "heap.hprof"

        def jcmd(*words, **options):
            command = jvm.jdk.command("jcmd", jvm.pid, *words)
            return measure(f"jcmd {' '.join(words[:2])}", command, runs=3, **options).seconds

        their_all, their_live = jcmd("GC.class_histogram", "-all"), jcmd("GC.class_histogram")
        their_dump = jcmd("GC.heap_dump", "-all", str(file), writes=file)
        core = jvm.abort()
        os.sync()

        def ours(line, **options):
            command = [*HSPROBE, "--core", core.path, *line.replace("FILE", str(file)).split()]
            return measure(line, command, runs=9, **options).seconds

        histo, live = ours("heap histo"), ours("heap histo --live")
        within("histo no slower than jcmd's -all", histo, their_all, 1)
        within("histo --live in half of jcmd's time", live, their_live, 0.5)
        within("check --heap within 1.5 times histo --live", ours("check --heap"), live, 1.5)
        dump = ours("heap dump FILE", writes=file)
        within("dump in half of jcmd's time", dump, their_dump, 0.5)
        within("with --force too", ours("heap dump FILE --force"), their_dump, 0.5)
        within("check within 2 times histo", ours("check"), histo, 2)
        within("report within 3 times histo", ours("report"), histo, 3)
        on_one_core_and_two(core, file, 7)
        if collector == "G1":
            in_memory_and_debuggers(jvm, core, histo, dump)


def beside_one_read():
    print(" G1, 100 million objects", flush=True)
    with heap_of("G1", 10 * OBJECTS // OBJECTS_EACH) as jvm:
        core, file = jvm.abort(), jvm.folder / "heap.hprof"
        os.sync()
        spans = heap_spans(core)
        read = statistics.median(read_once(core.path, spans) for _ in range(5))
        print(f"  one read of the heap's {sum(size for _, size in spans) >> 20} MB: {read:.3f} s")
        histo = measure("heap histo", [*HSPROBE, "--core", core.path, "heap", "histo"], runs=9)
        within("histo within twice one read", histo.seconds, read, 2)
        on_one_core_and_two(core, file, 3)


def main():
    os.environ["HSPROBE_GRAPH_CACHE"] = "0"
    for collector in COLLECTORS:
        beside_the_live_vm(collector)
    if "G1" in COLLECTORS:
        beside_one_read()
    if os.environ.get("JHSDB") != "0":
        beside_jhsdb()

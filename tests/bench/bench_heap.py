"""The heap commands against jhsdb and the live VM, on 10 and 100 million objects under G1."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from tests.bench import HSPROBE, measure, verdict
from tests.harness import ROOT, Jdk, Jvm, cli

OBJECTS = 10_000_000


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


def read_heap_once(core):
    spans = [
        (int(r["start"], 16), r["used"])
        for r in cli(core, "heap regions --json").json["regions"]
        if r["used"]
    ]
    spans = [(core.offset_of(start), size) for start, size in spans]
    with core.path.open("rb", buffering=0) as file:
        buffer, start = bytearray(max(size for _, size in spans)), time.perf_counter()
        for offset, size in spans:
            os.preadv(file.fileno(), [memoryview(buffer)[:size]], offset)
        seconds = time.perf_counter() - start
    print(
        f"  the floor: reading the heap's {sum(size for _, size in spans) >> 20} MB once "
        f"takes {seconds:.3f} s"
    )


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


def heap_of(jdk, count):
    jvm = Jvm(
        jdk,
        "Heap",
        "-XX:+UseG1GC",
        f"-Xmx{count * 40}",
        f"-Xms{count * 40}",
        "-XX:G1HeapRegionSize=1m",
        args=[count],
    )
    jvm.tell("gc")
    return jvm


def main():
    jdk = Jdk.named("system")
    with heap_of(jdk, OBJECTS) as jvm:
        file, jcmd = jvm.folder / "heap.hprof", [jdk.tool("jcmd"), jvm.pid]
        live_histo = measure("jcmd GC.class_histogram -all", [*jcmd, "GC.class_histogram", "-all"])
        live_dump = measure(
            "jcmd GC.heap_dump -all", [*jcmd, "GC.heap_dump", "-all", file], writes=file
        )
        core = jvm.abort()
        os.sync()
        ours, dumping = [*HSPROBE, "--core", core.path], ["heap", "dump", file, "--force"]
        read_heap_once(core)
        histo = measure("heap histo", [*ours, "heap", "histo"], runs=15)
        dump = measure("heap dump", [*ours, *dumping], runs=9, writes=file)
        measure("heap histo --live", [*ours, "heap", "histo", "--live"])
        verdict(
            "no slower than jcmd",
            f"{histo.seconds / live_histo.seconds:.2f} times its time",
            histo.seconds <= live_histo.seconds,
        )
        verdict(
            "within 1.5 times jcmd",
            f"{dump.seconds / live_dump.seconds:.2f} times",
            dump.seconds <= 1.5 * live_dump.seconds,
        )
        for name, limit in (("check", 2), ("report", 3)):
            ratio = measure(name, [*ours, name], runs=15).seconds / histo.seconds
            verdict(f"within {limit} times heap histo", f"{ratio:.2f} times", ratio <= limit)
        peaks = [own_megabytes([*ours, *words]) for words in (["heap", "histo"], dumping)]
        verdict(
            "under 100 MB apart from the core",
            "{:.0f} and {:.0f} MB".format(*peaks),
            max(peaks) < 100,
        )
        in_debuggers(core, "heap histo", histo.seconds)
        in_debuggers(core, f"heap dump {file} --force", dump.seconds, file)
        jhsdb = [jdk.tool("jhsdb"), "jmap", "--histo", "--exe", core.java, "--core", core.path]
        ratio = measure("jhsdb jmap --histo", jhsdb, runs=1).seconds / histo.seconds
        verdict("at least 200 times jhsdb", f"{ratio:.0f} times", ratio >= 200)
    with heap_of(jdk, 10 * OBJECTS) as jvm:
        ours, file = [*HSPROBE, "--core", jvm.abort().path, "heap"], jvm.folder / "heap.hprof"
        os.sync()
        for words, small in ((["histo"], histo), (["dump", file], dump)):
            large = measure(f"heap {words[0]}, 100 million objects", [*ours, *words], writes=file)
            ratio = large.seconds / small.seconds
            verdict("at most 11 times the time", f"{ratio:.1f} times", ratio <= 11)

"""The Arrival workload, and JDKs that can be moved, replaced or started in odd ways."""

import json
import os
import shlex
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.harness import Core, Jvm, cli
from tests.harness.cores import copied
from tests.harness.every_command import ask_all, command_lines
from tests.harness.jvm import kernel_writes_cores

# A core lacks the counters where they lie in a shared file.
FLAGS = ["-XX:+UseG1GC", "-XX:NativeMemoryTracking=detail", "-XX:+PerfDisableSharedMem"]


def start(jdk, *flags, recording=False):
    return Jvm(jdk, "Arrival", *FLAGS, *(["-XX:StartFlightRecording"] * recording), *flags)


def lines_for(jvm):
    baseline = jvm.folder / "baseline.json"
    baseline.write_text(cli(jvm, "nmt summary --json").complete().text)
    return command_lines(jvm.facts, baseline)


@dataclass
class Dumped:
    jvm: Jvm
    core: Core
    lines: dict
    clean: dict  # each command's answer, with everything in its place

    def ask(self, *options, core=None):
        return ask_all(self.lines, "--core", core or self.core, *options)


@contextmanager
def dumped(jdk, *flags, recording=False, coredump_filter=None, dump=Jvm.abort):
    with start(jdk, *flags, recording=recording) as jvm:
        lines = lines_for(jvm)
        if coredump_filter:
            Path(f"/proc/{jvm.pid}/coredump_filter").write_text(hex(coredump_filter))
        core = dump(jvm)
        clean = ask_all(lines, "--core", core)
        assert clean["info"].status == 0, clean["info"]
        yield Dumped(jvm, core, lines, clean)


def whole_and_cut(jvm):
    """A kernel core, and its first 90%. Where that would leave libjvm's data or take the C heap
    too, because the core is JDK 8's small one or must be a snapshot, it ends where libjvm begins.
    """
    maps = Path(f"/proc/{jvm.pid}/maps").read_text().splitlines()
    libjvm = int(next(line for line in maps if line.endswith("libjvm.so")).split("-")[0], 16)
    if kernel_writes_cores():
        core = jvm.abort()
    else:
        core = Core(jvm.folder / "core", jvm.jdk.tool("java"))
        cli(jvm, f"snapshot {core.path}").complete()
    usual = kernel_writes_cores() and jvm.jdk.release > 8
    # How much lies above malloc's arenas is a matter of chance, and reconstruction needs them. Each
    # starts at a multiple of 64 MB, perhaps inside a mapping that the kernel has joined it to.
    arena_ends = [
        offset + stored
        for _, _, offset, start, _, stored, _, _ in core.program_headers
        if -start % (64 << 20) < stored and start < libjvm
    ]
    most = max(core.path.stat().st_size * 9 // 10, *arena_ends)
    length = most if usual else core.offset_of(libjvm)
    return core, copied(core, "cut", length)


def assert_histogram_reconstructed(jvm):
    whole, cut = whole_and_cut(jvm)
    answer = cli(cut, "heap histo --json")
    assert answer.status == 3, answer.errors
    found = json.loads(answer.text)
    assert "MB were cut off" in found["problems"][0]["cause"] or jvm.jdk.release == 8
    assert "reconstructed" in found["problems"][1]["cause"]
    counts = {row["name"]: row["instances"] for row in found["classes"]}
    assert counts["Arrival$Marker"] == jvm.facts["markers"]
    # The cut may reach into the C heap, which has the names of the classes outside the archive.
    rows = {row["address"]: row for row in cli(whole, "heap histo --json").json["classes"]}
    lacks_names = any(row["name"].startswith("<class at") for row in found["classes"])
    for row in found["classes"]:
        if lacks_names and row["module"] is None:  # which is found by the names of fields
            row["module"] = rows[row["address"]]["module"]
        if row["name"].startswith("<class at"):
            row["name"] = rows[row["address"]]["name"]
    assert {row["address"]: row for row in found["classes"]} == rows
    return whole, cut


def _link_or_copy(source, destination):
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


def copy_of(jdk, home):
    """Its files may be hard links, so replace them and never write to them."""
    skipped = shutil.ignore_patterns("jmods", "include", "man", "legal", "src.zip", "share")
    shutil.copytree(jdk.home, home, symlinks=True, ignore=skipped, copy_function=_link_or_copy)
    return replace(jdk, home=home)


def libjvm_in(home):
    return next(path for path in home.rglob("libjvm.so") if path.parent.name == "server")


def started_by(jdk, home, *command):
    """A JDK whose `java` is this command, given java's arguments."""
    (home / "bin").mkdir(parents=True)
    for tool in ("javac", "jcmd"):
        (home / "bin" / tool).symlink_to(jdk.tool(tool))
    (home / "bin/java").write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    (home / "bin/java").chmod(0o755)
    return replace(jdk, home=home)

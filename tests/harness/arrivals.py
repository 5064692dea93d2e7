"""The Arrival workload, and JDKs that can be moved, replaced or started in odd ways."""

import os
import shlex
import shutil
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.harness import Core, Jvm, cli
from tests.harness.every_command import ask_all, command_lines

FLAGS = ["-XX:+UseG1GC", "-XX:NativeMemoryTracking=detail"]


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

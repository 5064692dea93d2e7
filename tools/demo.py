"""`make demo`: starts a small Java program, dumps it, and shows the main commands in gdb."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools import jdks

FLAGS = (
    "-XX:+UseG1GC",
    "-XX:NativeMemoryTracking=detail",
    "-XX:StartFlightRecording=disk=false",
    "-Xlog:jfr+startup=off",
    # gcore writes reserved memory out in full.
    "-Xmx64m",
    "-XX:CompressedClassSpaceSize=32m",
    "-XX:ReservedCodeCacheSize=32m",
)
COMMANDS = (
    "info",
    "flags",
    "nmt summary --scale mb",
    "nmt regions --tag mtJavaHeap",
    "heap regions",
    "refs queues",
    "refs discovered",
    "refs pending",
    "jfr buffers",
    "barriers",
    "check",
    "report",
)
# hsprobe reads the DWARF itself, so gdb can skip it.
GDB_OPTIONS = (
    "-nx",
    "-batch",
    "-readnever",
    "-iex",
    "set auto-load off",
    "-iex",
    "set print thread-events off",
)


def dump(java: Path, core: Path) -> None:
    program = [str(java), *FLAGS, str(Path(__file__).with_name("Demo.java").resolve())]
    environment = {**os.environ, "MALLOC_ARENA_MAX": "2"}
    with subprocess.Popen(
        program, cwd=core.parent, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as jvm:
        if jvm.stdout and jvm.stdout.readline():
            gcore = ["gdb", *GDB_OPTIONS, "-p", str(jvm.pid), "-ex", f"gcore {core}"]
            said = subprocess.run(gcore, capture_output=True, text=True, check=False).stderr
            if not core.exists():
                print(said, file=sys.stderr)
        jvm.kill()


def main() -> int:
    java = jdks.system_home() / "bin" / "java"
    with tempfile.TemporaryDirectory(prefix="hsprobe-demo-") as folder:
        core = Path(folder, "core")
        print(f"Starting {java} and dumping it with gcore ...", flush=True)
        dump(java, core)
        if not core.exists():
            print("No core was written. In a container, gdb needs CAP_SYS_PTRACE.", file=sys.stderr)
            return 1
        steps = [
            step for line in COMMANDS for step in (rf"echo \n(gdb) jvm {line}\n", f"jvm {line}")
        ]
        session = [sys.executable, "-m", "hsprobe", "gdb", *GDB_OPTIONS, str(java), str(core)]
        return subprocess.run(
            [*session, *(f"-ex={step}" for step in steps)], check=False
        ).returncode


if __name__ == "__main__":
    sys.exit(main())

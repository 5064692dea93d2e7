"""Real JVMs, their cores, and hsprobe's three front ends."""

from tests.harness.cores import Core, patched
from tests.harness.front_ends import FRONT_ENDS, ROOT, Answer, cli, gdb, lldb
from tests.harness.jvm import NATIVE_SMALL, Jdk, Jvm

__all__ = [
    "FRONT_ENDS",
    "NATIVE_SMALL",
    "ROOT",
    "Answer",
    "Core",
    "Jdk",
    "Jvm",
    "cli",
    "gdb",
    "lldb",
    "patched",
]

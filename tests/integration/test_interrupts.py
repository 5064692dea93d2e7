"""A long walk shows its progress on a terminal, and Ctrl-C stops it."""

import os
import pty
import re
import select
import signal
import time

import pytest

from tests.harness import ROOT, Jvm
from tests.harness.front_ends import HSPROBE, TIMEOUT


@pytest.fixture(scope="module")
def core(system_jdk):
    with Jvm(system_jdk, "Heap", "-XX:+UseG1GC", "-Xmx400m", args=[10_000_000]) as jvm:
        yield jvm.abort()


class Terminal:
    def __init__(self, *words):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.chdir(ROOT)
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
            os.execve(HSPROBE[0], [*HSPROBE, *map(str, words)], {**os.environ, "TERM": "dumb"})
        self.shown = ""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.fd)

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + TIMEOUT
        while not (found := re.search(pattern, self.shown)):
            assert "Wrote" not in self.shown, self.shown
            assert select.select([self.fd], [], [], deadline - time.monotonic())[0], self.shown
            self.shown += os.read(self.fd, 4096).decode(errors="replace")
        self.shown = self.shown[found.end() :]

    def interrupt_the_dump(self):
        self.expect(r"Dumping the heap \[")
        self.type("\x03")
        self.expect("[Ii]nterrupted")


def test_in_the_shell(core, tmp_path):
    with Terminal("--core", core.path, "heap", "dump", tmp_path / "heap.gz") as terminal:
        terminal.interrupt_the_dump()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "start",
    [
        ["gdb", "-nx", "-q", "-readnever", "-iex=set auto-load off", "-iex=set height 0"],
        ["lldb", "-x", "-O", "settings set target.preload-symbols false"],
    ],
    ids=["gdb", "lldb"],
)
def test_in_a_debugger_which_goes_on(core, tmp_path, start):
    with Terminal(*start, core.java, "-c", core.path) as terminal:
        terminal.expect(r"\(gdb\) $|was loaded")
        terminal.type(f"jvm heap dump {tmp_path}/heap.gz\n")
        terminal.interrupt_the_dump()
        terminal.type("jvm info\n")
        terminal.expect("Collector: +G1")
    assert list(tmp_path.iterdir()) == []

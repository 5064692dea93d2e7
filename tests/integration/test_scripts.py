"""The example scripts in the docs, and scripts that go wrong."""

import os
import subprocess
import sys

import pytest

from tests.harness import ROOT, Jvm, cli
from tests.harness.checks import findings

EXAMPLES = ROOT / "docs" / "examples"


@pytest.fixture(scope="module")
def core(system_jdk):
    with Jvm(system_jdk, "Refs", "-Xms64m", "-XX:NativeMemoryTracking=summary") as jvm:
        jvm.tell("queues")
        yield jvm.abort()


def example(name, core):
    command = [sys.executable, EXAMPLES / name, core]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_biggest_regions(core):
    size, _, tag = example("biggest_regions.py", core).splitlines()[0].split(maxsplit=2)
    assert (int(size), tag) == (64 << 20, "Java Heap")


def test_largest_lists(core):
    assert "700 class Refs.references" in example("largest_lists.py", core).splitlines()


def test_own_command_and_rule(core, front_end, monkeypatch):
    monkeypatch.setenv("HSPROBE_SCRIPTS", str(EXAMPLES / "own_rule.py"))
    assert front_end(core, "backlog --over 100 --json").json["result"] == {
        "static Refs.backlog": 700
    }
    (found,) = findings(core, "site.short-queues", front_end)
    assert found["message"] == "700 references wait here"
    assert "The length of each reference queue" in front_end(core, "help").text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def broken(:", "cannot load"),
        ("raise KeyError(1)", "line 2: KeyError"),
        ("@command('mine')\ndef mine(vm, options):\n    return 1 / 0", "line 4: ZeroDivisionError"),
        ("@command('heap mine')\ndef mine(vm, options): pass", "not begin as our commands do"),
    ],
)
def test_faulty_script(core, tmp_path, monkeypatch, source, message):
    (tmp_path / "mine.py").write_text(f"from hsprobe.extend import command\n{source}\n")
    monkeypatch.setenv("HSPROBE_SCRIPTS", str(tmp_path / "mine.py"))
    answer = cli(core, "mine")
    assert answer.status == 2
    assert message in answer.errors

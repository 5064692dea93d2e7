"""`info` and `flags`, through each front end, on a process and on both kinds of core."""

import subprocess

import pytest

from tests.harness import Jvm, cli
from tests.harness.front_ends import run
from tests.harness.oracles import assert_flags_equal_jcmd


@pytest.fixture(scope="module", params=["process", "gcore", "kernel core"])
def case(request, system_jdk):
    with Jvm(system_jdk, "Idle", "-XX:+UseG1GC", "-XX:ErrorFile=é.log", args=["a", "b"]) as jvm:
        said = {"flags": jvm.jcmd("VM.flags", "-all"), "version": jvm.jcmd("VM.version")}
        target = {"process": lambda: jvm, "gcore": jvm.gcore, "kernel core": jvm.abort}
        yield jvm, target[request.param](), said


def test_info(case, front_end):
    jvm, target, said = case
    info = front_end(target, "info --json").json
    assert (info["schema"], info["problems"]) == (1, [])
    assert f"version {info['version']}\n" in said["version"]
    assert (info["pid"], info["release"], info["collector"]) == (jvm.pid, jvm.jdk.release, "G1")
    assert info["command"] == "Idle a b"
    assert "-XX:ErrorFile=é.log" in info["arguments"]
    assert info["layout_source"].startswith("DWARF")
    assert info["kind"] == ("process" if target is jvm else "core")
    assert info["crash"] is None


def test_flags(case):
    _, target, said = case
    assert_flags_equal_jcmd(cli(target, "flags --all --json").json, said["flags"])


def test_front_ends_print_the_same(case, front_end):
    _, target, _ = case
    text = front_end(target, "flags MaxHeapSize UseG1").complete().text
    assert ["MaxHeapSize", "size_t", "command", "line", str(64 << 20)] in map(
        str.split, text.splitlines()
    )
    assert text == cli(target, "flags MaxHeapSize UseG1").text


@pytest.mark.parametrize("under", [(), ("env", "--ignore-signal=CHLD")], ids=["plain", "no status"])
def test_dwarf_that_is_not_hotspots(tmp_path, under):
    program = tmp_path / "program"
    source = "struct a { int b; } c; int main(void) { return c.b; }"
    subprocess.run(["gcc", "-g", "-xc", "-", "-o", program], input=source, text=True, check=True)
    answer = run("layout", "extract", program, under=under)
    assert answer.status == 2
    assert "does not describe HotSpot's types" in answer.errors

"""The ledger, against the kernel's own figures and workloads that hold 500 MB in one way."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.harness import ROOT, Jvm, cli

HELD = 500 << 20


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("jni") / "libhoard.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", path, ROOT / "tests/workloads/hoard.c"], check=True
    )
    return path


def rows(target, key):
    return {row["owner"]: row[key] for row in cli(target, "memory --json").json["rows"]}


@pytest.mark.parametrize(
    ("way", "owner"),
    [
        ("direct", "direct buffers"),
        ("stacks", "thread stacks"),
        ("leak", "malloc, in use"),
        ("fragments", "malloc, free but retained"),
    ],
)
def test_the_right_row_grows(system_jdk, library, way, owner):
    flags = ["-XX:MaxDirectMemorySize=1g", "-XX:MaxJavaStackTraceDepth=1", "-Xint"]
    with Jvm(system_jdk, "Hoard", *flags, args=[library]) as jvm:
        before = rows(jvm, "resident").get(owner, 0), rows(jvm, "committed").get(owner, 0)
        jvm.tell(way)
        assert 0.9 * HELD <= rows(jvm, "resident")[owner] - before[0] <= 1.05 * HELD
        assert 0.9 * HELD <= rows(jvm.abort(), "committed")[owner] - before[1] <= 1.05 * HELD


@pytest.mark.parametrize("tracking", ["off", "summary"])
def test_rows_add_up_to_the_kernels_totals(system_jdk, tracking, front_end):
    with Jvm(system_jdk, "Idle", "-Xint", f"-XX:NativeMemoryTracking={tracking}") as jvm:
        ledger = front_end(jvm, "memory --json").json
        status = (
            Path(f"/proc/{jvm.pid}/smaps_rollup").read_text()
            + Path(f"/proc/{jvm.pid}/status").read_text()
        )
    kernel = {key: int(size) << 10 for key, size in re.findall(r"^(\w+):\s+(\d+) kB", status, re.M)}
    assert (
        sum(row["reserved"] for row in ledger["rows"])
        == ledger["total"]["reserved"]
        == kernel["VmSize"]
    )
    assert ledger["total"]["resident"] == pytest.approx(kernel["Rss"], rel=0.02)
    by_owner = {row["owner"]: row for row in ledger["rows"]}
    assert by_owner["Java heap"]["reserved"] == 64 << 20
    assert by_owner["unexplained"]["resident"] < 0.05 * kernel["Rss"]
    assert (ledger["allocator"], ledger["tracked_malloc"] is None) == ("glibc", tracking == "off")


def test_a_core_has_no_resident_sizes(system_jdk):
    with Jvm(system_jdk, "Idle", "-Xint") as jvm:
        live = rows(jvm, "committed")
        core = jvm.gcore()
        assert rows(core, "committed")["Java heap"] == live["Java heap"]
        assert not re.search("Resident|RSS", cli(core, "memory").text)


def test_another_allocator_is_named(system_jdk):
    with Jvm(system_jdk, "Idle", env={"LD_PRELOAD": "libjemalloc.so.2"}) as jvm:
        text = cli(jvm, "memory").complete().text
    assert "libjemalloc.so.2 replaces malloc" in text
    assert "malloc, in use" not in text

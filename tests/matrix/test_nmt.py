"""NMT without DWARF, against jcmd, with the VM stopped inside its own report."""

import re

import pytest

import hsprobe
from tests.harness import Jdk, Jvm, cli
from tests.harness.checks import assert_named
from tests.harness.collectors import FLAGS, among, cases
from tests.harness.nmt import (
    QUIET,
    assert_malloc_sites_equal,
    assert_regions_equal,
    exact_scale,
    inside_report,
    summary_part,
    tags_in,
)

DETAIL = "-XX:NativeMemoryTracking=detail"


@pytest.mark.parametrize("which", cases(["G1", "ZGC"]))
def test_summary_equals_jcmd(which):
    jdk = Jdk.named(which[0])
    scale = exact_scale(jdk)
    with Jvm(jdk, "Native", *FLAGS[which[1]], *QUIET, "-XX:NativeMemoryTracking=summary") as jvm:
        jvm.tell("malloc 100 10000")
        with inside_report(jvm, "summary", scale) as said:
            ours = cli(jvm, f"nmt summary --scale {scale}").complete().text
    assert tags_in(ours) == tags_in(said["text"])
    assert summary_part(ours) == summary_part(said["text"])


@pytest.fixture(scope="module")
def detail(jdk):
    scale = exact_scale(jdk)
    with Jvm(jdk, "Native", *FLAGS["G1"], *QUIET, DETAIL) as jvm:
        jvm.tell("malloc 100 10000")
        with inside_report(jvm, "detail", scale) as said:
            said["regions"] = cli(jvm, "nmt regions --json").json
            said["sites"] = cli(jvm, "nmt sites --json").json
        yield jvm, jvm.abort(), said


def test_regions_equal_jcmd(detail):
    assert_regions_equal(detail[2]["regions"], detail[2]["text"])


def test_sites_equal_jcmd(detail):
    jvm, _, said = detail
    assert_malloc_sites_equal(said["sites"], said["text"], exact_scale(jvm.jdk))
    assert any(each["committed"] // 10000 == 100 for each in said["sites"]["sites"])


def test_profiles_were_used_and_check_passes(detail):
    info = cli(detail[1], "info --json").json
    assert info["layout_source"].startswith("bundled")
    assert [each for each in info["layouts"] if not each["source"]] == []
    assert {"nmt.region-sums", "nmt.site-sums"} <= set(
        cli(detail[1], "check --json").json["checked"]
    )


def test_tree_shows_each_region(detail):
    _, core, said = detail
    (heap,) = cli(core, "nmt regions --tag javaheap --json").json["regions"][:1]
    assert f"{int(heap['start'], 16):#018x}" in said["text"]
    assert re.search(rf"{heap['start']} .* -> \w+ Java Heap", cli(core, "nmt tree").complete().text)


def test_altered_counters_are_named(detail):
    core = detail[1]
    with hsprobe.open_core(core.path) as vm:
        tags = {tag.id: tag for tag in vm.nmt.summary()}
    heap, symbols = tags["mtJavaHeap"].mmap, tags["mtSymbol"].malloc
    assert_named(core, "nmt.region-sums", heap.address, heap.reserved + (1 << 30))
    assert_named(
        core, "nmt.site-sums", symbols.address + 8, symbols.size + (1 << 30), at=symbols.address
    )


@pytest.mark.parametrize("name", among("conda-17", "debian-26"))
def test_stack_estimate(name):
    """Against what the kernel says is resident."""
    with Jvm(
        Jdk.named(name), "Native", "-Xint", "-XX:NativeMemoryTracking=summary", "-Xss4m"
    ) as jvm:
        before = cli(jvm, "nmt summary --json").json["stacks_committed_estimate"]
        resident = jvm.resident_bytes()
        jvm.tell("threads 10 20000")
        grown = jvm.resident_bytes() - resident
        core = jvm.abort()
        assert cli(core, "nmt summary --json").json[
            "stacks_committed_estimate"
        ] - before == pytest.approx(grown, rel=0.1)
        assert "Estimate: " in cli(core, "nmt summary").text


@pytest.mark.parametrize("name", among("conda-25", "debian-26"))
def test_memory_file_tree_covers_the_heap(name):
    with Jvm(Jdk.named(name), "Idle", *FLAGS["ZGC"], "-Xms64m", DETAIL) as jvm:
        committed = tags_in(jvm.jcmd("VM.native_memory", "scale=b"))["Java Heap"][1]
        with hsprobe.open_core(jvm.abort().path) as vm:
            tree = vm.nmt.trees().trees[1]
            report = vm.check()
    # No object has moved yet, so the core may lack the forwarding tables.
    assert not report.errors and not report.problems
    nodes = list(tree.nodes)
    spans = [
        b.position - a.position for a, b in zip(nodes, nodes[1:]) if a.outgoing.state != "released"
    ]
    assert sum(spans) == committed == 64 << 20
    assert tree.kind == ("treap" if name == "conda-25" else "red-black")

"""NMT, heap regions, references, barriers and `check`: each front end, on a process and a core."""

import re

import pytest

import hsprobe
from tests.harness import FRONT_ENDS, Jvm, cli
from tests.harness.checks import assert_named, field_address
from tests.harness.heap import histogram_rows, jcmd_histogram, of_workload
from tests.harness.nmt import QUIET, inside_report, summary_part, tags_in

FLAGS = ["-XX:+UseG1GC", "-XX:NativeMemoryTracking=detail", *QUIET]


@pytest.fixture(scope="module")
def jvm(system_jdk):
    with Jvm(system_jdk, "Refs", *FLAGS) as jvm:
        jvm.tell("queues")
        jvm.tell("store 3000")
        jvm.tell("rest")
        yield jvm


@pytest.fixture(scope="module")
def core(jvm):
    return jvm.gcore()


@pytest.fixture(params=["jvm", "core"])
def target(request):
    return request.getfixturevalue(request.param)


def test_every_tag_equals_jcmd(system_jdk):
    line = "nmt summary --scale b"
    with Jvm(system_jdk, "Native", *FLAGS) as jvm:
        with inside_report(jvm, "summary", "b") as said:
            texts = [front_end(jvm, line).complete().text for front_end in FRONT_ENDS]
            core = jvm.gcore()
        texts += [front_end(core, line).complete().text for front_end in FRONT_ENDS]
    for text in texts:
        assert tags_in(text) == tags_in(said["text"])
        assert summary_part(text) == summary_part(said["text"])


def test_known_queue_length(target, front_end):
    text = front_end(target, "refs queues").complete().text
    assert ": length 700, recorded 700\n  owner: static Refs.backlog\n" in text


def test_sound_vm_passes(target, front_end):
    report = front_end(target, "check --heap --json").json
    assert [each for each in report["findings"] if each["severity"] == "error"] == []
    wanted = {"nmt.region-sums", "refs.queue-length", "barriers.card-count", "heap.missed-barrier"}
    assert wanted <= set(report["checked"])


def test_altered_counter_is_named(core, front_end):
    with hsprobe.open_core(core.path) as vm:
        heap = vm.nmt.summary().tags[0].mmap
    assert_named(core, "nmt.region-sums", heap.address, 1 << 40, front_end=front_end)


def test_altered_references_and_barriers_are_named(core):
    with hsprobe.open_core(core.path) as vm:
        queue, barriers = vm.refs.queues().queues[0].address, vm.barriers()
        length = field_address(vm, queue, "queueLength")
        holder = vm.heap.java_class("Refs").old[7].address_
        slot, young = field_address(vm, holder, "young"), vm.heap.object(holder).young.address_
        active = barriers.threads[0].address + next(
            each.offset for each in vm.layout_of("SATBMarkQueue").fields if each.name == "_active"
        )
    assert_named(core, "refs.queue-length", length, 690, at=queue)
    assert_named(core, "barriers.card-count", barriers.sets[1].address, 10**9)
    assert_named(core, "barriers.satb-active", active, 1, 1, at=barriers.threads[0].address)
    assert_named(core, "heap.reference", slot, core.read(slot, 4) + 8, 4)
    assert_named(core, "heap.object-class", young + 8, 0xDEAD1, 4, at=young)


def test_regions_and_histogram_equal_jcmd(jvm, front_end):
    theirs = of_workload(histogram_rows(jcmd_histogram(jvm, "-all")), "Refs$")
    assert (
        of_workload(histogram_rows(front_end(jvm, "heap histo").complete().text), "Refs$") == theirs
    )
    info = jvm.jcmd("GC.heap_info")
    regions = front_end(jvm, "heap regions --json").json["regions"]
    young, survivors = map(int, re.search(r"(\d+) young \(\w+\), (\d+) survivors", info).groups())
    assert sum(each["generation"] == "young" for each in regions) == young
    assert sum(each["type"] == "survivor" for each in regions) == survivors


def test_the_stores_are_in_cards_and_queues(core):
    """3,000 objects of 16 bytes in a row cover 94 cards or so."""
    counters = {
        (c["group"], c["name"]): c["value"] for c in cli(core, "barriers --json").json["counters"]
    }
    queued = sum(
        counters["dirty card queues", n] for n in ("completed entries", "entries in Java threads")
    )
    assert 3000 * 16 // 512 <= queued <= counters["card table", "dirty"] + 1


def test_front_ends_print_the_same(core, front_end):
    for line in ("nmt regions --tag mtGC", "heap regions", "refs discovered --all", "barriers"):
        assert front_end(core, line).complete().text == cli(core, line).text


def test_properties_equal_jcmd(jvm):
    theirs = dict(re.findall(r"^([\w.]+)=([^\\\n]*)$", jvm.jcmd("VM.system_properties"), re.M))
    assert len(theirs) > 30
    assert cli(jvm, "props --json").json["properties"].items() >= theirs.items()


def test_nmt_off(system_jdk, front_end):
    with Jvm(system_jdk, "Idle") as jvm:
        answer = front_end(jvm, "nmt summary")
    assert (answer.status, answer.text) == (2, "")
    assert "-XX:NativeMemoryTracking=summary" in answer.errors


def test_rules_can_be_chosen_and_skipped(core):
    checked = cli(core, "check --only nmt --only refs.q* --skip nmt.overlap --json").json["checked"]
    assert {"nmt.region-sums", "refs.queue-length"} <= set(checked)
    assert not {"nmt.overlap", "refs.discovered-length", "barriers.card-count"} & set(checked)
    answer = cli(core, "check --skip nothing")
    assert answer.status == 2
    assert "check --list" in answer.errors

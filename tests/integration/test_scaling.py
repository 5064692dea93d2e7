"""No command's work grows faster than the JVM, which stands still for as long as it takes."""

import pytest

from hsprobe import _core
from tests.harness import Jvm, cli
from tests.harness.every_command import Recorder, command_lines

CROWD = {
    "buffers": 1000,
    "finalizable": 1000,
    "queues": 200,
    "loaders": 200,
    "mappings": 100,
    "monitors": 60,
    "locks": 60,
    "nesting": 5,
}
SAMPLES = {"Arrival$Marker": "Crowd$Link", "Arrival.describe": "Crowd.nest"}
OPTIONS = ["threads --locks", "threads --group", "heap histo --live"]


def grow(jvm, times):
    for kind, count in CROWD.items():
        jvm.tell(f"{kind} {count * times or 1}")


def count_reads(jvm):
    """By command. The layouts are fitted by then, and each pause drops what was cached."""
    recorder = Recorder(["--pid", str(jvm.pid)])
    baseline = jvm.folder / "baseline.json"
    baseline.write_text(recorder.answer(["nmt", "summary", "--json"]).complete().text)
    recorder.answer(["info"])
    with recorder.vm.paused():
        address = recorder.vm.heap.java_class("Crowd").first.address_
    lines = command_lines({"object": address}, baseline)
    counts = {}
    for name, words in (lines | {line: line.split() for line in OPTIONS}).items():
        before = _core.count_reads(recorder.vm._session)
        for theirs, ours in SAMPLES.items():
            words = [word.replace(theirs, ours) for word in words]
        with recorder.vm.paused():  # so that it runs once, with no rehearsal
            answer = recorder.answer(words)
        assert answer.status != 2 or name.startswith("jfr"), (name, answer.errors)
        counts[name] = _core.count_reads(recorder.vm._session) - before
    recorder.close()
    return counts


@pytest.fixture(scope="module")
def jvm(system_jdk):
    with Jvm(system_jdk, "Crowd", "-Xint", "-Xmn40m", "-XX:NativeMemoryTracking=detail") as jvm:
        yield jvm


def test_each_command_is_linear(jvm, monkeypatch):
    """Three equal steps add equal work, or five times as much at the last if it is quadratic."""
    monkeypatch.chdir(jvm.folder)
    counts = []
    for times in (0, 1, 1, 1):
        grow(jvm, times)
        counts.append(count_reads(jvm))
    empty, one, two, three = counts
    assert one["refs direct"] - empty["refs direct"] > CROWD["buffers"]
    steps = {name: (one[name] - empty[name], three[name] - two[name]) for name in empty}
    assert {
        name: (first, last)
        for name, (first, last) in steps.items()
        if last > 1.5 * first + 0.05 * empty[name] + 1000
    } == {}


def test_the_holder_of_a_long_chain(jvm):
    grow(jvm, 1)
    groups = cli(jvm, "refs direct --json").json["groups"]
    (pool,) = (each for each in groups if each["holder"] == "static Crowd.pool")
    assert pool["count"] == jvm.facts["buffers"]
    (links,) = cli(jvm, "refs finalizers --json").json["classes"]
    assert links["holders"] == [{"name": "static Crowd.chain", "count": jvm.facts["finalizable"]}]

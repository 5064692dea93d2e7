"""What is read from the copy of a running JVM is what jcmd says, and what is read in place."""

import signal
import warnings

import pytest

import hsprobe
from hsprobe import _core
from tests.harness import Core, Jdk, Jvm, cli
from tests.harness.collectors import FLAGS, among, cases
from tests.harness.every_command import Recorder, assert_same
from tests.harness.heap import histogram_rows, jcmd_histogram, of_workload
from tests.harness.live import thread_states

CASES = [
    *cases(["Parallel"], among("conda-8")),
    *cases(["ZGC"], among("conda-17")),  # which maps its heap three times
    *cases(["G1", "ZGC", "Shenandoah"], among("conda-25")),
]
LINES = ("heap histo", "heap histo --live", "heap regions", "bt --all --locals", "class list")
STOPS = 3


@pytest.fixture(scope="module", params=CASES)
def jvm(request):
    name, collector = request.param
    with Jvm(Jdk.named(name), "Moments", *FLAGS[collector], "-XX:TieredStopAtLevel=1") as jvm:
        jvm.tell("chain 50000")
        jvm.tell("ballast 8")
        yield jvm


def test_an_idle_jvm(jvm):
    expected = of_workload(histogram_rows(jcmd_histogram(jvm)), "Moments$L")
    assert expected["Moments$Link"][0] == 50000
    answer = cli(jvm, "heap histo --live")
    assert "to copy" in answer.errors
    assert of_workload(histogram_rows(answer.text), "Moments$L") == expected
    core = Core(jvm.folder / "snapshot", jvm.jdk.tool("java"))
    assert "to copy" in cli(jvm, f"snapshot {core.path}").complete().errors
    assert of_workload(histogram_rows(cli(core, "heap histo --live").text), "Moments$L") == expected
    core.path.unlink()


@pytest.mark.parametrize("then", ["chain 0", "gc"])
def test_free_heap_that_is_used_again_before_the_pause(jvm, then, monkeypatch):
    """Its garbage has been copied by then."""
    for line in ("ballast 16", "drop", "gc"):
        jvm.tell(line)
    prepare, path = _core.prepare_copy, jvm.folder / "snapshot"

    def prepare_and_allocate(*arguments):
        prepare(*arguments)
        jvm.tell("chain 30000")
        jvm.tell(then)

    with monkeypatch.context() as patch, hsprobe.attach(jvm.pid) as vm:
        patch.setattr(_core, "prepare_copy", prepare_and_allocate)
        vm.snapshot(path)
    ours = cli(Core(path, jvm.jdk.tool("java")), "heap histo --live").text
    path.unlink()
    rows = (histogram_rows(each)["Moments$Link"] for each in (ours, jcmd_histogram(jvm)))
    assert next(rows) == next(rows)


def test_a_copy_for_good_has_all_of_the_heap(jvm):
    with hsprobe.attach(jvm.pid) as vm, vm.at_one_moment() as copy:
        assert copy.search(b"java/lang/String").problems == ()


def test_a_busy_jvm(jvm):
    jvm.tell("run")
    recorder = Recorder(["--pid", str(jvm.pid)])
    recorder.answer(["info"])
    for _ in range(STOPS):
        assert_one_moment(recorder.vm)
        jvm.process.send_signal(signal.SIGSTOP)
        try:
            while not set(thread_states(jvm.pid).values()) <= {b"T", b"Z", b"X"}:
                continue
            copied = {line: recorder.answer(line.split()) for line in LINES}
            with recorder.vm.paused():
                in_place = {line: recorder.answer(line.split()) for line in LINES}
        finally:
            jvm.process.send_signal(signal.SIGCONT)
        assert_same(copied, in_place)
    recorder.close()


def assert_one_moment(vm):
    """Between the two arrays the whole heap is walked, and they change thousands of times."""

    def lengths():
        statics = vm.heap.java_class("Moments")
        left = len(statics.lefts)
        vm.heap.histogram()
        return left, len(statics.rights)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hsprobe.PartialResultWarning)
        left, right = vm.briefly(lengths)
    assert (left - right) % 500 in (0, 1)

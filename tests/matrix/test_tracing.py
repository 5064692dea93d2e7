"""The walks on one thread and on many, and under ThreadSanitizer, on a heap with no locality."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

import hsprobe
from tests.harness import ROOT, Jdk, Jvm, cli, gdb, patched
from tests.harness.collectors import FLAGS, cases
from tests.harness.front_ends import TIMEOUT, run
from tests.harness.heap import histogram_rows
from tests.harness.hprof import Hprof

THREADED = "build/threaded/_core.abi3.so"
CASES = [
    *cases(["G1", "Parallel", "Shenandoah", "ZGC"], ["conda-25"]),
    *cases(["ZGC"], ["conda-11", "conda-17"]),
]
LINES = [
    "heap histo",
    "heap histo --live",
    "heap objects Tangle$Late --limit 9999",
    "heap histo --retained",
    "heap leaks",
    "heap referrers Tangle.list.next",
    "check --heap",
]


@pytest.fixture(scope="module", params=CASES)
def tangle(request):
    name, collector = request.param
    with Jvm(Jdk.named(name), "Tangle", *FLAGS[collector], "-Xmx160m") as jvm:
        # The shell reads a copy of the process, and a debugger reads it in place.
        live = {way: way(jvm, "heap histo --live").complete().text for way in (cli, gdb)}
        yield jvm, collector, jvm.abort(), live


def on_threads(count, core, line):
    env = {**os.environ, "HSPROBE_THREADS": str(count), "HSPROBE_GRAPH_CACHE": "0"}
    return run("--core", core.path, *line.split(), env=env)


def counts_in(text, jvm):
    rows = histogram_rows(text)
    return {name: rows[f"Tangle${name}"][0] for name in jvm.facts}


def test_what_is_reachable_is_what_the_workload_left_so(tangle):
    jvm, _, core, live = tangle
    assert 50_000 < jvm.facts["Cell"] < 150_000
    assert counts_in(cli(core, "heap histo --live").complete().text, jvm) == jvm.facts
    assert {way: counts_in(text, jvm) for way, text in live.items()} == dict.fromkeys(
        live, jvm.facts
    )
    with hsprobe.open_core(core.path) as vm:
        retained = {row.name: row.instances for row in vm.heap.retained_histogram()}
        assert {name: retained[f"Tangle${name}"] for name in jvm.facts} == jvm.facts
        assert len(vm.heap.objects("Tangle$Late", live=True)) == jvm.facts["Late"]
        assert vm.check(heap=True).errors == ()


@pytest.mark.parametrize("line", LINES)
def test_one_thread_and_many_answer_alike(tangle, line):
    one, many = (on_threads(count, tangle[2], f"{line} --json").complete() for count in (1, 7))
    assert one.text == many.text


def test_one_thread_and_many_dump_alike(tangle, tmp_path):
    jvm, _, core, _ = tangle
    dumps = []
    for count in (1, 7):
        on_threads(count, core, f"heap dump {tmp_path}/{count} --live").complete()
        dumps.append(Hprof(tmp_path / str(count)))
    one, many = dumps
    assert (one.defined, one.used, one.instances) == (many.defined, many.used, many.instances)
    assert not many.dangling
    assert {name: many.count(f"Tangle${name}") for name in jvm.facts} == jvm.facts


@pytest.mark.parametrize("tangle", cases(["G1"], ["conda-25"]), indirect=True)
def test_a_dump_in_parts_defines_each_id(tangle, tmp_path, monkeypatch):
    jvm, _, core, _ = tangle
    with hsprobe.open_core(core.path) as vm:
        strands = [each.address_ for each in vm.heap.objects("Tangle$Strand")]
        lowest, far = min(strands), max(each.address_ for each in vm.heap.objects("Tangle$Late"))
    assert far - lowest > 4 << 20
    assert far < 1 << 32  # so that a reference is the plain address

    def dump(megabytes):
        monkeypatch.setenv("HSPROBE_MEMORY", str(megabytes))
        totals = cli(core, f"heap dump {tmp_path}/dump --force --json").json
        written = Hprof(tmp_path / "dump")
        assert (written.dangling, totals["bytes"]) == (set(), (tmp_path / "dump").stat().st_size)
        assert written.count("Tangle$Strand") == len(strands) >= jvm.facts["Strand"]
        return written.defined, totals["cleared_references"]

    defined, cleared = dump(1000)
    assert dump(4) == (defined, cleared)
    with patched(core, lowest + 12, far + 8, 4):
        assert dump(4) == (defined, cleared + 1)


def test_each_damaged_reference_is_named_on_any_number_of_threads(tangle):
    jvm, collector, core, _ = tangle
    with hsprobe.open_core(core.path) as vm:
        holders = [each.address_ for each in vm.heap.java_class("Tangle").strands][::5]
    offset, size = (16, 8) if collector == "ZGC" else (12, 4)
    with ExitStack() as patches:
        for slot in (holder + offset for holder in holders):
            value = core.read(slot, size)
            # Into the middle of its object. ZGC may have used that page anew, so there, past all.
            shift = 12 + (value >> 12 & 0xF).bit_length() if jvm.jdk.release >= 25 else 0
            step = 1 << 30 << shift if collector == "ZGC" else 8
            patches.enter_context(patched(core, slot, value + step, size))
        one, many = (on_threads(count, core, "check --heap --json") for count in (1, 7))
    assert (one.status, one.text) == (1, many.text)
    named = [each for each in json.loads(one.text)["findings"] if each["rule"] == "heap.reference"]
    assert [int(each["address"], 16) - offset for each in named] == sorted(holders)


@pytest.mark.parametrize("tangle", cases(["G1"], ["conda-25"]), indirect=True)
def test_of_too_many_problems_any_number_of_threads_lists_the_same(tangle):
    core = tangle[2]
    with hsprobe.open_core(core.path) as vm:
        cells = [each.address_ for each in vm.heap.objects("Tangle$Late", live=True)][::3]
    assert len(cells) > 150
    with ExitStack() as patches:
        for address in cells:
            patches.enter_context(patched(core, address + 8, 0, 4))
        answers = [on_threads(count, core, "heap histo --live --json") for count in (1, 4, 7)]
    assert {each.status for each in answers} == {3}
    assert len({each.text for each in answers}) == 1
    listed = [each["address"] for each in json.loads(answers[0].text)["problems"]]
    assert listed == [*map(hex, cells[:100]), None]


def test_thread_sanitizer_finds_no_race(tangle, tmp_path):
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", THREADED], cwd=ROOT, check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libtsan.so"], text=True).strip()
    settings = [f"LD_PRELOAD={runtime}", "TSAN_OPTIONS=exitcode=66:halt_on_error=1"]
    # The runtime of gcc 12 knows only where an older kernel puts mappings.
    python = ["setarch", "-R", "env", *settings, "HSPROBE_THREADS=4", "HSPROBE_GRAPH_CACHE=0"]
    python += [sys.executable, "-m", "tests.other_build", THREADED, "--core", tangle[2].path]
    for line in ("heap histo", "check --heap", "heap leaks", f"heap dump {tmp_path}/dump"):
        done = subprocess.run(
            [*python, *line.split()], cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT
        )
        assert done.returncode == 0, f"{line}:\n{done.stderr}"
        assert done.stdout


@pytest.mark.parametrize("count", ["0", "two", "-1"])
def test_a_bad_number_of_threads_is_refused(tangle, count):
    answer = on_threads(count, tangle[2], "heap histo")
    assert (answer.status, answer.text) == (2, "")
    assert "HSPROBE_THREADS must be a number" in answer.errors

"""Tomcat under load with the OpenTelemetry agent, against jcmd."""

import re
import time

import pytest

import hsprobe
from tests.harness import Core, Jdk, cli
from tests.harness.agents import assert_threads_equal, inside_jcmd
from tests.harness.collectors import FLAGS, among
from tests.harness.every_command import ask_all, command_lines
from tests.harness.heap import histogram_rows, without_fillers
from tests.harness.hprof import Hprof
from tests.harness.nmt import exact_scale, inside_report, summary_part, tags_in
from tests.harness.oracles import assert_flags_equal_jcmd, assert_properties_equal_jcmd
from tests.harness.tomcat import tomcat

SESSIONS, HELD, CLIENTS = 40, 5, 4
TURNED_OFF = re.compile(r"Start it with -XX:")
C2 = "-XX:TieredStopAtLevel=4"
SETUPS = {
    "conda-11": FLAGS["G1"],
    "conda-17": FLAGS["Parallel"],
    "conda-21": [*FLAGS["G1"], C2],
    "conda-25": [*FLAGS["G1"], "-XX:+UseCompactObjectHeaders"],
}


@pytest.fixture(scope="module", params=among(*SETUPS))
def server(request):
    flags = [*SETUPS[request.param], "-XX:NativeMemoryTracking=summary"]
    with tomcat(Jdk.named(request.param), *flags) as jvm:
        for line in ("order 1000", f"login {SESSIONS}", f"hold {HELD}"):
            jvm.tell(line)
        assert jvm.facts["traced"] == 1000 + SESSIONS + HELD
        yield jvm


@pytest.fixture
def loaded(server):
    server.tell("start")
    yield server
    server.tell("stop")


def test_histogram_equals_jcmd(loaded):
    with inside_jcmd(
        loaded, "HeapInspection::heap_inspection", "GC.class_histogram", "-all"
    ) as said:
        ours = cli(loaded, "heap histo").complete().text
        report = cli(loaded, "check --heap --json").json
    theirs = said["text"].replace("@)", ")")  # JDK 11's form for a module that has no version
    assert without_fillers(histogram_rows(ours)) == without_fillers(histogram_rows(theirs))
    assert histogram_rows(ours)["WebShop$Cart"][0] == SESSIONS
    assert {"heap.object-class", "heap.reference"} <= set(report["checked"])


def test_threads_equal_jcmd(loaded):
    with inside_jcmd(loaded, "Threads::print_on", "Thread.print", "-l") as said:
        ours = cli(loaded, "threads --heap").complete().text
    assert said["text"].count("\tat WebShop$Checkout.pay(") == HELD
    assert_threads_equal(ours, said["text"], loaded.jdk.release)


def test_nmt_summary_equals_jcmd(server):
    """jcmd copies the counters while other threads run, so they must stand still: the requests in
    flight are the held ones, and the compilers have caught up."""
    while "::" in server.jcmd("Compiler.queue"):
        time.sleep(0.5)
    scale = exact_scale(server.jdk)
    with inside_report(server, "summary", scale) as said:
        ours = cli(server, f"nmt summary --scale {scale}").complete().text
    assert tags_in(ours) == tags_in(said["text"])
    assert summary_part(ours) == summary_part(said["text"])


@pytest.fixture(scope="module")
def dumped(server):
    """A core taken under load."""
    baseline = server.folder / "baseline.json"
    baseline.write_text(cli(server, "nmt summary --json").complete().text)
    said = {"flags": server.jcmd("VM.flags", "-all"), "props": server.jcmd("VM.system_properties")}
    server.tell("start")
    core = Core(server.folder / "core", server.jdk.tool("java"))
    for _ in range(10):
        with inside_jcmd(server, "Threads::print_on", "Thread.print"):
            cli(server, f"snapshot --force {core.path}").complete()
        # This safepoint may follow a collection's at once, and answers are then rightly partial.
        if "had just claimed room" not in cli(core, "heap histo").errors:
            break
    server.tell("stop")
    return core, baseline, said


def test_flags_and_properties_equal_jcmd(dumped):
    core, _, said = dumped
    assert_flags_equal_jcmd(cli(core, "flags --all --json").json, said["flags"])
    assert_properties_equal_jcmd(cli(core, "props --json").json, said["props"])


def test_a_live_dump_holds_the_application_and_no_dangling_id(dumped, tmp_path):
    cli(dumped[0], f"heap dump --live {tmp_path}/dump").complete()
    dump = Hprof(tmp_path / "dump")
    assert dump.dangling == set()
    assert dump.count("WebShop$Cart") == SESSIONS
    assert 1000 <= dump.count("WebShop$Order") <= 1000 + CLIENTS
    assert len(dump.classes_named("java/lang/Thread")) == 1


def test_every_command_answers_in_full(dumped):
    core, baseline, _ = dumped
    with hsprobe.open_core(core.path) as vm:
        address = vm.heap.java_class("WebShop").stock.address_
    own = {"Arrival$Marker": "WebShop$Cart", "Arrival.describe": "WebShop.get"}
    lines = command_lines({"object": address}, baseline)
    for theirs, ours in own.items():
        lines = {name: [word.replace(theirs, ours) for word in lines[name]] for name in lines}
    answers = ask_all(lines, "--core", core.path)
    failed = {name: each.errors for name, each in answers.items() if each.status}
    unexcused = [f"{name}: {text}" for name, text in failed.items() if not TURNED_OFF.search(text)]
    assert not unexcused, "".join(unexcused)
    assert answers["heap objects"].text.count("WebShop$Cart") > 1

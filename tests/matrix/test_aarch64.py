"""AArch64 kernel cores from an emulated guest, against that guest's own jcmd.

CI takes one JDK, with pointer authentication. ARM_JDKS names others.
"""

import json
import os
import re

import pytest

from tests.harness import cli
from tests.harness.cores import PT_LOAD
from tests.harness.every_command import ask_all, command_lines
from tests.harness.front_ends import run
from tests.harness.guest_cores import IDLE, SUMMARY, GuestCores
from tests.harness.heap import histogram_rows, of_workload
from tests.harness.jfr import jfr_tool, printed_events
from tests.harness.jvm import Jdk
from tests.harness.nmt import tags_in
from tests.harness.oracles import assert_flags_equal_jcmd, assert_properties_equal_jcmd
from tests.harness.thread_dumps import assert_equals_jcmd, java_frames, line_of, places

IS_SHORT = bool(os.environ.get("CI"))
EVERY = ["arm64-25"] if IS_SHORT else [f"arm64-{each}" for each in (11, 17, 21, 25, 27)]
NAMES = os.environ.get("ARM_JDKS", "").split() or EVERY
OTHERS = {
    "arm64-17": ["arrival ZGC", "crash 1"],
    "arm64-25": [
        *(f"arrival {each}" for each in ("ZGC", "Shenandoah", "Parallel", "Serial")),
        *("virtuals ZGC", "crash 0"),
    ],
}


def stages(kind, names=NAMES):
    """The usual one of that kind on each JDK, and outside CI its variants."""
    others = [(name, each) for name in NAMES if not IS_SHORT for each in OTHERS.get(name, ())]
    usual = [(name, kind) for name in NAMES if name in names]
    chosen = [*usual, *(each for each in others if each[1].startswith(kind))]
    return pytest.mark.parametrize("staged", chosen, ids="-".join, indirect=True)


@pytest.fixture(scope="module")
def guests():
    made = {}
    yield lambda *key: made.get(key) or made.setdefault(key, GuestCores(*key))
    for each in made.values():
        each.close()


@pytest.fixture
def staged(guests, request):
    name, stage = request.param
    return guests(name)[stage]


@stages("parked")
def test_threads_equal_jcmd(staged):
    said = staged.said["Thread.print -l"]
    assert_equals_jcmd(cli(staged.core, "threads --heap").complete().text, said, staged.release)
    dump = cli(staged.core, "threads --json").json
    own = {(each["name"], int(each["address"], 16)) for each in dump["vm_threads"]}
    (tid,) = re.findall(r'^"VM Thread" .*tid=(\w+)', said, re.M)
    assert ("VM Thread", int(tid, 16)) in own


@stages("parked")
def test_every_stack_unwinds_to_its_start_with_its_locals(staged):
    traces = {
        trace["name"]: trace
        for trace in cli(staged.core, "bt --all --locals --json").json["threads"]
    }
    assert {trace["frames"][-1]["native"]["module"] for trace in traces.values()} <= {
        "libc.so.6",
        "java",
    }
    for name, method in (("values", "values"), ("cold-values", "coldValues")):
        frames = [each for each in traces[name]["frames"] if each["java"]]
        (frame,) = (each for each in frames if each["java"]["method"]["name"] == method)
        assert (frame["java"]["kind"] == "interpreted") == (name == "cold-values")
        values = {each["name"]: each["value"] for each in frame["locals"]}
        asked = ("number", "wide", "real", "text", "letter", "half", "nothing")
        expected = ["7", str(1 << 40), "2.5", '"seven"', "'h'", "3.5", "null"]
        assert [values[each] for each in asked] == expected


@stages("parked", ["arm64-25"])
def test_the_stacks_hold_signed_addresses_of_compiled_code(staged):
    """Or the tests above would say nothing of pointer authentication."""
    (trace,) = cli(staged.core, "bt inlined --json").json["threads"]
    for kind in ("compiled", "native"):
        frames = [f for f in trace["frames"][1:] if (f["java"] or f)["kind"] == kind]
        saved = {
            staged.core.read(address)
            for address in range(int(trace["frames"][0]["sp"], 16), int(frames[-1]["sp"], 16), 8)
        }
        signed = {word % (1 << 48) for word in saved if word >> 48}
        assert signed & {int(frame["pc"], 16) for frame in frames}


@stages("arrival")
def test_histogram_flags_and_properties_equal_jcmd(staged):
    ours = histogram_rows(cli(staged.core, "heap histo --live").complete().text)
    theirs = histogram_rows(staged.said["GC.class_histogram"])
    assert ours["Arrival$Marker"][0] == staged.facts["markers"]
    assert of_workload(ours, "Arrival$M") == of_workload(theirs, "Arrival$M")
    # The attach listener has run on since, and an archived object is kept by its class.
    equal = [name for name in theirs if ours.get(name) == theirs[name]]
    assert len(equal) > 0.9 * len(theirs)
    assert_flags_equal_jcmd(
        cli(staged.core, "flags --all --json").json, staged.said["VM.flags -all"]
    )
    properties = cli(staged.core, "props --json").json
    assert_properties_equal_jcmd(properties, staged.said["VM.system_properties"])


@stages("arrival")
def test_nmt_equals_jcmd(staged):
    """The core is later than the report, which allocates under some of the tags."""
    ours = tags_in(cli(staged.core, "nmt summary --scale b").complete().text)
    theirs = tags_in(staged.said[SUMMARY])
    for tag in ("Java Heap", "Class", "Code", "Other", "Module"):
        assert (tag, ours[tag]) == (tag, theirs[tag])


def assert_every_command_answers(core, folder):
    baseline = folder / "baseline.json"
    baseline.write_text(cli(core, "nmt summary --json").complete().text)
    marker = re.search(r"0x\w+", cli(core, "heap objects 'Arrival$Marker'").complete().text)[0]
    lines = command_lines({"object": int(marker, 16)}, baseline)
    answers = ask_all(lines, "--core", core.path, "--sysroot", core.sysroot)
    failed = {name: each.errors for name, each in answers.items() if each.status}
    known = re.compile(r"hsprobe: (JFR is off|partial answer, without the heap's GC state:).*\n")
    assert {name: text for name, text in failed.items() if not known.fullmatch(text)} == {}
    return answers


@stages("arrival")
def test_every_command_answers_in_full(staged, tmp_path):
    answers = assert_every_command_answers(staged.core, tmp_path)
    assert re.search(
        rf"length {staged.facts['queued']},.*\n.*Arrival\.queue", answers["refs queues"].text
    )
    assert answers["report"].text.startswith("1. Nothing stands out")


@pytest.mark.parametrize("page_size", [4096] if IS_SHORT else [4096, 16384])
def test_each_page_size(guests, page_size, tmp_path):
    staged = guests("arm64-25", page_size)["arrival"]
    loads = [each for each in staged.core.program_headers if each[0] == PT_LOAD]
    assert {each[7] for each in loads} == {page_size}
    answers = assert_every_command_answers(staged.core, tmp_path)
    assert (
        histogram_rows(answers["heap histo"].text)["Arrival$Marker"][0] == staged.facts["markers"]
    )


@stages("crash", ["arm64-25"])
def test_a_crash(staged):
    (log,) = staged.core.path.parent.glob("hs_err_pid*.log")
    text = log.read_text(errors="replace")
    (trace,) = cli(staged.core, "bt --json").json["threads"]
    kinds = [frame["kind"] for frame in trace["frames"]]
    faulting = trace["frames"][kinds.index("signal") + 1]
    assert int(faulting["pc"], 16) == int(re.search(r" at pc=(\w+)", text)[1], 16)
    assert [each for each in places(java_frames(trace)) if each[0].startswith("Mishaps.")][
        -3:-1
    ] == [
        ("Mishaps.compiled", line_of("Mishaps", "store(address)")),
        ("Mishaps.lambda$main$0", line_of("Mishaps", "compiled(8)")),
    ]
    assert "writing address 0x8, which is null+0x8" in cli(staged.core, "report").complete().text
    listing = cli(staged.core, "disassemble").complete().text
    assert re.search(r"^=> \w+ \S+ +st.*; writes 8 bytes at 0x8$", listing, re.M)
    ours = dict(re.findall(r"^x(\d+) +(0x\w+)", cli(staged.core, "registers").text, re.M))
    assert ours == dict(re.findall(r"^R(\d+)=(0x\w{16})$", text, re.M))


@stages("parked", ["arm64-25"])
@pytest.mark.parametrize("debugger", ["gdb", "lldb"])
def test_a_debuggers_own_bt(staged, debugger):
    (tid,) = re.findall(r'^"inlined" .* nid=(\d+)', staged.said["Thread.print -l"], re.M)
    if debugger == "gdb":
        select = f"python next(t for t in gdb.selected_inferior().threads() if t.ptid[1] == {tid})"
        steps = ["-nx", "-batch", "-ex", f"{select}.switch()", "-ex", "bt 50", "-ex", "jvm info"]
    else:
        select = f"script lldb.debugger.GetSelectedTarget().process.SetSelectedThreadByID({tid})"
        steps = ["-x", "-b", "-o", select, "-o", "bt 50", "-o", "jvm info"]
    said = run(debugger, "--core", staged.core.path, "--sysroot", staged.core.sysroot, *steps).text
    order = (
        r"Unsafe_Park.*Parked.gate.*Parked.inner.*Thread.run.*thread_native_entry.*linux-aarch64"
    )
    assert re.search(order, said, re.S), said


@stages("virtuals", ["arm64-21", "arm64-25"])
def test_virtual_threads_equal_the_jdks_own_dump(staged):
    dump = json.loads((staged.core.path.parent / "threads.json").read_text())["threadDump"]
    theirs = {int(each["tid"]): each for it in dump["threadContainers"] for each in it["threads"]}
    ours = [
        each for each in cli(staged.core, "threads --json").json["threads"] if each["is_virtual"]
    ]
    assert len(ours) == IDLE + 7
    for thread in ours:
        stack = "\n".join(theirs[thread["id"]]["stack"])
        expected = re.findall(r"^(Virtuals\.[\w$]+)\(Virtuals.java:(\d+)", stack, re.M)
        own = [(name, str(line)) for name, line in places(thread["frames"])]
        assert [each for each in own if each[0].startswith("Virtuals.")] == expected != []
    (trace,) = cli(staged.core, "bt idle-3 --locals --json").json["threads"]
    held = {v["value"] for frame in trace["frames"] for v in frame["locals"] if v["name"] == "held"}
    assert [each.endswith("(a Virtuals$Held)") for each in held] == [True] * 3
    assert "Errors: 0" in cli(staged.core, "check --heap").complete().text


@stages("flight")
def test_the_jdks_jfr_reads_every_event_that_was_committed(staged, tmp_path):
    cli(staged.core, f"jfr dump {tmp_path}/recovered.jfr").complete()
    kinds = ["--events", "test.*,jdk.GarbageCollection"]
    said = jfr_tool(Jdk.named("conda-25"), "print", *kinds, tmp_path / "recovered.jfr")
    events = list(printed_events(said))
    own = [fields for name, fields in events if name.startswith("test.")]
    assert sorted(int(each["number"]) for each in own) == list(range(staged.facts["events"]))
    assert '"System.gc()"' in [fields.get("cause") for _, fields in events]
    lags = []
    for each in own:
        hours, minutes, seconds, millis = map(int, re.findall(r"\d+", each["startTime"])[:4])
        time = ((hours * 60 + minutes) * 60 + seconds) * 1000 + millis
        lags.append((time - int(each["wallMillis"]) + 1000) % 86_400_000 - 1000)
    assert abs(sorted(lags)[len(lags) // 2]) <= 50

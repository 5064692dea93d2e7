import json
import re

import pytest

from tests.harness import Jdk, Jvm, cli
from tests.harness.collectors import among
from tests.harness.maven import jars
from tests.harness.thread_dumps import (
    assert_equals_jcmd,
    java_frames,
    line_of,
    mishaps,
    parked,
    places,
)


@pytest.fixture(scope="module")
def still(jdk):
    """The core of the Parked workload, and what jcmd said just before."""
    with parked(jdk, "-XX:+UseG1GC") as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        core = jvm.abort()
        yield core, said, cli(core, "threads --json").json


def by_name(dump):
    return {thread["name"]: thread for thread in dump["threads"]}


def test_threads_equal_jcmd(still, jdk):
    core, said, dump = still
    assert_equals_jcmd(cli(core, "threads --heap").complete().text, said, jdk.release)
    own = {(each["name"], int(each["address"], 16)) for each in dump["vm_threads"]}
    listed = re.findall(r'^"(VM Thread|VM Periodic.*|.*GC Thread.*)" .*tid=(\w+)', said, re.M)
    assert len(listed) >= 2
    assert {(name, int(tid, 16)) for name, tid in listed} <= own


def test_the_hot_threads_stand_in_compiled_code(still):
    threads = by_name(still[2])
    inlined = {frame["method"]["name"]: frame["kind"] for frame in threads["inlined"]["frames"]}
    assert (inlined["inner"], inlined["middle"]) == ("inlined", "inlined")
    (frame,) = (f for f in threads["deoptimized"]["frames"] if f["method"]["name"] == "speculating")
    assert frame["is_deoptimized"]


def test_locks_have_their_owners_and_waiters(still):
    found = {
        (lock["kind"], lock["owner"] and lock["owner"]["name"]): (
            {each["name"] for each in lock["blocked"]},
            {each["name"] for each in lock["waiting"]},
        )
        for lock in still[2]["locks"]
        if (lock["blocked"] or lock["waiting"]) and re.search("Token|Reentrant", lock["class_name"])
    }
    assert found["monitor", "owner"] == ({"blocked-1", "blocked-2"}, set())
    assert found["monitor", "notifier"] == ({"relocker"}, set())
    assert found["monitor", None] == (set(), {"waiter"})
    assert found["synchronizer", "lock-owner"] == ({"lock-waiter"}, set())


def test_every_thread_unwinds_to_its_start_with_the_same_java_frames(still):
    core, _, dump = still
    traces = {
        trace["name"]: trace for trace in cli(core, "bt --all --locals --json").json["threads"]
    }
    for name, thread in by_name(dump).items():
        assert places(java_frames(traces[name])) == places(thread["frames"])
        assert traces[name]["frames"][-1]["native"]["module"].startswith("libc")
    for name, method in (("values", "values"), ("cold-values", "coldValues")):
        (frame,) = (
            f for f in traces[name]["frames"] if f["java"] and f["java"]["method"]["name"] == method
        )
        assert (frame["java"]["kind"] == "interpreted") == (name == "cold-values")
        values = {each["name"]: each["value"] for each in frame["locals"]}
        assert values["array"].endswith("(a int[] of length 3)")
        expected = ["7", str(1 << 40), "2.5", '"seven"', "'h'", "3.5", "null"]
        assert [
            values[each] for each in ("number", "wide", "real", "text", "letter", "half", "nothing")
        ] == expected


@pytest.mark.parametrize("name", among("conda-8", "conda-17", "conda-25"))
def test_a_real_program_equals_jcmd(name):
    jdk = Jdk.named(name)
    with Jvm(jdk, "Database", class_path=jars("com.h2database:h2:2.2.224")) as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        assert said.count("\tat org.h2.") > 20
        assert_equals_jcmd(cli(jvm, "threads --heap").complete().text, said, jdk.release)


@pytest.fixture(scope="module")
def unlucky(jdk):
    """The main thread in the middle of a deoptimization, and then the core of a crash."""
    with mishaps(jdk) as jvm:
        where = "'Deoptimization::unpack_frames(JavaThread*, int)'"
        with jvm.stopped_at(where, lambda: jvm.tell("deoptimize", wait=False)):
            main = by_name(json.loads(cli(jvm, "threads --no-heap --json").text))["main"]
        jvm.wait_until_ready()
        yield main, jvm.crash("crash")


def test_a_redefined_method_and_a_crash_in_compiled_code(unlucky):
    core = unlucky[1]
    (log,) = core.path.parent.glob("hs_err_pid*.log")
    pc = re.search(r" at pc=(\w+)", log.read_text(errors="replace"))[1]
    (trace,) = cli(core, "bt --json").json["threads"]
    threads = by_name(cli(core, "threads --json").json)
    kinds = [frame["kind"] for frame in trace["frames"]]
    faulting = trace["frames"][kinds.index("java")]
    assert kinds[kinds.index("java") - 1] == "signal"
    assert (trace["name"], int(faulting["pc"], 16)) == ("main", int(pc, 16))
    assert faulting["java"]["tier"] == 4
    assert faulting["java"]["is_approximate"]
    ours = [
        place for place in places(java_frames(trace)) if not re.search("Unsafe|store", place[0])
    ]
    assert ours[:2] == [
        ("Mishaps.compiled", line_of("Mishaps", "store(address)")),
        ("Mishaps.lambda$main$0", line_of("Mishaps", "compiled(8)")),
    ]
    assert threads["main"]["is_crashed"]
    assert threads["main"]["frames"] == java_frames(trace)
    old = threads["redefined"]["frames"][2]
    assert places([old]) == [("Mishaps$Changing.stay", line_of("Mishaps", "LockSupport.park"))]
    assert old["method"]["is_retired"]


def test_a_frame_that_is_being_deoptimized(unlucky):
    main = unlucky[0]
    assert places(main["frames"])[:2] == [
        ("Mishaps.surprised", line_of("Mishaps", "value < 0")),
        ("Mishaps.lambda$main$0", line_of("Mishaps", "surprised(-1)")),
    ]
    assert main["frames"][0]["is_deoptimized"]
    assert places(main["frames"])[-1][0] == "Mishaps.main"

import json
import re
import time

import pytest

import hsprobe
from tests.harness import cli, patched
from tests.harness.front_ends import lldb_session, run
from tests.harness.thread_dumps import (
    assert_equals_jcmd,
    comparable,
    line_of,
    mishaps,
    parked,
    parse,
)


@pytest.fixture(scope="module")
def still(system_jdk):
    with parked(system_jdk) as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        yield jvm.abort(), said


@pytest.fixture(scope="module")
def crashed(system_jdk):
    with mishaps(system_jdk) as jvm:
        yield jvm.crash("crash")


def jcmd_frames(said, thread):
    return [
        re.match(r"at ([^(]*)", line)[1] for line in parse(said)[thread].lines if line[0] == "a"
    ]


def plain_gdb(target, *steps):
    """With Debian's own unwinder loaded, and the unwind info that -readnever would skip."""
    opening = [target.java, target.path] if hasattr(target, "path") else ["-p", target.pid]
    options = ["-nx", "-batch", "-iex", "set debug-file-directory /nonexistent"]
    return run("gdb", *options, *opening, *(f"-ex={step}" for step in steps)).text


def stack_with(text, frame, separator):
    (found,) = (part for part in text.split(separator) if frame in part)
    return found


def test_every_front_end_prints_the_dump(still, front_end, system_jdk):
    core, said = still
    assert_equals_jcmd(front_end(core, "threads --heap").complete().text, said, system_jdk.release)


def test_bt_starts_from_the_crash_in_every_front_end(crashed, front_end):
    text = front_end(crashed, "bt").complete().text
    order = r'"main" \(crashed\).*abort.*<signal handler called>.*Mishaps.compiled.*JavaMain'
    assert re.search(order, text, re.S)


def test_gdbs_own_bt(still):
    core, said = still
    text = plain_gdb(core, "thread apply all bt")
    for thread, mark in (("inlined", "Parked.inner"), ("reflected", "Parked.classLocked")):
        stack = stack_with(text, mark, "\nThread ")
        assert re.findall(r" in (\S+) \[(?!clone)", comparable(stack)) == jcmd_frames(said, thread)
        assert re.search(
            r"Parker::park.*Unsafe.park.*call_stub.*JavaCalls::.*thread_native_entry", stack, re.S
        )
    assert f" at Parked.java:{line_of('Parked', 'return inner(')}" in text
    assert "Backtrace stopped" not in text


def test_gdbs_own_bt_after_a_crash(crashed):
    order = r"<signal handler called>.*Mishaps.compiled \[compiled.*Mishaps.main.*JavaMain"
    assert re.search(order, plain_gdb(crashed, "bt"), re.S)


def test_gdbs_own_bt_follows_a_live_process_from_stop_to_stop(system_jdk):
    with mishaps(system_jdk) as jvm:
        steps = [
            "thread apply all -s -q bt",
            "break Deoptimization::uncommon_trap",
            f"shell echo deoptimize > /proc/{jvm.pid}/fd/0",
            "continue",
            r"echo <<<\n",
            "bt",
            "jvm bt",
        ]
        before, _, after = plain_gdb(jvm, *steps).partition("<<<")
    assert re.search(r"FileInputStream.readBytes.*Workload.ready.*Mishaps.main", before, re.S)
    assert len(re.findall(r"Mishaps.surprised.*\n.*Mishaps.lambda\$main", after)) == 2
    assert "Workload.ready" not in after


def test_lldbs_own_bt(still, crashed):
    core, said = still
    text = lldb_session(core, "bt all").text
    for thread, mark in (("inlined", "Parked.inner"), ("reflected", "Parked.classLocked")):
        stack = stack_with(text, mark, " thread #")
        assert re.findall(r"java-frames`([^ <]+)", comparable(stack)) == jcmd_frames(said, thread)
        assert re.search(r"Parker::park.*Unsafe.park.*call_stub.*JavaCalls::", stack, re.S)
    assert re.search(
        "Mishaps.compiled.*Mishaps.main.*JavaMain", lldb_session(crashed, "bt").text, re.S
    )


@pytest.mark.parametrize("garbage", [0, 0x4141414141414141, "itself"])
def test_a_bad_frame_ends_that_stack_alone(still, garbage):
    core, said = still
    (trace,) = cli(core, "bt latched --json").json["threads"]
    frames = [frame for frame in trace["frames"] if frame["java"]]
    assert frames[3]["java"]["kind"] == frames[4]["java"]["kind"] == "interpreted"
    link = int(frames[3]["fp"], 16)
    with patched(core, link, link if garbage == "itself" else garbage):
        answer = cli(core, "threads")
    assert answer.status == 3
    ours, theirs = parse(answer.text), parse(said)
    assert ours["latched"].lines[:5] == theirs["latched"].lines[:5]
    assert [line.partition(":")[0] for line in ours["latched"].lines[5:]] == ["<stack ends early"]
    assert ours["inlined"] == theirs["inlined"]
    assert "Found 2 deadlocks." in answer.text


def test_a_deadlock_between_class_initializers(system_jdk):
    with parked(system_jdk) as jvm:
        jvm.tell("initialize")
        while jvm.jcmd("Thread.print").count("Class initialization monitor") < 2:
            time.sleep(0.1)
        said = jvm.jcmd("Thread.print", "-l")
        text, dump = cli(jvm, "threads").text, json.loads(cli(jvm, "threads --json").text)
    assert parse(text)["initializer-0"] == parse(said)["initializer-0"]
    (steps,) = (each["steps"] for each in dump["deadlocks"] if "initializer" in str(each))
    wanted = {(step["thread"]["name"], step["wants"]["class_name"]) for step in steps}
    assert wanted == {("initializer-0", "Parked$Second"), ("initializer-1", "Parked$First")}


def test_a_pc_gives_its_inlining_chain(still):
    with hsprobe.open_core(still[0]) as vm:
        (trace,) = vm.stacks.backtrace("inlined")
        frame = next(
            each for each in trace.frames if each.java and each.java.method.name == "inner"
        )
        chain = vm.stacks.describe(frame.pc).inlining
        assert [(each.method.name, each.line) for each in chain[:2]] == [
            ("inner", line_of("Parked", "synchronized (held)") + 1),
            ("middle", line_of("Parked", "return inner(")),
        ]
        assert vm.stacks.describe(frame.java.method.address).method.name == "inner"
        assert vm.stacks.describe(frame.sp).kind is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bt nobody", "there is no thread `nobody`"),
        ("bt 99999999999999", "there is no thread"),
        ("bt mian", "there is no thread `mian`. Try "),
        ("bt Thread", "`Thread` is a part of several threads' names"),
        ("bt 0", "there is no thread"),
        ("bt main --all", "not both"),
        ("profile indexOf", "names no method"),
        ("profile Strnig.indexOf", "Try java.lang.String"),
        ("profile Parked.nothing", "declares no method `nothing`"),
        ("profile Parked.gate --megamorphic", "not both"),
    ],
)
def test_bad_input(still, line, message):
    answer = cli(still[0], line)
    assert (answer.status, answer.text) == (2, "")
    assert message in answer.errors


def test_profile_and_code_in_every_front_end(still, front_end):
    assert "invokestatic Parked.inner: count" in front_end(still[0], "profile Parked.middle").text
    assert "C2 compile queue: none waiting" in front_end(still[0], "code").complete().text


def test_a_part_of_one_name_will_do(still):
    assert cli(still[0], "bt dispatcher --json").json["threads"][0]["name"] == "Signal Dispatcher"
    methods = cli(still[0], "profile String.indexOf --json").json["methods"]
    assert {each["method"]["class_name"] for each in methods} == {"java.lang.String"}

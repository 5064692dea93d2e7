"""What threads wait for. The expected values are what the Contended workload does."""

import json
import re
from pathlib import Path

import pytest

from tests.harness import Jdk, Jvm, cli
from tests.harness.collectors import among
from tests.harness.cores import copied, patched
from tests.harness.thread_dumps import assert_equals_jcmd, corrected, line_of, parked, parse


@pytest.fixture(scope="module", params=among("conda-8", "conda-11", "conda-21", "conda-25"))
def contended(request):
    with Jvm(Jdk.named(request.param), "Contended", "-XX:+UseG1GC") as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        maps = Path(f"/proc/{jvm.pid}/maps").read_text()
        core = jvm.abort()
        core.release = jvm.jdk.release
        core.libjvm = int(re.search(r"^(\w+)-.*/libjvm.so$", maps, re.M)[1], 16)
        yield core, cli(core, "threads --json").json, said


def names(threads):
    return {each["name"] for each in threads}


def numbered(name, count):
    return {f"{name}-{number}" for number in range(count)}


def awaited_by(dump, name):
    (lock,) = (each for each in dump["locks"] if name in names(each["blocked"] + each["waiting"]))
    return lock


def test_a_lock_whose_owner_has_ended_comes_first(contended):
    _, dump, said = contended
    lock = dump["locks"][0]
    assert names(lock["blocked"]) == numbered("abandoned", 20)
    assert lock["owner"] is None
    assert (lock["absent_owner"]["name"], lock["absent_owner"]["has_ended"]) == (
        "forgot-unlock",
        True,
    )
    assert f"<{int(lock['object'], 16):#018x}>" in parse(said)["abandoned-0"].lines[1]
    (place,) = lock["places"]
    assert (place["threads"], place["frame"]["line"]) == (20, line_of("Contended", "// abandoned"))


@pytest.mark.parametrize(
    "waiters, role, state",
    [
        ({"upgrader", *numbered("reader", 12)}, "read-write lock", "1 read hold"),
        ({"writer", "late-reader"}, "read-write lock", "3 read holds"),
        (numbered("permit", 7), "semaphore", "1 free permit"),
        (numbered("latch", 6), "latch", "count 3"),
        (numbered("condition", 6) - {"condition-0"}, "condition", None),
        ({"condition-0"}, "lock", None),
        (numbered("future", 4), "future", None),
        (numbered("stamped", 3), "stamped lock", "write-locked"),
        ({"joiner"}, "end of a thread", None),
    ],
)
def test_whatever_threads_wait_for_is_listed(contended, waiters, role, state):
    lock = awaited_by(contended[1], min(waiters))
    assert names(lock["blocked"] + lock["waiting"]) == waiters
    assert (lock["role"], lock["state"]) == (role, state)


def test_the_holders_of_read_locks(contended):
    dump = contended[1]
    assert names(awaited_by(dump, "writer")["readers"]) == {"bystander", "read-holder"}
    assert awaited_by(dump, "writer")["absent_owner"] is None
    assert names(awaited_by(dump, "starved")["readers"]) == {"reading"}
    assert awaited_by(dump, "starved")["absent_owner"] is not None
    assert awaited_by(dump, "condition-0")["owner"]["name"] == "signaller"


def test_deadlocks_that_jstack_does_not_find(contended):
    found = {
        frozenset((s["thread"]["name"], s["relation"], s["holder"]["name"]) for s in each["steps"])
        for each in contended[1]["deadlocks"]
    }
    expected = [
        {("upgrader", "reader", "upgrader")},
        {
            ("read-holder", "owner", "late-reader"),
            ("late-reader", "queue", "writer"),
            ("writer", "reader", "read-holder"),
        },
        {("joiner", "join", "joined"), ("joined", "owner", "joiner")},
        {("uses-first", "owner", "uses-second"), ("uses-second", "owner", "uses-first")},
    ]
    assert found == set(map(frozenset, expected))
    assert awaited_by(contended[1], "uses-first")["class_name"] == "Contended$Second"


def test_the_text_has_only_what_is_waited_for_and_groups_keep_their_locks(contended):
    core, dump, _ = contended
    groups, _, locks = cli(core, "threads --group --locks").complete().text.partition("Locks that")
    waiters = [int(count) for count in re.findall(r"^\w.*: (\d+) waiters?$", locks, re.M)]
    assert waiters[:6] == [20, 13, 7, 6, 5, 4]
    assert min(waiters) == 1
    assert "unwanted" not in locks
    assert 'held by "forgot-unlock"' in locks
    unwanted = [each for each in dump["locks"] if "unwanted" in str(each["owner"])]
    assert len(unwanted) == 30
    largest = groups.split("\n\n")[1]
    assert f"- parking to wait for  <{int(dump['locks'][0]['object'], 16):#018x}>" in largest
    assert "- locked <20 objects> (a Contended$Own)" in largest


def test_the_report_names_the_lock_that_is_never_released(contended):
    conclusions = json.loads(cli(contended[0], "report --json").text)["conclusions"]
    summaries = [each["summary"] for each in conclusions]
    assert "A thread is deadlocked on itself" in summaries
    assert "20 threads wait for a lock whose holder has ended" in summaries
    assert "forgot-unlock" in str(conclusions)
    assert not re.search("latch|semaphore|condition", str(summaries))


def test_one_bad_object_costs_only_itself(contended):
    core, dump, _ = contended
    threads = {each["name"]: each for each in dump["threads"]}
    own = next(note for note in threads["abandoned-3"]["locks"] if note["action"] == "locked")
    thread, wrong = int(threads["reader-5"]["object"], 16) + 8, int(own["object"], 16) + 8
    with patched(core, thread, core.read(wrong, 4), 4), patched(core, wrong, 0x7FFFFFF0, 4):
        answer = cli(core, "threads --no-heap --json")
    assert answer.status == 3
    found = json.loads(answer.text)["threads"]
    missing = {each["os_id"]: each["missing"] for each in found if each["missing"]}
    assert missing == {
        threads["reader-5"]["os_id"]: ["name", "state", "park blocker"],
        threads["abandoned-3"]["os_id"]: ["locks"],
    }
    assert [each["frames"] for each in found] == [each["frames"] for each in dump["threads"]]


def test_a_cut_core_gives_the_stacks_that_survive(contended):
    core, _, said = contended
    expected = parse(said)
    last_stack = max(int(each["last_sp"] or "0", 16) for each in contended[1]["threads"])
    for length in sorted({core.offset_of(core.libjvm), core.offset_of(last_stack)}):
        cut = copied(core, "cut", length)
        answer = cli(cut, "threads --locks")
        assert answer.status == 3, answer.errors
        assert "MB were cut off" in answer.errors
        whole = 0
        for name, entry in parse(answer.text).items():
            if re.match(r"[a-z]", name) and name != "main" and "uses-" not in name:
                lines = [line for line in entry.lines if "stack ends early" not in line]
                patterns = corrected(expected[name], core.release)
                assert all(map(re.fullmatch, patterns, lines)), (lines, patterns)
                assert len(lines) == len(patterns) or lines != entry.lines
                whole += lines == entry.lines
        if length != core.offset_of(core.libjvm):
            continue  # what lies below that stack differs from run to run
        assert whole > 50
        assert 'held by "forgot-unlock"' in answer.text
        trace = cli(cut, "bt abandoned-19")
        assert (trace.status, "ReentrantLock.lock" in trace.text) == (3, True), trace.errors


LOCKING = [
    "conda-17 -XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0",
    "conda-21 -XX:LockingMode=0",
    "conda-21 -XX:LockingMode=1",
    "conda-21 -XX:LockingMode=2",
    "conda-25 -XX:LockingMode=0",
    "conda-25 -XX:LockingMode=1",
    "conda-25 -XX:LockingMode=2 -XX:+UseObjectMonitorTable",
    "conda-25 -XX:+UseCompactObjectHeaders",
    "debian-26 -XX:+UseObjectMonitorTable",
]


@pytest.mark.parametrize("variant", [each for each in LOCKING if among(each.split()[0])])
def test_each_way_of_locking_equals_jcmd(variant):
    name, *flags = variant.split()
    jdk = Jdk.named(name)
    unlock = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UnlockDiagnosticVMOptions"]
    with parked(jdk, *unlock, *flags) as jvm:
        in_effect = jvm.jcmd("VM.flags", "-all")
        for sign, flag, value in (re.match(r"-XX:(\+?)(\w+)=?(.*)", f).groups() for f in flags):
            assert re.search(rf" {flag} +:?= {'true' if sign else value} ", in_effect)
        said = jvm.jcmd("Thread.print", "-l")
        text = cli(jvm, "threads --locks --heap").complete().text
    assert_equals_jcmd(text, said, jdk.release)
    for owner, wanted in (("owner", '"blocked-1", "blocked-2"'), ("notifier", '"relocker"')):
        listed = re.search(rf'owned by "{owner}".*\n\t- wanted by (.*)', text)[1]
        assert sorted(listed.split(", ")) == wanted.split(", ")

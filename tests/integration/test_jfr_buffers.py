"""`jfr buffers`, `jfr events` and the rules, on a recording in memory."""

import json
import re
from collections import Counter
from datetime import timedelta

import pytest

import hsprobe
from hsprobe.jfr.times import time_text, to_datetime
from tests.harness import Jvm, cli, patched
from tests.harness.jfr import Flight, jfr_tool, numbers_by_jfr_print, printed_events

ON_MAIN, ON_WORKER = 1000, 50  # the worker's fit in its buffer


@pytest.fixture(scope="module")
def flight(system_jdk):
    with Flight(system_jdk, disk=False) as jvm:
        jvm.do(f"emit {ON_MAIN}", "gc", "late", f"thread worker {ON_WORKER}")
        yield jvm


@pytest.fixture(scope="module")
def core(flight):
    return flight.gcore()


@pytest.fixture(params=["core", "live"])
def target(request, flight):
    return flight if request.param == "live" else request.getfixturevalue("core")


def workers_buffer(listed):
    (found,) = (
        buffer
        for buffer in listed["buffers"]
        if (buffer["kind"], buffer["owner_name"]) == ("thread-local-java", "worker")
    )
    return found


def numbers(answer):
    return [event["fields"]["number"] for event in answer.json["events"]]


def test_a_threads_unflushed_events_show_up(front_end, target):
    buffer = workers_buffer(front_end(target, "jfr buffers --json").json)
    assert buffer["events"] == ON_WORKER
    assert ON_WORKER * 20 < buffer["unflushed_bytes"] < buffer["size"] == 8192


def test_the_text_has_the_recording_and_every_kind_of_buffer(flight, core):
    text = cli(core, "jfr buffers --settings --all").complete().text
    assert 'Recording 1 "test": running' in text
    assert re.search(rf"thread-local-java +worker +8K +\d+% +\d+ +{ON_WORKER} +20\d\d-", text)
    kinds = Counter(re.findall(r"^0x\w+ +([\w-]+)", text, re.M))
    assert kinds["global"] == 20  # 10 MB in all, by default
    assert kinds["checkpoint"] and kinds["string-pool"] and kinds["thread-local-native"]
    theirs = re.search(r"\(jdk.ThreadSleep\)\n +\[(.*)\]", flight.jcmd("JFR.check", "verbose=true"))
    for setting in theirs[1].split(","):
        assert f"    jdk.ThreadSleep#{setting}\n" in text


@pytest.fixture(scope="module")
def without_jfr(system_jdk):
    with Jvm(system_jdk, "Idle") as jvm:
        yield jvm


def test_jfr_off_gives_one_message_with_the_remedy(front_end, without_jfr):
    answer = front_end(without_jfr, "jfr buffers")
    (message,) = (line for line in answer.errors.splitlines() if "hsprobe:" in line)
    assert (answer.status, answer.text) == (2, "")
    assert "JFR is off" in message and "-XX:StartFlightRecording" in message


def test_jfr_off_writes_no_file_and_skips_the_rules(without_jfr, tmp_path):
    for line in ("jfr events", f"jfr dump {tmp_path}/out.jfr"):
        answer = cli(without_jfr, line)
        assert answer.status == 2 and "JFR is off" in answer.errors
    assert list(tmp_path.iterdir()) == []
    assert len(cli(without_jfr, "check --only jfr --json").json["skipped"]) == 4


def test_the_last_events_are_printed(front_end, flight, core):
    text = front_end(core, "jfr events --type Late --count 2").complete().text
    found = [(name, int(fields["number"])) for name, fields in printed_events(text)]
    assert found == [("test.Late", flight.committed - 2), ("test.Late", flight.committed - 1)]


def test_events_are_laid_out_as_jfr_print_has_them(flight, core):
    def blocks(text):
        text = re.sub(r" \(\d{4}-\d\d-\d\d\)$|^    \.\.\.\n", "", text, flags=re.M)
        # We keep a string on one line, and show an unsigned or endless value as later JDKs do.
        differ = (
            "jdk.OSInfo",
            "jdk.CPUInfo",
            "jdk.ThreadDump",
            "jdk.UnsignedLong",
            "jdk.ActiveRecording",
        )
        found = re.findall(r"^[\w.]+ \{\n.*?^\}\n", text, re.M | re.S)
        return Counter(block for block in found if not block.startswith(differ))

    theirs = blocks(jfr_tool(flight.jdk, "print", flight.dump(core)[0]))
    assert len(theirs) > flight.committed
    assert blocks(cli(core, "jfr events --all").complete().text) == theirs


def test_events_are_filtered(flight, core):
    late = list(range(ON_MAIN, flight.committed))
    assert numbers(cli(core, "jfr events --json --all --type 'test.*' --thread 'work*'")) == late
    assert numbers(cli(core, "jfr events --json --type Early,Late --thread main --count 3")) == [
        997,
        998,
        999,
    ]
    assert len(cli(core, "jfr events --json").json["events"]) == 20
    collection = cli(core, "jfr events --json --type GarbageCollection --count 1").json["events"][0]
    assert collection["fields"]["cause"] == "System.gc()"
    # The collection lies between the two types.
    middle = time_text(collection["nanos"] + collection["duration"] // 2)
    assert numbers(cli(core, f"jfr events --json --type 'test.*' --since {middle}")) == late
    assert numbers(cli(core, f"jfr events --json --type 'test.*' --until {middle} --count 1")) == [
        999
    ]
    assert cli(core, "jfr events --thread nobody").complete().text == "No event matches.\n"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("jfr events --type Nonsense", "no event type Nonsense"),
        ("jfr events --since yesterday", "is not a time"),
        ("jfr events --last 5", "is not a duration"),
        ("jfr events --repository /nonexistent", "cannot read /nonexistent"),
        ("jfr dump /nonexistent/out.jfr", "cannot write"),
    ],
)
def test_bad_input_is_refused(core, line, complaint):
    answer = cli(core, line)
    assert answer.status == 2 and complaint in answer.errors


def test_python_iterates_over_events(flight, core):
    with hsprobe.open_core(core) as vm:
        events = vm.jfr.events(types="test.*")
        newest = vm.jfr.events(count=1).events[0]
        span = to_datetime(newest.nanos + newest.duration) - to_datetime(events.events[-1].nanos)
        recent = vm.jfr.events(types="test.*", last=span + timedelta(microseconds=2))
    for number, event in enumerate(events):
        assert (event.type, event.fields["text"]) == (
            flight.type_of(number),
            flight.text_of(number),
        )
        assert (event.thread, event.fields["pause"]) == (event.fields["author"], number * 1000)
        assert event.nanos // 1_000_000 >= event.fields["wallMillis"] - 1
    assert len(events.events) == flight.committed
    assert recent.events[-1] == events.events[-1] and len(recent.events) <= ON_WORKER


def damage(core, rule):
    """The place that the rule should name, and a patch. It hits the worker's first event."""
    buffer = workers_buffer(cli(core, "jfr buffers --json").json)
    address, top = int(buffer["address"], 16), int(buffer["top"], 16)
    if rule == "jfr.buffer-order":
        fields = cli(core, "layout show JfrBuffer --json").json["fields"]
        (pos,) = (field["offset"] for field in fields if field["name"] == "_pos")
        return address, (address + pos, top - 1, 8)
    # A size of one byte or four, a type id of two, and then the ticks.
    type_id = top + (4 if core.read(top, 1) & 0x80 else 1)
    if rule == "jfr.event-sizes":
        return top, (top, core.read(top, 1) ^ 4, 1)
    if rule == "jfr.event-types":
        return top, (type_id + 1, 0x7F, 1)
    # Nine bytes of ticks, which take the place of the duration and more.
    size = core.read(top, 1) & 0x7F
    event = core.read(top, size).to_bytes(size, "little")
    head, text = event[: type_id + 2 - top], event.index(b"worker")
    ticks = re.match(rb"[\x80-\xff]*.", event[len(head) :], re.S)[0]
    grown = 9 - len(ticks)
    event = (
        head
        + b"\xff" * 8
        + b"\x01"
        + event[len(head) + len(ticks) : text - 1]
        + bytes([len("worker") - grown])
        + event[text + grown :]
    )
    return top, (top, int.from_bytes(event, "little"), size)


@pytest.mark.parametrize(
    ("rule", "lost"),
    [
        ("jfr.buffer-order", ON_WORKER),
        ("jfr.event-sizes", 1),
        ("jfr.event-types", 1),
        ("jfr.event-times", 0),
    ],
)
def test_damage_is_named_by_check_and_costs_the_dump_only_its_events(flight, core, rule, lost):
    assert cli(core, "check --only jfr --json").json["findings"] == []
    address, patch = damage(core, rule)
    with patched(core, *patch):
        checked = cli(core, "check --only jfr --json")
        path, dump = flight.dump(core, status=3 if lost else 0)
    findings = [(each["rule"], each["address"]) for each in json.loads(checked.text)["findings"]]
    assert (checked.status, findings) == (1, [(rule, hex(address))])
    if lost:
        assert "the buffer at 0x" in dump["problems"][0]["what"]
        kept = [n for n in range(flight.committed) if not ON_MAIN <= n < ON_MAIN + lost]
        assert numbers_by_jfr_print(flight, path) == kept

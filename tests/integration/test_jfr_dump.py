"""`jfr dump`, for each way in which a JVM can be stopped and its files be left."""

import json
import re
import shutil
import struct
import time
from contextlib import contextmanager

import pytest

from tests.harness import cli, patched
from tests.harness.front_ends import run
from tests.harness.jfr import (
    CYCLE_CLOCK,
    Flight,
    assert_whole,
    assert_whole_under_load,
    jfr_tool,
    numbers_by_jfr_print,
    numbers_by_mission_control,
    printed_events,
)

STORAGE = pytest.mark.parametrize("disk", [True, False], ids=["disk", "memory"])


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*.jfr") if path.name != "recovered.jfr"
    }


def events_from(dump, kind):
    return sum(source["events"] for source in dump["sources"] if source["kind"] == kind)


@contextmanager
def moved(path):
    elsewhere = path.rename(path.with_name("elsewhere"))
    try:
        yield elsewhere
    finally:
        elsewhere.rename(path)


@pytest.fixture(scope="module")
def aborted(system_jdk):
    with Flight(system_jdk) as flight:
        flight.do_a_bit_of_everything(rotate=True)
        yield flight, flight.abort()


def test_an_abort_loses_nothing_and_changes_no_file(aborted):
    flight, core = aborted
    before = contents(flight.folder)
    path, dump = flight.dump(core)
    assert_whole(flight, path)
    assert contents(flight.folder) == before
    summary = jfr_tool(flight.jdk, "summary", path)
    counts = [line.split() for line in summary.partition("====\n")[2].splitlines()]
    assert dump["events"] == sum(
        int(count)
        for name, count, _ in counts
        if name.lower() not in ("jdk.checkpoint", "jdk.metadata")
    )
    assert f"Chunks: {len(before)}\n" in summary
    assert path.stat().st_mode & 0o777 == 0o600


def test_each_front_end_writes_the_same_file(front_end, aborted, tmp_path):
    flight, core = aborted
    text = front_end(core, f"jfr dump {tmp_path}/out.jfr").complete().text
    assert "open chunk" in text and "buffers" in text and "nothing" in text
    assert (tmp_path / "out.jfr").read_bytes() == flight.dump(core)[0].read_bytes()


def test_events_reach_back_into_the_finished_chunks(aborted):
    flight, core = aborted
    text = cli(core, "jfr events --type Early --count 1700").complete().text
    numbers = [int(fields["number"]) for _, fields in printed_events(text)]
    assert numbers == list(range(flight.first_late - 1700, flight.first_late))


def test_since_finds_events_that_a_fast_clock_dated_after_their_chunk(aborted, tmp_path):
    flight, core = aborted
    copy = shutil.copytree(flight.folder / "repository", tmp_path / "copy")
    (first,) = (path for path, data in contents(copy).items() if b"#501" in data)
    # As if it had begun a day earlier, on a cycle counter that gains 0.5%, or 7 minutes.
    data, clock, day = bytearray(first.read_bytes()), struct.Struct(">4q"), 86_400 * 10**9
    start, duration, ticks, frequency = clock.unpack_from(data, 32)
    clock.pack_into(data, 32, start - day, duration + day, ticks - day * 201 // 200, frequency + 1)
    first.write_bytes(data)
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start // 10**9 + 300))
    text = cli(core, f"jfr events --type Early --since {since} --repository {copy}").complete().text
    assert [int(fields["number"]) for _, fields in printed_events(text)] == list(range(1000))


def test_a_cycle_counter_without_a_frequency_is_refused(aborted, tmp_path):
    _, core = aborted
    steps = [f"-ex=print/x &{name}" for name in ("_ZN7JfrTime11_ft_enabledE", "_ZL13tsc_frequency")]
    printed = run("gdb", "-nx", "-batch", core.java, core.path, *steps)
    enabled, frequency = re.findall(r"^\$\d = .*?(0x\w+)", printed.text, re.M)
    with patched(core, enabled, 1, 1), patched(core, frequency, 0):
        answer = cli(core, f"jfr dump {tmp_path}/out.jfr")
    assert answer.status == 2 and "frequency" in answer.errors


@pytest.fixture(scope="module")
def contended(system_jdk):
    with Flight(system_jdk) as flight:
        flight.do("contend 2")
        yield flight


def test_each_front_end_finds_a_stack_trace_in_an_older_chunk(front_end, contended):
    text = (
        front_end(contended, "jfr events --type JavaMonitorEnter --thread waiter").complete().text
    )
    ((_, event),) = printed_events(text + "\n")
    assert event["stackTrace"].startswith("Flight.enter(Object) line: ")


def test_no_file_is_replaced_unless_forced_and_the_jvms_own_never(aborted):
    flight, core = aborted
    before = contents(flight.folder)
    assert "--force" in cli(core, f"jfr dump {flight.dump(core)[0]}").errors
    assert "own files" in cli(core, f"jfr dump --force {min(before)}").errors
    assert contents(flight.folder) == before


def test_a_moved_repository_is_missed_and_can_be_given(aborted):
    flight, core = aborted
    with moved(flight.folder / "repository") as elsewhere:
        path, dump = flight.dump(core, status=3)
        assert "4 of the finished chunks" in dump["problems"][0]["what"]
        assert [source["kind"] for source in dump["sources"]] == ["buffers"]
        tail = numbers_by_jfr_print(flight, path)
        assert len(set(tail)) == len(tail) and set(tail) <= set(range(1500, flight.committed))
        path, _ = flight.dump(core, "--repository", elsewhere)
    assert numbers_by_jfr_print(flight, path) == list(range(flight.committed))


def test_salvage_adds_flushed_events_once(aborted):
    flight, core = aborted
    assert events_from(flight.dump(core, "--salvage")[1], "salvage") == 0  # the files have them
    with moved(flight.folder / "repository"):
        path, dump = flight.dump(core, "--salvage", status=3)
    printed = printed_events(jfr_tool(flight.jdk, "print", "--events", "test.*", path))
    events = [(int(fields["number"]), fields) for _, fields in printed]
    assert len({number for number, _ in events}) == len(events)
    assert sum(number < 1500 for number, _ in events) > 500 < events_from(dump, "salvage")
    for number, fields in events:
        assert float(fields["half"]) == number / 2
        assert fields["text"] in (f'"{flight.text_of(number)}"', "N/A")
    assert "jdk.types.StackTrace" in [each["type"] for each in dump["unresolved"]]


def test_a_damaged_chunk_costs_only_its_damaged_part(aborted, tmp_path):
    flight, core = aborted
    copy = shutil.copytree(flight.folder / "repository", tmp_path / "copy")
    (chunk,) = (path for path, data in contents(copy).items() if b"#501" in data)
    chunk.write_bytes(chunk.read_bytes().replace(b"\x04\x04#501", b"\xff" * 6))
    (copy / "empty.jfr").touch()
    (copy / "notes.jfr").write_text("not a recording")
    path, dump = flight.dump(core, "--repository", copy, status=3)
    assert 0 < dump["dropped_bytes"] < 100 and str(chunk) in dump["problems"][0]["what"]
    assert [each["path"] for each in dump["ignored"]] == [str(copy / "notes.jfr")]
    kept = [number for number in range(flight.committed) if number != 501]
    assert numbers_by_jfr_print(flight, path) == numbers_by_mission_control(flight, path) == kept


@STORAGE
def test_the_emergency_file_is_repaired(system_jdk, aborted, disk):
    with Flight(system_jdk, disk=disk) as flight:
        flight.do_a_bit_of_everything(rotate=disk)
        core = flight.crash("segv")
        shutil.rmtree(flight.folder / "repository", ignore_errors=True)
        before = contents(flight.folder)
        path, dump = flight.dump(core)
        assert_whole(flight, path)
        assert contents(flight.folder) == before
        (emergency,) = before
        assert {source["path"] for source in dump["sources"]} == {str(emergency), None}
        assert disk or dump["types_added"] > 0

        emergency.unlink()
        _, dump = flight.dump(core, "--repository", aborted[0].folder / "repository", status=3)
        assert "as it crashed" in dump["problems"][-1]["what"]
        assert [source["kind"] for source in dump["sources"]] == ["buffers"]
        assert {each["reason"].partition(",")[0] for each in dump["ignored"]} == {
            "it is from another JVM"
        }


@STORAGE
def test_gcore_and_a_live_process_under_load(system_jdk, disk):
    with Flight(system_jdk, disk=disk) as flight:
        flight.do("emit 500", "late", "load one", "load two", *["rotate"] * disk, "emit 500")
        core, committed = flight.gcore(), flight.committed
        # The files of the core's moment grow, and are finished and followed by others.
        flight.do("emit 500", *["rotate"] * disk)
        live = numbers_by_jfr_print(flight, flight.dump(flight)[0])
        earlier = numbers_by_mission_control(flight, flight.dump(core)[0])
        assert_whole_under_load(live, flight.committed, threads=2)
        assert_whole_under_load(earlier, committed, threads=2)
        assert earlier[-1] < flight.committed - 500


def start_times(flight, path):
    """Chunk by chunk: `jfr print` keeps an earlier chunk's clock until the metadata changes."""
    folder, times = path.with_suffix(""), {}
    folder.mkdir()
    jfr_tool(flight.jdk, "disassemble", "--max-chunks", "1", "--output", folder, path)
    for chunk in folder.iterdir():
        text = jfr_tool(flight.jdk, "print", "--json", "--events", "test.*", chunk)
        values = (event["values"] for event in json.loads(text)["recording"]["events"])
        times.update({each["number"]: each["startTime"] for each in values})
    return times


def test_a_clock_that_counts_cycles_gives_the_jvms_own_times(system_jdk):
    with Flight(system_jdk, clock=CYCLE_CLOCK) as flight:
        flight.do("emit 100", "rotate", "emit 100")
        core, theirs = flight.gcore(), flight.folder / "theirs.jfr"
        time.sleep(3)  # lets the clock drift
        flight.jcmd("JFR.dump", "name=test", f"filename={theirs}")
        flight.do("rotate")
        ours, dump = flight.dump(core)
        times = start_times(flight, ours)
        assert len(times) == flight.committed and times == start_times(flight, theirs)
        reasons = {each["reason"] for each in dump["ignored"]}
        assert "it was begun after the dump" in reasons
        assert not any("another JVM" in reason for reason in reasons)


@pytest.mark.parametrize(
    ("function", "ignore", "command"),
    [
        # A large event is in the file, and its buffer does not know yet.
        ("JfrBuffer::set_top", 0, "emit 1 700000"),
        ("JfrBuffer::release_critical_section_top", 3, "rotate"),
        ("JfrStackTrace::write", 3, "rotate"),
        ("JfrChunk::generation", 0, "emit 0"),
    ],
)
def test_a_core_from_inside_a_flush_or_a_rotation(system_jdk, function, ignore, command):
    with Flight(system_jdk) as flight:
        flight.do("emit 1000", "thread worker 100", "late", "emit 100", "emit 1 20000")
        with flight.stopped_at(function, lambda: flight.tell(command, wait=False), ignore):
            core = flight.abort()
        flight.padding[flight.committed] = 700000
        path, _ = flight.dump(core)
        numbers = numbers_by_jfr_print(flight, path)
        assert numbers == list(range(len(numbers)))
        assert len(numbers) - flight.committed in (0, "700000" in command)

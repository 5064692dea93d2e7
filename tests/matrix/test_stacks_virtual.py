"""Virtual threads, and the collectors that move objects under a thread's feet."""

import json
import re

import pytest

from tests.harness import Jdk, Jvm, cli
from tests.harness.collectors import NAMES, release_of
from tests.harness.thread_dumps import assert_equals_jcmd, parked, places

IDLE = 50


def since(release):
    return [name for name in NAMES if release_of(name) >= release]


def generational_zgc(jdk):
    return ["-XX:+UseZGC", *["-XX:+ZGenerational"] * (jdk.release == 21)]


def without_hidden(frames):
    """As Java's own stack traces, which Thread.dump_to_file prints."""
    hidden = r"\$\$Lambda|Continuation\.(enter|yield)|runWith|VirtualThread\$VThreadContinuation\$1"
    return [frame for frame in frames if not re.search(hidden, frame[0])]


def parse_frame(text):
    method, line = re.fullmatch(r"(?:[\w.]+/)?(.*)\(.*?(?::(\d+))?\)", text).groups()
    return method, line and int(line)


@pytest.fixture(scope="module", params=since(21))
def virtuals(request):
    jdk = Jdk.named(request.param)
    flags = ["-Xbatch", "-Djdk.virtualThreadScheduler.parallelism=6", "-XX:+UseG1GC"]
    with Jvm(jdk, "Virtuals", *flags, args=[IDLE]) as jvm:
        yield jvm


@pytest.mark.parametrize("collected", [False, True])
def test_frames_equal_those_in_the_jdks_own_dump(virtuals, collected):
    """A collection rewrites the references in the chunks."""
    if collected:
        virtuals.tell("gc")
    dump = cli(virtuals, "threads --json").json
    path = virtuals.folder / f"dump-{collected}.json"
    virtuals.jcmd("Thread.dump_to_file", "-format=json", path)
    containers = json.loads(path.read_text())["threadDump"]["threadContainers"]
    theirs = {int(each["tid"]): each for group in containers for each in group["threads"]}
    ours = {thread["name"]: thread for thread in dump["threads"] if thread["is_virtual"]}
    special = {"timed", "pinned", "holder", "blocked", "waiter", "deadlock-0", "deadlock-1"}
    assert set(ours) == special | {f"idle-{i}" for i in range(IDLE)}
    for name, thread in ours.items():
        expected = theirs[thread["id"]]
        frames = without_hidden(map(parse_frame, expected["stack"]))
        own = without_hidden(places(thread["frames"]))
        # Some releases hide the frame that yields.
        assert frames in (own, own[1:] if "yieldContinuation" in own[0][0] else own), name
        assert expected.get("state", thread["state"]) == thread["state"], name
    assert ours["holder"]["locks"][-1]["object"] == ours["blocked"]["locks"][0]["object"]
    assert [note["action"] for note in ours["waiter"]["locks"]] == ["waiting on", "locked"]
    assert {note["class_name"] for note in ours["waiter"]["locks"]} == {"Virtuals$Token"}


def test_carriers_pins_and_deadlocks(virtuals):
    dump = cli(virtuals, "threads --json").json
    by_id = {thread["id"]: thread for thread in dump["threads"]}
    pinned = {each["name"]: each["pinned"] for each in by_id.values() if each["carrier"]}
    by_monitor = ("holder", "blocked", "waiter") if virtuals.jdk.release < 24 else ()
    assert pinned == {"pinned": "native frame", **dict.fromkeys(by_monitor, "monitor")}
    carrying = re.findall(
        r"#(\d+) .*\n +Carrying virtual thread #(\d+)", virtuals.jcmd("Thread.print")
    )
    ours = [(str(each["carrier"]), str(id)) for id, each in by_id.items() if each["carrier"]]
    assert sorted(carrying) == sorted(ours)
    (deadlock,) = dump["deadlocks"]
    assert {step["thread"]["name"] for step in deadlock["steps"]} == {"deadlock-0", "deadlock-1"}


def test_bt_of_a_virtual_thread_has_its_locals(virtuals):
    for name, depths in (("idle-3", 3), ("pinned", 31)):
        (trace,) = cli(virtuals, f"bt {name} --locals --json").json["threads"]
        variables = [each for frame in trace["frames"] for each in frame["locals"]]
        held = {each["value"] for each in variables if each["name"] == "held"}
        assert len(held) == depths
        assert all(value.endswith("(a Virtuals$Held)") for value in held)
    assert any(frame["is_in_heap"] for frame in trace["frames"])
    assert trace["frames"][-1]["kind"] == "native"


def test_groups_fold_the_idle_ones(virtuals):
    largest = cli(virtuals, "threads --group --json").json["groups"][0]
    assert (largest["count"], largest["state"], largest["is_virtual"]) == (IDLE, "WAITING", True)
    assert cli(virtuals, "threads --group").text.count("Virtuals.rest") == 3


@pytest.mark.parametrize("name", since(17))
def test_locks_and_deadlocks_after_zgc_has_moved_them(name):
    """We read first: jcmd brings the stacks up to date."""
    jdk = Jdk.named(name)
    with parked(jdk, *generational_zgc(jdk)) as jvm:
        before = cli(jvm, "threads --heap").complete().text
        jvm.tell("gc")
        ours = cli(jvm, "threads --heap").complete().text
        said = jvm.jcmd("Thread.print", "-l")
    if jdk.release < 21:  # jcmd shows the colour, and we show the address that the heap is read at
        ours, said = (
            re.sub(r"0x0000(04|08|10)(\w{10})", r"0x000010\2", text) for text in (ours, said)
        )
    assert_equals_jcmd(ours, said, jdk.release)
    tokens = [set(re.findall(r"<(\w+)> \(a Parked\$Token", text)) for text in (before, ours)]
    assert tokens[0] != tokens[1]
    assert "Found 2 deadlocks." in ours

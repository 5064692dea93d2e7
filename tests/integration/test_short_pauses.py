"""A running JVM is paused only for a copy, no longer than allowed, and only if there is room."""

import json
import re
import subprocess
import sys
import warnings

import pytest

import hsprobe
import hsprobe.pauses
from tests.harness import ROOT, Core, Jvm, cli
from tests.harness.front_ends import TIMEOUT
from tests.harness.live import assert_runs_on, thread_states

LINKS = 1000
FILLING = 0x5A5A5A5A5A5A5A5A


def start(jdk, *flags):
    jvm = Jvm(jdk, "Moments", "-XX:+UseG1GC", "-Xint", *flags)
    jvm.tell(f"chain {LINKS}")
    return jvm


@pytest.fixture(scope="module")
def jvm(system_jdk):
    with start(system_jdk) as jvm:
        yield jvm


def links(vm):
    return len(vm.heap.objects("Moments$Link"))


def links_in(text):
    return int(re.search(r"(\d+) +\d+ +Moments\$Link", text)[1])


def test_the_jvm_runs_while_its_moment_is_read(system_jdk):
    with start(system_jdk) as jvm, hsprobe.attach(jvm.pid) as vm:
        made = [LINKS]

        def work():
            jvm.tell("chain 7")  # which a paused JVM would not answer
            made.append(made[-1] + 7)
            return links(vm)

        assert vm.briefly(work) == made[-2]
        assert vm.last_pause.count == 1 and vm.last_pause.copied_bytes > 0
        assert links(vm) == made[-1]


def test_what_a_copy_lacks_is_read_at_a_new_moment(system_jdk):
    """The block is too large to be copied with the heap, and the rehearsal stops before it."""
    with start(system_jdk) as jvm, hsprobe.attach(jvm.pid) as vm:
        jvm.tell("native 200")
        assert links(vm) == LINKS and vm.last_pause.copied_bytes < 200 << 20
        made = [LINKS]

        def work():
            jvm.tell("chain 1")
            made.append(made[-1] + 1)
            count = links(vm)
            try:
                return count, vm.examine(jvm.facts["middle"], words=1, search_heap=False)
            except BaseException:  # not even this makes an answer of a miss
                return count, None

        count, words = vm.briefly(work)
        assert (count, [each.value for each in words]) == (made[-2], [FILLING])
        assert vm.last_pause.count == 2


def test_the_answer_outlasts_the_jvm(system_jdk):
    with start(system_jdk) as jvm, hsprobe.attach(jvm.pid) as vm, vm.at_one_moment() as copy:
        jvm.process.kill()
        jvm.process.wait(TIMEOUT)
        assert copy.heap.java_class("Moments").chain.retained == 16 * LINKS


def test_a_block_still_holds_the_process(jvm):
    with hsprobe.attach(jvm.pid) as vm:
        with vm.paused():
            assert vm.briefly(lambda: links(vm)) == LINKS
            assert set(thread_states(jvm.pid).values()) == {b"t"}
        assert (vm.last_pause.count, vm.last_pause.copied_bytes) == (1, 0)


@pytest.mark.parametrize("line", ["report", "check --heap", "heap leaks", "malloc owners"])
def test_a_command_of_many_calls_pauses_once(jvm, line):
    pause = json.loads(cli(jvm, f"{line} --json").text)["jvm_pause"]
    assert pause["count"] == 1 and pause["copied_bytes"] > 0
    assert pause["seconds"] == pause["longest_seconds"] > 0


def test_the_pause_is_reported(jvm, tmp_path):
    said = cli(jvm, "heap histo").complete().errors.splitlines()[-1]
    assert re.fullmatch(r"hsprobe: the JVM was paused for [\d.]+ m?s, to copy [\d.]+M", said)
    core = Core(tmp_path / "core", jvm.jdk.tool("java"))
    written = cli(jvm, f"snapshot {core.path} --json").json
    assert written["pause_seconds"] == pytest.approx(written["jvm_pause"]["seconds"], abs=1e-4)
    assert written["jvm_pause"]["copied_bytes"] >= written["size_on_disk"] // 2
    answer = cli(core, "heap histo --json")
    assert "jvm_pause" not in answer.json and answer.errors == ""
    core.path.unlink()


def test_a_command_that_needs_no_heap_copies_none(system_jdk):
    with start(system_jdk, "-Xmx400m", "-XX:NativeMemoryTracking=summary") as jvm:
        jvm.tell("ballast 300")
        jvm.tell("gc")  # which ends the concurrent cycle, whose pauses would need the heap
        for line in ("info", "nmt summary", "threads --no-heap", "bt --all"):
            assert cli(jvm, f"{line} --json").json["jvm_pause"]["copied_bytes"] < 300 << 20, line


@pytest.mark.parametrize("memory", ["", "0"], ids=["copied", "in place"])
@pytest.mark.parametrize("line", ["report", "heap dump FILE", "snapshot FILE"])
def test_the_limit_resumes_the_jvm(jvm, line, memory, tmp_path, monkeypatch):
    monkeypatch.setenv("HSPROBE_MEMORY", memory)
    answer = cli(jvm, f"--max-pause 0.001ms {line.replace('FILE', str(tmp_path / 'file'))}")
    assert (answer.status, answer.text) == (2, "")
    assert re.search("the JVM was resumed after .* with --max-pause", answer.errors)
    assert not list(tmp_path.iterdir())
    assert_runs_on(jvm)


def test_a_limit_that_is_not_reached(jvm):
    assert links_in(cli(jvm, "--max-pause 1h heap histo").complete().text) == LINKS


def test_the_limit_ends_a_block(jvm):
    with hsprobe.attach(jvm.pid, max_pause=0.2) as vm:
        with pytest.raises(hsprobe.PauseLimitError), vm.paused():
            jvm.tell("gc")  # returns once it runs again
            vm.flags()
        assert vm.last_pause.count == 1


@pytest.mark.parametrize("limit", ["0s", "5", "soon", "-1s"])
def test_a_bad_limit(jvm, limit):
    answer = cli(jvm, f"--max-pause={limit} info")
    assert answer.status == 2 and re.search("more than 0|such as 500ms", answer.errors)


def test_a_long_pause_is_announced_beforehand(jvm, monkeypatch):
    monkeypatch.setattr(hsprobe.pauses, "LONG", 0)
    with hsprobe.attach(jvm.pid) as vm, warnings.catch_warnings():
        warnings.simplefilter("error", hsprobe.PauseWarning)
        with pytest.raises(hsprobe.PauseWarning, match=r"will be paused for about .* --max-pause"):
            vm.heap.histogram()
        assert vm.last_pause.count == 0
    with hsprobe.attach(jvm.pid, max_pause=1e-9) as vm:
        with pytest.raises(hsprobe.PauseLimitError, match="the JVM was left running"):
            vm.heap.histogram()
        assert vm.last_pause.count == 0


def test_without_room_it_is_read_in_place(jvm, monkeypatch, tmp_path):
    monkeypatch.setenv("HSPROBE_MEMORY", "0")
    answer = cli(jvm, "heap histo").complete()
    assert links_in(answer.text) == LINKS
    assert re.search("no room in memory for a copy .* read in place\n.* paused for", answer.errors)
    assert "to copy" not in answer.errors
    assert "no room" not in cli(jvm, "info").complete().errors
    core = Core(tmp_path / "core", jvm.jdk.tool("java"))
    assert cli(jvm, f"snapshot {core.path} --json").json["jvm_pause"]["copied_bytes"] == 0
    assert links_in(cli(core, "heap histo").complete().text) == LINKS
    core.path.unlink()


def test_without_room_long_work_copies_to_a_file(jvm, monkeypatch):
    monkeypatch.setenv("HSPROBE_MEMORY", "0")
    monkeypatch.setenv("TMPDIR", str(ROOT / "build"))
    answer = cli(jvm, "heap histo --retained --json")
    (row,) = (each for each in answer.json["classes"] if each["name"] == "Moments$Link")
    assert row["retained"] == 16 * LINKS
    assert "It goes to a temporary file" in answer.errors
    assert answer.json["jvm_pause"]["copied_bytes"] > 0


IN_A_CONTAINER = """
from pathlib import Path
from tests.harness import Jdk, Jvm, cli
with Jvm(Jdk.named("system"), "Moments", "-XX:+UseG1GC", "-Xmx1g") as jvm:
    jvm.tell("ballast 40")
    Path("/sys/fs/cgroup/memory.current").write_text(str(100 << 20))
    for megabytes in (2000, 1100):
        Path("/sys/fs/cgroup/memory.max").write_text(str(megabytes << 20))
        print(cli(jvm, "heap histo --json").json["jvm_pause"]["copied_bytes"] > 0)
"""


def test_the_heaps_growth_is_left_to_a_container(system_jdk):
    """In a mount namespace, plain files stand in for the cgroup that both are in."""
    mount = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
    command = ["unshare", "-Urm", "sh", "-c", mount, "sh", sys.executable, "-c", IN_A_CONTAINER]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.stdout.split() == ["True", "False"], done.stderr


def test_a_rehearsal_that_fails_early_still_leaves_one_moment(jvm, monkeypatch):
    monkeypatch.setenv("HSPROBE_MEMORY", "0")
    runs = []

    def work():
        runs.append(None)
        vm.state()
        if len(runs) <= 2 and vm._context.pauser._is_rehearsing:
            raise hsprobe.CorruptError("a torn read")
        vm.state()
        return set(thread_states(jvm.pid).values())

    with hsprobe.attach(jvm.pid) as vm:
        assert vm.briefly(work) == {b"t"}


def test_a_rehearsal_leaves_the_warning_filters_alone(jvm):
    with hsprobe.attach(jvm.pid) as vm:
        seen, before = [], list(warnings.filters)
        vm.briefly(lambda: seen.append((vm.state(), list(warnings.filters))[1]))
    assert len(seen) > 1
    assert all(each == before for each in seen)


def test_a_block_that_outlasts_the_limit_says_so(jvm):
    limited = hsprobe.attach(jvm.pid, max_pause=0.05)
    with limited as vm, pytest.raises(hsprobe.PauseLimitError), vm.paused():
        jvm.tell("chain 0")  # which it answers once it runs again


def test_a_snapshot_in_a_block_has_its_time(jvm, tmp_path):
    with hsprobe.attach(jvm.pid) as vm, vm.paused():
        assert vm.snapshot(tmp_path / "core").pause_seconds > 0


MAPS_SHARED_MEMORY = """#include <sys/mman.h>
__attribute__((constructor)) static void map(void) {
    mmap(0, 200 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}"""


@pytest.mark.parametrize("line", ["search Moments", "malloc owners", "heap leaks"])
def test_a_copy_fills_no_hole_in_shared_memory(system_jdk, tmp_path, line):
    library = tmp_path / "shared.so"
    build = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(build, input=MAPS_SHARED_MEMORY, text=True, check=True)
    with Jvm(system_jdk, "Moments", "-Xint", env={"LD_PRELOAD": str(library)}) as jvm:
        cli(jvm, line).complete()
        with open(f"/proc/{jvm.pid}/status") as status:
            assert int(re.search(r"RssShmem:\s+(\d+)", status.read())[1]) < 10_000

"""Live processes: being killed midway, replaced libraries, containers, and `snapshot`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hsprobe
from hsprobe.snapshot import write_snapshot
from tests.harness import ROOT, Core, Jvm, arrivals, cli, gdb, lldb
from tests.harness.every_command import ask_all, assert_same
from tests.harness.front_ends import HSPROBE, gdb_session, lldb_session, run
from tests.harness.live import assert_runs_on, thread_states
from tests.harness.oracles import assert_flags_equal_jcmd


def test_killing_hsprobe_leaves_the_jvm_running(system_jdk):
    """Meanwhile the JVM starts threads and takes signals, of which it must lose none."""
    hold = (
        "import hsprobe, sys\nvm = hsprobe.attach(int(sys.argv[1]))\n"
        "with vm.paused():\n    print(flush=True)\n    input()"
    )
    again = "import hsprobe, sys\nvm = hsprobe.attach(int(sys.argv[1]))\nwhile True: vm.flags()"
    with Jvm(system_jdk, "Idle", "-Xint") as jvm:
        jvm.tell("churn")
        pipes = {"cwd": ROOT, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", hold, str(jvm.pid)], **pipes) as holder:
            holder.stdout.readline()
            assert set(thread_states(jvm.pid).values()) <= {b"t", b"Z", b"X"}
            holder.kill()
        assert_runs_on(jvm)
        for _ in range(10):
            with subprocess.Popen([sys.executable, "-c", again, str(jvm.pid)], **pipes) as reader:
                while jvm.state() != "t":
                    assert reader.poll() is None
                reader.kill()
            assert_runs_on(jvm)


def test_a_killed_snapshot_leaves_no_file(system_jdk, tmp_path, monkeypatch):
    monkeypatch.setenv("HSPROBE_MEMORY", "0")  # so that it writes during the pause
    with arrivals.start(system_jdk, "-Xmx400m") as jvm:
        jvm.tell("fill 300")
        command = [*HSPROBE, "--pid", str(jvm.pid), "snapshot", tmp_path / "core"]
        with subprocess.Popen(command, cwd=ROOT) as writer:
            while jvm.state() != "t":
                assert writer.poll() is None
            writer.kill()
        assert_runs_on(jvm)
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fate", ["deleted", "replaced", "renamed"])
def test_a_libjvm_that_an_upgrade_took(system_jdk, fate, tmp_path):
    jdk = arrivals.copy_of(system_jdk, tmp_path / "jdk")
    with arrivals.start(jdk, recording=True) as jvm:
        expected, lines = jvm.jcmd("VM.flags", "-all"), arrivals.lines_for(jvm)
        libjvm = arrivals.libjvm_in(jdk.home)
        if fate == "renamed":
            libjvm = libjvm.rename(libjvm.with_name("libjvm.so;5f3a2b1c"))
        libjvm.unlink()
        if fate == "replaced":
            shutil.copy(jdk.home / "lib/libjava.so", libjvm)
        answers = ask_all(lines, "--pid", str(jvm.pid))
        assert {name: each.errors for name, each in answers.items() if each.status} == {}
        assert_flags_equal_jcmd(cli(jvm, "flags --all --json").json, expected)
    shutil.rmtree(jdk.home)


def test_a_jvm_in_a_container(system_jdk, tmp_path):
    """Its JDK exists in its own mount namespace alone, and its threads have other ids there."""
    inside = tmp_path / "only inside"
    inside.mkdir()
    mount = f"mount --bind {system_jdk.home} '{inside}' && exec '{inside}/bin/java' \"$@\""
    unshare = ["unshare", "-Urmp", "--kill-child", "--mount-proc", "sh", "-c", mount, "sh"]
    jdk = arrivals.started_by(system_jdk, tmp_path / "jdk", *unshare)
    with arrivals.start(jdk, recording=True) as jvm:
        jvm.pid = int(Path(f"/proc/{jvm.pid}/task/{jvm.pid}/children").read_text())
        info = cli(jvm, "info --json").json
        assert info["libjvm"].startswith(str(inside)) and not os.path.exists(info["libjvm"])
        answers = ask_all(arrivals.lines_for(jvm), "--pid", str(jvm.pid))
        assert {name: each.errors for name, each in answers.items() if each.status} == {}
        cli(jvm, f"snapshot {tmp_path / 'core'}").complete()
    # A core has the ids that the JVM knew, as the kernel's does.
    core = Core(tmp_path / "core", system_jdk.tool("java"))
    assert cli(core, "info --json").json["pid"] == 1
    assert max(map(int, re.findall(r"LWP (\d+)", gdb_session(core).text))) < 200
    core.path.unlink()


@pytest.fixture(scope="module")
def snapshot(system_jdk):
    """A snapshot and a kernel core, with what the process said at that same moment."""
    with arrivals.start(system_jdk, "-Xmx1g", recording=True) as jvm:
        jvm.tell("fill 40")
        lines = arrivals.lines_for(jvm)
        core = Core(jvm.folder / "snapshot", system_jdk.tool("java"))
        with jvm.stopped_at("JVM_GC", lambda: jvm.tell("signals", wait=False)):
            written = cli(jvm, f"snapshot {core.path} --json").json
            live, threads = ask_all(lines, "--pid", str(jvm.pid)), set(thread_states(jvm.pid))
        jvm.wait_until_ready()
        yield core, written, lines, live, threads, jvm.abort()


def test_a_snapshot_gives_the_answers_of_the_process(snapshot):
    core, _, lines, live, *_ = snapshot
    # These tell a core from a process, if only by a path or by which pages are resident.
    apart = {
        "info",
        "memory",
        "report",
        "nmt summary",
        "jfr dump",
        "malloc arenas",
        "malloc owners",
    }
    apart |= {"libraries", "pack"}  # only a core needs the file of the class archive
    names = [name for name in lines if name not in apart]
    assert_same(ask_all(lines, "--core", core), live, names)


def test_a_snapshot_is_small(snapshot):
    core, written, *_, kernel = snapshot
    assert core.path.stat().st_mode & 0o777 == 0o600
    assert written["size_on_disk"] == core.path.stat().st_blocks * 512 > 40 << 20
    assert written["size_on_disk"] <= 1.5 * kernel.path.stat().st_blocks * 512


def test_the_debuggers_open_a_snapshot(snapshot):
    core, *_, threads, _ = snapshot
    said = gdb_session(core, "thread apply all bt 3")
    assert set(map(int, re.findall(r"LWP (\d+)", said.text))) == threads
    assert " in JVM_GC ()" in said.text
    said = lldb_session(core, "thread list")
    assert set(map(int, re.findall(r"tid = (\d+)", said.text))) == threads
    assert "libjvm.so`JVM_GC" in said.text


@pytest.mark.parametrize("debugger", [gdb, lldb], ids=["gdb", "lldb"])
def test_a_snapshot_from_a_debugger_has_the_registers(system_jdk, debugger):
    with Jvm(system_jdk, "Idle") as jvm:
        core = Core(jvm.folder / "snapshot", system_jdk.tool("java"))
        debugger(jvm, f"snapshot {core.path}").complete()
        assert re.search(
            r"#\d .* in read \(\)|#0 +read \(\)", gdb_session(core, "thread apply all bt 2").text
        )


def test_snapshot_refusals(system_jdk, snapshot, tmp_path):
    assert "needs a live process" in cli(snapshot[0], f"snapshot {tmp_path / 'x'}").errors
    with Jvm(system_jdk, "Idle") as jvm:
        taken = jvm.folder / "taken"
        taken.write_text("mine")
        assert "--force" in cli(jvm, f"snapshot {taken}").errors
        limited = ["prlimit", f"--fsize={1 << 20}"]
        full = run("--pid", jvm.pid, "snapshot", taken, "--force", under=limited)
        assert (full.status, taken.read_text()) == (2, "mine")
        assert "cannot write" in full.errors
        with hsprobe.attach(jvm.pid) as vm:
            assert write_snapshot(vm, taken, force=True).size == taken.stat().st_size
        assert_runs_on(jvm)
    assert not list(tmp_path.iterdir())

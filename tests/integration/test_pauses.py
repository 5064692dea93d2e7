"""However a pause ends, the JVM runs on, or its parent learns that it has ended."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import hsprobe
from tests.harness import ROOT, Jvm
from tests.harness.front_ends import HSPROBE, TIMEOUT
from tests.harness.live import assert_runs_on, jni_library, thread_states

PAUSE = """
import hsprobe, os, signal, sys
vm = hsprobe.attach(int(sys.argv[1]))
{before}
with vm.paused():
    print("paused", flush=True)
    input()
    try:
        vm.flags()
    except hsprobe.Error as error:
        print(error, flush=True)
    input()
print(vm.flags()["MaxHeapSize"], flush=True)
input()
"""
FORK = """
with vm.paused():
    if (child := os.fork()) == 0:
        vm.close()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0 and vm.flags()
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@contextmanager
def job(*command):
    """In a process group of its own, as a shell starts it: an orphaned group ignores Ctrl-Z."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = list(map(str, command))
    with subprocess.Popen(command, cwd=ROOT, text=True, preexec_fn=os.setpgrp, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pausing(jvm, before=""):
    with job(sys.executable, "-c", PAUSE.format(before=before), jvm.pid) as script:
        assert script.stdout.readline() == "paused\n"
        yield script


def step(script):
    print(file=script.stdin, flush=True)
    return script.stdout.readline()


def suspend(process, stop=signal.SIGTSTP):
    process.send_signal(stop)
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED).si_status == stop


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return jni_library("stubborn", tmp_path_factory.mktemp("jni"))


@pytest.fixture
def jvm(system_jdk, library):
    with Jvm(system_jdk, "Stubborn", "-Xint", args=[library]) as jvm:
        yield jvm


@contextmanager
def blocked_in_kernel(jvm):
    gate = jvm.folder / "gate"
    os.mkfifo(gate)
    jvm.tell("block")
    with gate.open("w"):  # returns once the thread's child has opened it too
        yield
    gate.unlink()
    wait_until(lambda: b"D" not in states(jvm))


def states(jvm):
    return set(thread_states(jvm.pid).values())


@pytest.mark.parametrize("stop", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
def test_a_suspended_script_lets_go(jvm, stop):
    with pausing(jvm) as script:
        assert states(jvm) == {b"t"}
        suspend(script, stop)
        assert_runs_on(jvm)
        script.send_signal(signal.SIGCONT)
        assert "was suspended" in step(script)
        assert int(step(script)) == 64 << 20
        suspend(script, stop)  # as it would have without hsprobe


def test_a_scripts_own_handler_runs_after_the_release(jvm):
    handler = "signal.signal(signal.SIGTSTP, lambda *_: print('handled', flush=True))"
    with pausing(jvm, handler) as script:
        script.send_signal(signal.SIGTSTP)
        assert script.stdout.readline() == "handled\n"
        assert_runs_on(jvm)


def test_ctrl_z_in_a_command(system_jdk, tmp_path, monkeypatch):
    monkeypatch.setenv("HSPROBE_MEMORY", "0")  # or the pause is over before it can be seen
    with Jvm(system_jdk, "Crowd", "-Xmx300m") as jvm:
        jvm.tell("queues 1000000")
        with job(*HSPROBE, "--pid", jvm.pid, "heap", "dump", tmp_path / "dump") as command:
            wait_until(lambda: any(open_files(command, tmp_path)) and jvm.state() == "t")
            suspend(command)
            jvm.tell("queues 1")
            command.send_signal(signal.SIGCONT)
            assert "was suspended" in command.communicate()[1]
        assert command.returncode == 2 and not list(tmp_path.iterdir())


def open_files(process, folder):
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        if os.path.realpath(link).startswith(str(folder)):
            yield link


def test_a_thread_that_does_not_stop(jvm):
    with hsprobe.attach(jvm.pid) as vm:
        with blocked_in_kernel(jvm), pytest.raises(hsprobe.Error, match="does not stop"):
            vm.flags()
        assert_runs_on(jvm)
        assert vm.flags()["MaxHeapSize"] == 64 << 20


def test_ctrl_z_while_a_thread_does_not_stop(jvm):
    with job("sh", "-c", 'read x; exec "$@"', "sh", *HSPROBE, "--pid", jvm.pid, "flags") as command:
        with blocked_in_kernel(jvm):
            print(file=command.stdin, flush=True)
            wait_until(lambda: jvm.state() == "t")
            suspend(command)
        assert_runs_on(jvm)


def test_a_jvm_that_is_killed_in_a_pause_is_reaped(jvm):
    with pausing(jvm) as script:
        jvm.process.kill()
        assert jvm.process.wait(TIMEOUT) == -signal.SIGKILL
        assert "was killed while it was paused" in step(script)


def test_the_parent_of_a_killed_jvm_gets_its_status(jvm):
    with hsprobe.attach(jvm.pid) as vm, vm.paused():
        os.kill(jvm.pid, signal.SIGKILL)
    assert jvm.process.wait(TIMEOUT) == -signal.SIGKILL


def test_a_child_that_is_forked_in_a_pause_holds_nothing(jvm):
    with pausing(jvm, FORK):
        assert states(jvm) == {b"t"}

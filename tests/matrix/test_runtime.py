import pytest

from tests.harness import Jvm, cli
from tests.harness.oracles import assert_flags_equal_jcmd


@pytest.fixture(scope="module")
def crashed(jdk):
    with Jvm(jdk, "Idle", "-XX:+UseParallelGC") as jvm:
        flags, version = jvm.jcmd("VM.flags", "-all"), jvm.jcmd("VM.version")
        yield jvm, jvm.crash("segv"), flags, version


def test_info_agrees_with_jcmd_and_the_error_log(crashed):
    jvm, core, _, version = crashed
    info = cli(core, "info --json").json
    assert f"version {info['version']}\n" in version
    assert (info["release"], info["collector"]) == (jvm.jdk.release, "Parallel")
    assert "bundled" in info["layout_source"]
    (log,) = jvm.folder.glob("hs_err_pid*.log")
    pc = int(log.read_text(errors="replace").partition(" at pc=")[2].partition(",")[0], 16)
    # JDK 8 keeps the details on the crashed thread's stack alone.
    expected = f"SIGSEGV at pc {pc:#x}" if jvm.jdk.release > 8 else "a fatal error"
    assert info["crash"].startswith(expected)


def test_flags_equal_jcmd(crashed):
    _, core, flags, _ = crashed
    assert_flags_equal_jcmd(cli(core, "flags --all --json").json, flags)

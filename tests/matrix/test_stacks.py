import pytest

from tests.harness import cli
from tests.harness.thread_dumps import assert_equals_jcmd, parked


@pytest.fixture(scope="module")
def still(jdk):
    """The core of the Parked workload, and what jcmd said just before."""
    with parked(jdk, "-XX:+UseG1GC") as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        yield jvm.abort(), said


def test_threads_equal_jcmd(still, jdk):
    core, said = still
    assert_equals_jcmd(cli(core, "threads").complete().text, said, jdk.release)

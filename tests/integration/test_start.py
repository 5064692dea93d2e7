"""The short commands load nothing slow. tests/bench/bench_start.py times them."""

import subprocess
import sys

import pytest

from tests.harness import ROOT, Jdk, Jvm
from tests.harness.front_ends import TIMEOUT

# Each takes a millisecond or more, where `info` may take some 25 in all.
SLOW = {
    *"argparse dataclasses enum inspect json re shutil signal subprocess typing weakref".split()
}
OWN_MODULES = {"info": 42, "nmt summary": 38, "threads": 48}


@pytest.fixture(scope="module")
def core():
    flags = ["-XX:+UseG1GC", "-XX:NativeMemoryTracking=summary"]
    with Jvm(Jdk.named("conda-17"), "Leaks", *flags) as jvm:
        yield jvm.abort()


@pytest.mark.parametrize("line", OWN_MODULES)
def test_what_a_command_imports(core, line):
    """Without `site`, as this machine's packages may import anything."""
    script = (
        "import sys, hsprobe.__main__ as m; s = m.main(); print(s, *sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-S", "-c", script, "--core", core.path, *line.split()]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT)
    status, *modules = done.stderr.split()
    assert status == "0", done.stderr
    assert SLOW & set(modules) == set()
    own = [name for name in modules if name.startswith("hsprobe")]
    assert len(own) <= OWN_MODULES[line], own


def test_a_plain_import_leads_to_the_api():
    names = "Vm, open_core, attach, current, records.to_json, opening.debugger_vm, vm.Vm"
    script = "import hsprobe; " + "; ".join(f"hsprobe.{name}" for name in names.split(", "))
    script += "; assert {*hsprobe.__all__} <= {*dir(hsprobe)} and not hasattr(hsprobe, 'other')"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True, timeout=TIMEOUT)

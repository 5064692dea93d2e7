"""hsprobe itself on AArch64: cross-compiled, and run in the emulated guest. Too slow for CI."""

import os
import pickle
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from tests.harness import ROOT, Core, Jdk, cli, sampling
from tests.harness.guest import Guest, GuestJvm
from tests.harness.thread_dumps import PARKED_FLAGS, assert_equals_jcmd, parked
from tools.jdks.guest import development_tree

BUILD = ROOT / "build/aarch64"
STOPS, CHECKS = (int(each) for each in os.environ.get("ARM_STOPS", "100 20").split())
SIGNING = "-XX:UseBranchProtection=pac-ret"


@pytest.fixture(scope="module")
def tree():
    tree = development_tree()
    (headers,) = tree.glob("usr/include/python3.*")
    libraries = tree / "usr/lib/aarch64-linux-gnu"
    settings = {
        "CC": f"aarch64-linux-gnu-gcc --sysroot={tree} -nostdinc -isystem {tree}/usr/include",
        "CFLAGS": f"-O1 -isystem {tree}/usr/include/aarch64-linux-gnu -iwithprefix include",
        "LDFLAGS": f"-B{libraries} -L{libraries} -Wl,-rpath-link,{libraries}",
        "PYTHON_INCLUDE": f"-isystem {headers}",
        "BUILD": BUILD,
        "EXTENSION": BUILD / "_core.abi3.so",
    }
    command = ["make", "-s", "-j2", *(f"{name}={value}" for name, value in settings.items())]
    subprocess.run([*command, settings["EXTENSION"], BUILD / "unit"], cwd=ROOT, check=True)
    return tree


def test_the_units_pass(tree):
    command = ["qemu-aarch64", "-L", tree, BUILD / "unit"]
    patient = {**os.environ, "CK_TIMEOUT_MULTIPLIER": "50"}
    done = subprocess.run(command, capture_output=True, text=True, env=patient)
    assert (done.returncode, "100%" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.fixture(scope="module")
def guest(tree):
    with Guest("arm64-25", root=tree) as guest:
        foreign = shutil.ignore_patterns("*.so", "_read_dwarf", "__pycache__")
        for package in ("hsprobe", "tools", "tests/harness"):
            shutil.copytree(ROOT / package, guest.share / "code" / package, ignore=foreign)
        shutil.copy(BUILD / "_core.abi3.so", guest.share / "code/hsprobe")
        guest.run(
            "cp -r /share/code /tmp; export PYTHONPATH=/tmp/code PYTHONPYCACHEPREFIX=/tmp/pyc"
        )
        yield guest


def hsprobe_in(guest, line):
    return guest.run(f"PYTHONIOENCODING=utf-8 python3 -m hsprobe {line}")


def test_a_live_jvm_and_its_snapshot(guest):
    with GuestJvm(guest, "Parked", *PARKED_FLAGS, SIGNING) as jvm:
        said = jvm.jcmd("Thread.print -l")["Thread.print -l"]
        assert_equals_jcmd(hsprobe_in(guest, f"--pid {jvm.pid} threads --heap"), said, 25)
        hsprobe_in(guest, f"--pid {jvm.pid} snapshot /tmp/snapshot")
        jvm.tell("gc")  # it runs on
    guest.run("dd if=/tmp/snapshot of=/share/snapshot bs=4M; rm /tmp/snapshot")
    core = Core(guest.share / "snapshot", None, guest.root)
    assert_equals_jcmd(cli(core, "threads --heap").complete().text, said, 25)


def test_a_core_of_x86_64(guest):
    jdk = Jdk.named("conda-25")
    with parked(jdk) as jvm:
        said = jvm.jcmd("Thread.print", "-l")
        cli(jvm, f"snapshot {guest.share}/x86").complete()
    shutil.copytree(
        jdk.home / "lib/server",
        guest.share / "jdk/lib/server",
        ignore=shutil.ignore_patterns("*.jsa"),
    )
    ours = hsprobe_in(guest, "--core /share/x86 --jdk /share/jdk threads --heap")
    assert_equals_jcmd(ours, said, 25)


def test_random_stops(guest):
    with GuestJvm(guest, "Busy", "-Xmx128m", "-XX:+UseG1GC", SIGNING) as jvm:
        guest.run(f"python3 -m tests.harness.guest_stops {jvm.pid} {STOPS} {CHECKS} /share/stops")
    samples, errors = pickle.loads((guest.share / "stops").read_bytes())
    system = guest.root / guest.home.relative_to("/")
    javap = SimpleNamespace(
        run=lambda *words: jvm.jdk.run(words[0], "--system", system, *words[1:])
    )
    wrong, checked = sampling.wrong_edges(samples, javap, jvm.jdk.compile("Busy"))
    print(f"{samples.stacks} stacks, {samples.running} in generated code, {checked} calls checked")
    print(f"{len(samples.broken)} not unwound", dict(samples.tops))
    assert (wrong, errors) == ([], [])
    assert samples.running >= STOPS // 2 and checked >= 20
    assert len(samples.broken) <= samples.stacks // 50, samples.broken[0]

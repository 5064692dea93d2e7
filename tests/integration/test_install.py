"""`pip install .`, and the pages that are generated from the command table."""

import shutil

import hsprobe
from hsprobe.commands import commands
from tests.harness import arrivals
from tests.harness.installs import (
    Install,
    assert_works_everywhere,
    call,
    fresh_checkout,
    source_files,
)
from tools.reference import pages


def test_pip_install(system_jdk, tmp_path):
    checkout = fresh_checkout(tmp_path / "checkout")
    install = Install.of(checkout, tmp_path / "an environment é")
    shutil.rmtree(checkout)
    with arrivals.dumped(system_jdk, recording=True) as case:
        assert_works_everywhere(install, case)
    assert install.run("--version") == f"hsprobe {hsprobe.__version__}\n"
    (packages,) = install.prefix.glob("lib/*/site-packages")
    wanted = [name for name in source_files() if name.startswith("hsprobe/")]
    assert [name for name in wanted if not (packages / name).exists()] == []

    page = call("man", "--warnings", "hsprobe", MANPATH=install.prefix / "share/man", MANWIDTH=200)
    for command in commands():
        assert f"\n       {command.name}" in page


def test_the_reference_is_current():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale. Run `make docs`"

"""Each front end takes a Core or a Jvm and a command line, and gives an Answer."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cores import Core

ROOT = Path(__file__).resolve().parents[2]
HSPROBE = [sys.executable, "-m", "hsprobe"]
TIMEOUT = 300


@dataclass
class Answer:
    status: int
    text: str
    errors: str

    def complete(self):
        assert self.status == 0, f"exit code {self.status}:\n{self.text[-2000:]}{self.errors}"
        return self

    @property
    def json(self):
        """Of a complete answer. For any other, use json.loads(answer.text)."""
        return json.loads(self.complete().text)


def run(*arguments, **options):
    command = [*HSPROBE, *map(str, arguments)]
    done = subprocess.run(
        command,
        cwd=ROOT,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        text=True,
        errors="backslashreplace",
        timeout=TIMEOUT,
        **options,
    )
    # Debian's own gdb unwinder fails with tracebacks of its own.
    assert not re.search(r'File ".*/hsprobe/', done.stderr + done.stdout), done.stderr + done.stdout
    return Answer(done.returncode, done.stdout, done.stderr)


def cli(target, line):
    option = ["--core", target.path] if isinstance(target, Core) else ["--pid", target.pid]
    return run(*option, *shlex.split(line))


def gdb_session(target, *steps):
    """All that gdb printed. It skips DWARF, which takes it seconds and which we read ourselves."""
    opening = [target.java, target.path] if isinstance(target, Core) else ["-p", target.pid]
    options = ["-nx", "-batch", "-readnever", "-iex", "set auto-load off"]
    return run("gdb", *options, *opening, *(f"-ex={step}" for step in steps))


def gdb(target, line):
    said = gdb_session(target, r"echo <<<\n", f"jvm {line}", r'printf ">>>%d\n", $jvm_status')
    found = re.search(r"<<<\n(.*)>>>(\d)\n", said.text, re.S)
    assert found, said
    return Answer(int(found[2]), found[1], said.errors)


def lldb_session(target, *steps):
    opening = [target.java, "-c", target.path] if isinstance(target, Core) else ["-p", target.pid]
    if not isinstance(target, Core):
        steps = (*steps, "detach")
    options = ["-x", "-b", "-O", "settings set symbols.enable-external-lookup false"]
    options += ["-O", "settings set target.debug-file-search-paths /nonexistent"]
    options += ["-O", "settings set target.preload-symbols false"]
    return run("lldb", *options, *opening, *(word for step in steps for word in ("-o", step)))


def lldb(target, line):
    # Through the interpreter's API, since a failed command would end the batch.
    script = (
        "script import json; reply = lldb.SBCommandReturnObject(); "
        f"_ = lldb.debugger.GetCommandInterpreter().HandleCommand({f'jvm {line}'!r}, reply); "
        "print('<<' + '<', json.dumps([reply.Succeeded(), reply.GetOutput(), reply.GetError()]))"
    )
    said = lldb_session(target, script)
    found = re.search(r"^<<< (.*)$", said.text, re.M)
    assert found, said
    succeeded, text, errors = json.loads(found[1])
    assert "Traceback" not in (errors or ""), errors
    status = (3 if errors else 0) if succeeded else (1 if "exit code 1" in errors else 2)
    return Answer(status, text or "", errors or "")


FRONT_ENDS = [cli, gdb, lldb]

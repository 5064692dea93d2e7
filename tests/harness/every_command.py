"""Runs whatever the command table holds, so that a new command is covered without a word."""

import difflib
import json
import os
import subprocess
import sys
import tempfile

from hsprobe.cli import Shell
from hsprobe.commands import commands
from tests.harness.front_ends import ROOT, TIMEOUT, Answer

# These read no JVM, only a live one, or only one in the middle of a compilation.
LEFT_OUT = ("layout extract", "snapshot", "code replay")
LEFT_OUT += ("break", *(each.name for each in commands("catch")))


def command_lines(facts, baseline):
    """For the Arrival workload. `baseline` is a file that holds `nmt summary --json`."""
    histogram = baseline.with_suffix(".histo")
    histogram.write_text("1:  1  16  java.lang.Object\nTotal  1  16\n")
    samples = {
        "ADDR": hex(facts["object"]),
        "BASELINE": str(baseline),
        "CLASS": "Arrival$Marker",
        "CLASS.METHOD": "Arrival.describe",
        "DIR": "dumped",
        "EARLIER": str(histogram),
        "FILE": "written",
        "PATTERN": "Arrival$Marker",
        "QUERY": 'select *, shallow(this) from "Arrival$Marker"',
        "TYPE": "JavaThread",
        "VALUE": hex(facts["object"]),
    }
    lines = {}
    for command in commands():
        words = command.name.split()
        for argument in command.arguments if command.name not in LEFT_OUT else ():
            optional = argument.names[0][0] == "-" or argument.settings.get("nargs") in ("?", "*")
            if not optional:
                words.append(samples[argument.settings["metavar"]])
            elif argument.settings.get("required"):
                words += argument.names[-1], samples[argument.settings["metavar"]]
            elif argument.names[-1] in ("--force", "--all", "--heap"):
                words.append(argument.names[-1])
        if command.name not in LEFT_OUT:
            lines[command.name] = words
    return lines


class Recorder(Shell):
    """The CLI, with its output kept and its JVM opened once."""

    def __init__(self, opening):
        self.opening, self.vm = opening, None
        self.text, self.errors = [], []

    def open_vm(self, options):
        self.vm = self.vm or super().open_vm(options)
        return self.vm

    def write(self, text):
        self.text.append(text)

    def write_diagnostic(self, text):
        self.errors.append(text)

    def tell_of_pause(self, message):
        """Its length is no part of an answer. tests/integration/test_short_pauses.py reads it."""

    def answer(self, words):
        self.text, self.errors = [], []
        status = self.run([*self.opening, *words])
        return Answer(status, "".join(self.text), "".join(self.errors))

    def close(self):
        if self.vm:
            self.vm.close()
        self.vm = None


def ask_all(lines, *options):
    """Each command's Answer, from a process of its own that is given these options."""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-m", __name__, *map(os.fspath, options)],
            input=json.dumps(lines),
            cwd=folder,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
    assert done.returncode == 0, done.stderr
    return {name: Answer(*answer) for name, answer in json.loads(done.stdout).items()}


def assert_same(answers, expected, names=None):
    for name in names or expected:
        ours, theirs = answers[name], expected[name]
        lines = (f"{each.status}\n{each.errors}{each.text}".splitlines() for each in (theirs, ours))
        assert ours == theirs, "\n".join([name, *difflib.unified_diff(*lines, n=1)][:40])


if __name__ == "__main__":
    recorder = Recorder(sys.argv[1:])
    asked = json.load(sys.stdin).items()
    json.dump({name: [*vars(recorder.answer(words)).values()] for name, words in asked}, sys.stdout)

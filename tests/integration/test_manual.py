"""Each command line in the docs gives an answer, and each link leads somewhere."""

import os
import re
import shlex
import subprocess
import venv

import pytest

import hsprobe
from hsprobe.cli import OWN_WORDS, TARGET, Shell
from hsprobe.commands import commands
from hsprobe.commands.parsing import COMMON, HelpWanted
from tests.harness import ROOT, Core, Jvm, forked, gdb, lldb, manual
from tests.harness.front_ends import QUICK_GDB, QUICK_LLDB, run

# By a pattern for the line: why it is parsed and not run.
NOT_RUN = {
    r"layout extract": "it reads all of libjvm's DWARF, which takes long and has its own tests",
    r"code replay": "it takes a JVM in the middle of a compilation, and has its own tests",
    r"jvm (break|catch) ": "it needs a process that runs: see tests/matrix/test_breakpoints.py",
    r"--max-pause 20ms": "it shows a refusal: see tests/integration/test_short_pauses.py",
}
# Spans that begin like a command of ours.
NOT_OURS = {
    "bt no-filters": "gdb's own",
    "class initialization": "a kind of lock",
    **dict.fromkeys(("info args", "info locals", "info threads"), "gdb's own"),
    "jfr print": "the JDK's tool",
}
# What the docs write for a value that the grammar itself checks.
PLACEHOLDERS = {"COMMAND": "info", "N": "2", "PID": "1", "SPAN": "2s", "TIME": "2025-03-14T09:26Z"}

LINES = manual.in_all_pages(manual.command_lines)


class Samples:
    """One JVM and its core, with values in place of those that the docs' own JVMs had."""

    def __init__(self, jvm):
        self.jvm = jvm
        baseline = jvm.folder / "baseline.json"
        baseline.write_text(forked.run("--pid", jvm.pid, "nmt", "sites", "--json").complete().text)
        self.core = Core(jvm.folder / "core", jvm.jdk.tool("java"))
        forked.run("--pid", jvm.pid, "snapshot", self.core.path).complete()
        subprocess.run(["zstd", "-q", "--fast", self.core.path], check=True)
        with hsprobe.open_core(self.core.path) as vm:
            address = vm.heap.java_class("Contents").pair.address_
        # By an option's name, or else by its metavar.
        self.values = {
            "--jdk": jvm.jdk.home,
            "--layout": ROOT / f"hsprobe/layouts/jdk{jvm.jdk.release}.layout",
            "--pid": jvm.pid,
            "--sysroot": "/",
            "ADDR": hex(address),
            "BASELINE": baseline,
            "CLASS": "Contents$Order",
            "CLASS.METHOD": "Contents.makeOrders",
            "DIR": jvm.folder,
            "EARLIER": self.core.path,
            "THREAD": "holder",
        }
        self.placeholders = {"QUERY": "select count(*) from objects", "…": "select 1"}

    def value_for(self, argument, written, folder):
        name, metavar = argument.names[-1], argument.settings.get("metavar")
        if name == "--core":
            return f"{self.core.path}.zst" if written.endswith(".zst") else self.core.path
        if written.startswith(("$", "java.")):  # a register, or a class of every JVM
            return written
        usual = folder / written if metavar == "FILE" else self.placeholders.get(written, written)
        return self.values.get(name) or self.values.get(metavar, usual)

    def fill(self, words, folder):
        """The words, with a sample for each value that is particular to one JVM or machine."""
        command, options = Shell.grammar.parse(words)
        filled = list(words)
        for argument in (*TARGET, *COMMON, *command.arguments):
            if "metavar" not in argument.settings:
                continue
            if argument.names[0].startswith("-"):
                places = [at + 1 for at, word in enumerate(words) if word in argument.names]
            else:
                given = getattr(options, argument.names[0])
                places = [at for at, word in enumerate(words) if word == given][-1:]
            for at in places:
                filled[at] = str(self.value_for(argument, words[at], folder))
        return filled


@pytest.fixture(scope="module")
def samples(system_jdk):
    """The workload is the one whose classes the SQL page names."""
    flags = ["-XX:+UseG1GC", "-XX:NativeMemoryTracking=detail", "-XX:StartFlightRecording"]
    with Jvm(system_jdk, "Contents", *flags, "-XX:TieredStopAtLevel=3") as jvm:
        yield Samples(jvm)


def start_debugger(words, samples):
    """It must open what the line names, and have the `jvm` command."""
    values = {"JDK/bin/java": samples.core.java, "core": samples.core.path, "PID": samples.jvm.pid}
    debugger, *opening = (values.get(word, word) for word in words)
    ask = "jvm flags MaxHeapSize" if opening else "jvm --help"
    if debugger == "gdb":
        return run("gdb", *QUICK_GDB, *opening, "-ex", ask)
    return run("lldb", *QUICK_LLDB, *opening, "-o", ask, *["-o", "detach"] * ("-p" in opening))


def answer_to(line, samples, folder):
    if line.words[0] in ("gdb", "lldb"):
        answer = start_debugger(line.words, samples).complete()
        assert re.search(r"MaxHeapSize +size_t|usage: jvm", answer.text), answer
        return answer
    words = [PLACEHOLDERS.get(word, word) for word in line.words]
    if words[0] in OWN_WORDS:
        return forked.run(*words)
    try:
        filled = samples.fill(words, folder)
    except HelpWanted:
        filled = words
    if line.program != "hsprobe":
        return {"gdb": gdb, "lldb": lldb}[line.program](samples.core, shlex.join(filled))
    has_target = {"--core", "--pid"} & set(filled)
    return forked.run(*([] if has_target else ["--core", samples.core.path]), *filled)


@pytest.mark.parametrize("line", LINES, ids=lambda line: f"{line.page}: {str(line)[:70]}")
def test_a_command_line_gives_an_answer(line, samples, tmp_path):
    if any(re.search(pattern, str(line)) for pattern in NOT_RUN):
        Shell.grammar.parse([PLACEHOLDERS.get(word, word) for word in line.words])
        return
    answer = answer_to(line, samples, tmp_path)
    assert answer.status in (0, 3) and answer.text.strip(), f"{line}\n{answer}"


def test_lldb_starts_with_the_readmes_virtual_environment_on_path(tmp_path):
    venv.create(tmp_path, symlinks=True)
    environment = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert "usage: jvm" in run("lldb", *QUICK_LLDB, "-o", "jvm --help", env=environment).text


def test_commands_that_prose_names_exist_with_their_options():
    """Prose may leave out an operand or an option's value."""
    refused = []
    for mention in manual.in_all_pages(manual.mentions):
        if " ".join(mention.words) in NOT_OURS:
            continue
        words = [PLACEHOLDERS.get(word, word) for word in mention.words]
        endings = [[], ["1"], ["1", "1"], ["--to", "1"], ["1", "--to", "1"]]
        errors = [usage_error([*words, *ending]) for ending in endings]
        if all(errors):
            refused.append(f"{mention.page}: {mention}: {errors[0]}")
    assert refused == []


def usage_error(words):
    try:
        Shell.grammar.parse(words)
    except hsprobe.InputError as error:
        return str(error)
    except HelpWanted:
        pass
    return None


def test_each_command_is_shown_or_named_outside_the_reference():
    pages = [page for page in manual.PAGES if page.name != "commands.md"]
    text = "".join(page.read_text("utf-8") for page in pages)
    named = [*manual.spans(text), *map(str, manual.command_lines(text))]
    unnamed = [
        each.name for each in commands() if not any(f" {each.name} " in f" {it} " for it in named)
    ]
    assert unnamed == []


def test_each_exception_is_still_needed():
    assert [each for each in NOT_RUN if not any(re.search(each, str(it)) for it in LINES)] == []
    mentioned = {" ".join(each.words) for each in manual.in_all_pages(manual.mentions)}
    assert NOT_OURS.keys() <= mentioned


def test_lines_are_found_however_a_page_writes_them():
    page = """\
Run `hsprobe --pid PID nmt sites [--kind malloc\\|mmap]` or `jvm
threads`. hsprobe reads cores.
```console
$ TMPDIR=/x hsprobe --core core heap sql 'select 1
  where 2 > 1' | head
hsprobe prints it's output
(lldb) jvm bt '#7'
```
```
hsprobe --core core \\
  info > file  # a comment
eval "$(hsprobe completion)"
hsprobe: a message
```
"""
    assert list(map(str, manual.command_lines(page))) == [
        "hsprobe --core core heap sql select 1\n  where 2 > 1",
        "(lldb) jvm bt #7",
        "hsprobe --core core info",
        "hsprobe completion",
        "hsprobe --pid PID nmt sites --kind malloc",
        "(gdb) jvm threads",
    ]


def test_links_resolve():
    broken = []
    for page in manual.PAGES:
        for file, anchor in manual.links(page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (
                anchor and anchor not in manual.anchors(target.read_text("utf-8"))
            ):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_links_each_page():
    readme, *pages = manual.PAGES
    linked = {ROOT / file for file, _ in manual.links(readme.read_text("utf-8"))}
    assert [page.name for page in pages if page not in linked] == []

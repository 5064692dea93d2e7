"""The `hsprobe` program."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Sequence

import hsprobe
from hsprobe._typing import TYPE_CHECKING
from hsprobe.commands import Argument, Namespace
from hsprobe.commands.parsing import Grammar
from hsprobe.commands.runner import COMPLETE, NO_ANSWER, FrontEnd, search_of
from hsprobe.errors import Error, InputError, NoTargetError
from hsprobe.graph_cache import GraphCache
from hsprobe.opening import search_process
from hsprobe.vm import Vm, search_core

if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # the same without enums, which are slow to load

OWN_USES = {
    "gdb|lldb [ARGS...]": "start that debugger with the `jvm` command loaded",
    "plugin-path gdb|lldb": "print the file to load from .gdbinit or .lldbinit",
    "completion": "print a script for bash or zsh to evaluate",
    "--version": "print the version",
}
OWN_WORDS = [word for use in OWN_USES for word in use.split()[0].split("|")]

USAGE = "usage: " + "\n       ".join(
    [
        "hsprobe --core FILE COMMAND [OPTIONS]",
        "hsprobe --pid PID COMMAND [OPTIONS]",
        *(f"hsprobe {use:<25}{text}" for use, text in OWN_USES.items()),
    ]
)

COMPLETION_SCRIPT = """\
[ -z "${ZSH_VERSION-}" ] || {
    whence compdef >/dev/null || { autoload -U compinit && compinit; }
    autoload -U +X bashcompinit && bashcompinit
}
_hsprobe() { COMPREPLY=($(hsprobe --complete "${COMP_WORDS[@]:1:$COMP_CWORD}")); }
complete -o default -F _hsprobe hsprobe
"""


def _seconds(text: str) -> float:
    from hsprobe.commands.durations import duration

    return duration(text).total_seconds()


TARGET = (
    Argument("--core", metavar="FILE", help="read this core dump, which may be compressed"),
    Argument("--pid", metavar="PID", type=int, help="read this process, pausing it briefly"),
    Argument(
        "--max-pause",
        metavar="SPAN",
        type=_seconds,
        help="resume the process and give up after this long, such as 200ms",
    ),
    Argument("--keep-core", metavar="FILE", help="unpack a compressed core to here, and keep it"),
)


class Shell(FrontEnd):
    grammar = Grammar("hsprobe", TARGET, USAGE)
    _graph_cache: GraphCache | None = None

    def open_vm(self, options: Namespace) -> Vm:
        if (options.core is None) == (options.pid is None):
            refusal = NoTargetError if options.core is None else InputError
            raise refusal("give either --core FILE or --pid PID")
        if options.core is None:
            return search_process(options.pid, search_of(options), max_pause=options.max_pause)
        search = search_of(options)
        self._graph_cache = GraphCache(options.core, vars(search))
        vm = search_core(options.core, search, options.keep_core)
        self._graph_cache.offer(vm._session)
        return vm

    def reads_running_jvm(self, options: Namespace) -> bool:
        return options.pid is not None

    def run(self, words: Sequence[str]) -> int:
        status = super().run(words)
        if self._graph_cache:
            self._graph_cache.save()
        return status

    def write(self, text: str) -> None:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError as error:
            sys.stdout = io.StringIO()  # or Python would try again at exit
            closed = error.errno == errno.EBADF
            cause = "standard output is closed. Send it to /dev/null" if closed else error.strerror
            raise InputError(f"cannot write the output: {cause}") from None

    def write_diagnostic(self, text: str) -> None:
        """Where nobody listens, the exit code must still be the answer's."""
        before = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:
            sys.stderr = io.StringIO()  # or Python would try again at exit
        finally:
            signal.signal(signal.SIGPIPE, before)


def completions(shell: Shell, before: Sequence[str], partial: str) -> list[str]:
    """With none, the shell offers file names."""
    own = ["gdb", "lldb"] if list(before) == ["plugin-path"] else [] if before else OWN_WORDS
    fitting = [word for word in own if word.startswith(partial) and (partial or word[0] != "-")]
    if before and before[0] in OWN_WORDS:
        return fitting
    return sorted([*fitting, *shell.grammar.complete(before, partial)])


def own_output(shell: Shell, first: str, rest: Sequence[str]) -> str | None:
    """The answer to those uses that are no JVM command."""
    if first in ("gdb", "lldb"):
        from hsprobe.plugins.launch import launch

        launch(first, rest)
    if first == "plugin-path":
        from hsprobe.plugins.launch import plugin_path

        return plugin_path(" ".join(rest)) + "\n"
    if first == "--complete":
        return "\n".join(completions(shell, rest[:-1], rest[-1] if rest else ""))
    return {"--version": f"hsprobe {hsprobe.__version__}\n", "completion": COMPLETION_SCRIPT}.get(
        first
    )


def fill_closed_descriptors() -> None:
    """Or a core or an output file would take the number, and get what is printed. Writing to what
    fills the place fails, as it would have."""
    while (fd := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or io.StringIO()


def main() -> int:
    fill_closed_descriptors()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    shell, words = Shell(), sys.argv[1:]
    try:
        output = own_output(shell, words[0], words[1:]) if words else None
        if output is None:
            return shell.run(words)
        shell.write(output)
    except Error as error:
        shell.say(str(error))
        return NO_ANSWER
    return COMPLETE

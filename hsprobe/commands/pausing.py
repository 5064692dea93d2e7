"""Runs a command on a running JVM, with as short a pause as can be."""

from __future__ import annotations

from hsprobe._typing import TYPE_CHECKING, Any, Callable
from hsprobe.commands import MODULES
from hsprobe.errors import PauseLimitError
from hsprobe.pauses import LONG

if TYPE_CHECKING:
    from hsprobe.commands import Call, Command, Namespace
    from hsprobe.pauses import Pause
    from hsprobe.records import Result

FILE_ARGUMENTS = ("FILE", "DIR", "LOG", "BASELINE", "EARLIER", "LIBJVM")


def can_rehearse(command: Command[Any], options: Namespace) -> bool:
    """Not if it may have effects, as a script's command may, or if it is given a file, which it may
    write or which may be a pipe. Its calls are then rehearsed one by one."""
    return command.name.split()[0] in MODULES and not any(
        getattr(options, each.dest)
        for each in command.arguments
        if each.settings.get("metavar") in FILE_ARGUMENTS
    )


def run_briefly(
    command: Command[Any], call: Call, work: Callable[[], Result], say: Callable[[str], None]
) -> tuple[Result, Pause | None]:
    pauser = call.vm._context.pauser
    if not pauser:
        return work(), None
    pauser.say = say
    try:
        with pauser.accounting():
            result = pauser.briefly(work) if can_rehearse(command, call.options) else work()
    except BaseException as error:
        if pauser.last.seconds > LONG and not isinstance(error, PauseLimitError):
            say(str(pauser.last))
        raise
    return result, pauser.last

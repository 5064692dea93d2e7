"""Runs one command line for a front end."""

from __future__ import annotations

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext

from hsprobe._typing import TYPE_CHECKING, Any, cast
from hsprobe.commands import Call, Command, Namespace
from hsprobe.commands.parsing import Grammar, HelpWanted
from hsprobe.commands.printer import Printer, harmless
from hsprobe.commands.progress import showing_progress
from hsprobe.errors import Error, InputError, PartialResultWarning
from hsprobe.records import Problem, Result, to_json
from hsprobe.search import Search
from hsprobe.shortage import shortage_behind
from hsprobe.vm import Vm

if TYPE_CHECKING:
    from hsprobe.pauses import Pause

COMPLETE, FOUND_ERROR, NO_ANSWER, PARTIAL = range(4)
JSON_SCHEMA = 1
# A capital or a dot tells it from a mistyped number, or a variable that the debugger lacks.
JAVA_NAME = r"(?=[A-Z]|.*\.)(?!\d|\$)[\w$]+(\.[\w$]+|\[\d+\])*"


def search_of(options: Namespace) -> Search:
    return Search.of(options.layout, options.debug_dir, options.jdk, options.sysroot)


class FrontEnd(ABC):
    grammar: Grammar

    @abstractmethod
    def open_vm(self, options: Namespace) -> Vm: ...

    @abstractmethod
    def write(self, text: str) -> None: ...

    @abstractmethod
    def write_diagnostic(self, text: str) -> None: ...

    def reads_running_jvm(self, options: Namespace) -> bool:
        return False

    def evaluate(self, expression: str) -> int:
        try:
            return int(expression, 0)
        except ValueError:
            raise InputError(
                f"`{expression}` is not an address. Write it as 0x…, or as Class.field"
            ) from None

    def run(self, words: Sequence[str]) -> int:
        """Give the exit code."""
        caveats: list[Problem] = []

        def open_vm() -> Vm:
            vm = self.open_vm(options)
            caveats.extend(vm.caveats)
            return vm

        try:
            command, options = self.grammar.parse(words)
            java_names = self._evaluate_addresses(command, options)
            call = Call(options, open_vm, self.evaluate)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", PartialResultWarning)
                with showing_progress():
                    result, pause = self._answer(command, call, java_names)
                problems = list(dict.fromkeys([*caveats, *result.problems]))
                self._print(command, call, result, problems, pause)
        except HelpWanted as help_text:
            self.write(str(help_text))
            return COMPLETE if words else NO_ANSWER
        except Error as error:
            self.say(" ".join([str(error), *(f"(Read without {each}.)" for each in caveats)]))
            return NO_ANSWER
        except KeyboardInterrupt:
            self.say("interrupted")
            return NO_ANSWER
        except Exception as error:  # or the exit code would be 1, which is `check`'s
            shortage = shortage_behind(error)
            if not shortage and os.environ.get("HSPROBE_TRACEBACK"):
                raise
            self.say(
                shortage
                or f"internal error ({error!r}). Set HSPROBE_TRACEBACK=1 and report what it shows"
            )
            return NO_ANSWER
        if problems:
            from hsprobe.commands.partial import sentences

            for sentence in sentences(problems):
                self.say(sentence)
        if pause and pause.count and not options.json:
            self.tell_of_pause(str(pause))
        if command.found_error and command.found_error(result):
            return FOUND_ERROR
        return PARTIAL if problems else COMPLETE

    def say(self, message: str) -> None:
        self.write_diagnostic(f"hsprobe: {harmless(message)}\n")

    def tell_of_pause(self, message: str) -> None:
        """Unlike all else that is said, this differs from run to run."""
        if os.isatty(2):
            self.write_diagnostic("\r\x1b[K")  # the progress bar
        self.say(message)

    def _answer(
        self, command: Command[Any], call: Call, java_names: dict[str, str]
    ) -> tuple[Result, Pause | None]:
        def work() -> Result:
            # An object that is found by name must not move before the command has read it.
            with call.vm.paused() if java_names else nullcontext():
                for name, expression in java_names.items():
                    setattr(call.options, name, call.vm.heap.find(expression).address_)
                return cast("Result", command.run(call))

        if not self.reads_running_jvm(call.options):
            return work(), None
        from hsprobe.commands.pausing import run_briefly

        return run_briefly(command, call, work, self.tell_of_pause)

    def _evaluate_addresses(self, command: Command[Any], options: Namespace) -> dict[str, str]:
        """Gives the options that hold a Java name instead, which takes the JVM to follow."""
        java_names = {}
        for name in self.grammar.address_options(command):
            expression = getattr(options, name)
            if expression is None:
                continue
            try:
                address = self.evaluate(expression)
            except InputError:
                import re

                if not re.fullmatch(JAVA_NAME, expression):
                    raise
                java_names[name] = expression
                continue
            if not 0 <= address < 1 << 64:
                raise InputError(f"`{expression}` is not a 64-bit address")
            setattr(options, name, address)
        return java_names

    def _print(
        self,
        command: Command[Any],
        call: Call,
        result: Result,
        problems: Sequence[Problem],
        pause: Pause | None,
    ) -> None:
        if call.options.json:
            import json

            document = {"schema": JSON_SCHEMA, "command": command.name, **to_json(result)}
            document["problems"] = to_json(problems)
            if pause:
                document["jvm_pause"] = to_json(pause)
            self.write(json.dumps(document, indent=2 if os.isatty(1) else None) + "\n")
            return
        terminal = os.isatty(1)
        colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        printer = Printer(self.write, terminal=terminal, colour=colour)
        try:
            command.render(result, call, printer)
        finally:
            printer.flush()

"""Users' own commands and rules, from the files that HSPROBE_SCRIPTS names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from hsprobe.errors import Error, InputError

_loaded: set[str] = set()


@contextmanager
def blaming_scripts() -> Iterator[None]:
    """Turn a fault in a user's code into one message with its place. Our own faults pass."""
    try:
        yield
    except Error:
        raise
    except Exception as fault:
        import traceback

        package = os.path.dirname(__file__) + os.sep
        frames = traceback.extract_tb(fault.__traceback__)[2:]
        theirs = [each for each in frames if not each.filename.startswith(package)]
        if not theirs:
            raise
        place = f"{theirs[0].filename}, line {theirs[0].lineno}"
        raise InputError(f"{place}: {type(fault).__name__}: {fault}") from None


def load_scripts() -> None:
    for path in filter(None, os.environ.get("HSPROBE_SCRIPTS", "").split(os.pathsep)):
        if path in _loaded:
            continue
        _loaded.add(path)
        try:
            with open(path, "rb") as file:
                code = compile(file.read(), path, "exec", dont_inherit=True)
        except (OSError, SyntaxError, ValueError) as fault:
            raise InputError(f"cannot load {path} from HSPROBE_SCRIPTS: {fault}") from None
        with blaming_scripts():
            exec(code, {"__name__": "__main__", "__file__": path})

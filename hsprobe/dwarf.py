"""Makes a layout profile from DWARF, in the program that native/dwarf/main.c describes."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from hsprobe import _hooks
from hsprobe.errors import InputError

PROGRAM = os.path.join(os.path.dirname(__file__), "_read_dwarf")
WATCH_SECONDS = 0.05
END_OF_PROFILE = "\0"


def _outputs(reader: subprocess.Popen[str]) -> tuple[str, str]:
    while True:
        with suppress(subprocess.TimeoutExpired):
            return reader.communicate(timeout=WATCH_SECONDS)
        _hooks.progress("Reading DWARF", 0, 0)


def read_dwarf(path: str, about: str, names: Sequence[str]) -> str:
    try:
        reader = subprocess.Popen(
            [PROGRAM, path, about, *names],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="backslashreplace",
            start_new_session=True,  # Ctrl-C is for us to act on
        )
    except OSError as error:
        raise InputError(f"cannot run {PROGRAM}: {error.strerror}. Reinstall hsprobe") from None
    with reader:
        try:
            profile, complaint = _outputs(reader)
        finally:
            reader.kill()
            reader.wait()
    if not profile.endswith(END_OF_PROFILE):
        raise InputError(
            complaint.strip()
            or f"a signal ended the reading of the DWARF in {path}. "
            "Replace that file if it is damaged, or give --layout FILE"
        )
    return profile.removesuffix(END_OF_PROFILE)

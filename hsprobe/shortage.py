"""Failures that come from this machine's limits. native/base/error.c words them alike."""

from __future__ import annotations

import errno
import os
import resource  # now, as it could not be loaded in a shortage


def memory_shortage() -> str:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return "hsprobe ran out of memory. Free some, or raise `ulimit -d` or the container's limit"
    return (
        f"hsprobe ran out of address space, which is limited to {limit >> 20} MB. Raise `ulimit -v`"
    )


def shortage_behind(error: BaseException) -> str | None:
    """The cause and the remedy, if that is what the error is about."""
    # The loader gives no number, only its words.
    said = str(error) if isinstance(error, ImportError) else ""
    number = error.errno if isinstance(error, OSError) else None
    if number in (errno.EMFILE, errno.ENFILE) or os.strerror(errno.EMFILE) in said:
        return "hsprobe may open no more files. Raise `ulimit -n`"
    if number == errno.EAGAIN:
        return "hsprobe may start no more processes. Raise `ulimit -u` or the container's limit"
    limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    unmapped = limited and ("failed to map" in said or "cannot map" in said)
    if isinstance(error, MemoryError) or number == errno.ENOMEM or unmapped:
        return memory_shortage()
    return None


def reason(error: OSError) -> str:
    return shortage_behind(error) or str(error.strerror)

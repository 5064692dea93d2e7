"""Reads a HotSpot JVM from a core dump or a live process.

with hsprobe.open_core("core") as vm:
    biggest = max(vm.nmt.regions(), key=lambda region: region.committed)
"""

from hsprobe._version import __version__ as __version__
from hsprobe.errors import (
    CorruptError,
    Error,
    InputError,
    LayoutError,
    PartialResultWarning,
    PauseLimitError,
    PauseWarning,
    UnavailableError,
    UnreadableError,
)
from hsprobe.opening import attach, current, open_core
from hsprobe.vm import Vm

__all__ = [
    "CorruptError",
    "Error",
    "InputError",
    "LayoutError",
    "PartialResultWarning",
    "PauseLimitError",
    "PauseWarning",
    "UnavailableError",
    "UnreadableError",
    "Vm",
    "attach",
    "current",
    "open_core",
]

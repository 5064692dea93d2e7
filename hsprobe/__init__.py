"""Reads a HotSpot JVM from a core dump or a live process.

with hsprobe.open_core("core") as vm:
    biggest = max(vm.nmt.regions(), key=lambda region: region.committed)
"""

from hsprobe.errors import (
    CorruptError,
    Error,
    InputError,
    LayoutError,
    PartialResultWarning,
    UnavailableError,
    UnreadableError,
)
from hsprobe.opening import attach, current, open_core
from hsprobe.vm import Vm

__version__ = "0.1.0"

__all__ = [
    "CorruptError",
    "Error",
    "InputError",
    "LayoutError",
    "PartialResultWarning",
    "UnavailableError",
    "UnreadableError",
    "Vm",
    "attach",
    "current",
    "open_core",
]

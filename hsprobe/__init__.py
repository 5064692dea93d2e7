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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hsprobe.opening import attach, current, open_core
    from hsprobe.vm import Vm
else:
    # On first use, so that the program can set Python up before the bulk is loaded.
    def __getattr__(name):
        if name in __all__:
            from hsprobe import opening

            return getattr(opening, name)
        if name in _MODULES:
            __import__(f"{__name__}.{name}")
            return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


# Scripts reach these with no import of their own.
_MODULES = (
    "context files layout opening records runtime search shortage topics unpacking vm".split()
)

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

"""The flight recorder: `vm.jfr`. Each call raises UnavailableError if JFR is off."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsprobe import _core

if TYPE_CHECKING:
    from hsprobe.jfr.records import Buffers
    from hsprobe.vm import Vm


class Jfr:
    def __init__(self, vm: Vm, session: _core.Session) -> None:
        self._vm = vm
        self._session = session

    def buffers(self) -> Buffers:
        """Every buffer with its owner and what it holds, and the recordings."""
        return _core.jfr_buffers(self._session)

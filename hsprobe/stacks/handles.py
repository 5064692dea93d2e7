"""The counts of JNI's global handles."""

from __future__ import annotations

from hsprobe._dataclasses import dataclass
from hsprobe.records import Result


@dataclass(frozen=True)
class JniHandles(Result):
    global_refs: int
    weak_refs: int

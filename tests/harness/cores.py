"""Core files, and damage done to them for the length of a test."""

import struct
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PT_LOAD = 1
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")


@dataclass
class Core:
    path: Path
    java: Path

    def __fspath__(self):
        return str(self.path)

    @cached_property
    def program_headers(self):
        """(type, flags, offset, address, physical address, file size, memory size, alignment)"""
        with self.path.open("rb") as file:
            head = file.read(64)
            file.seek(struct.unpack_from("<Q", head, 32)[0])
            count = struct.unpack_from("<H", head, 56)[0]
            return list(PROGRAM_HEADER.iter_unpack(file.read(count * PROGRAM_HEADER.size)))

    def offset_of(self, address):
        for kind, _, offset, start, _, stored, _, _ in self.program_headers:
            if kind == PT_LOAD and start <= address < start + stored:
                return offset + address - start
        raise LookupError(f"{address:#x} is not in the core")

    def read(self, address, size=8):
        """An unsigned integer."""
        with self.path.open("rb") as file:
            file.seek(self.offset_of(address))
            return int.from_bytes(file.read(size), "little")

    def write(self, address, value, size=8):
        with self.path.open("r+b") as file:
            file.seek(self.offset_of(address))
            file.write((value % (1 << 8 * size)).to_bytes(size, "little"))


@contextmanager
def patched(core, address, value, size=8):
    """Store an integer in the core, and put the old one back afterwards."""
    address = int(address, 16) if isinstance(address, str) else address
    old = core.read(address, size)
    core.write(address, value, size)
    try:
        yield
    finally:
        core.write(address, old, size)

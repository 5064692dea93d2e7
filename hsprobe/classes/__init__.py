"""The loaded classes, their class files and their bytecodes: `vm.classes`."""

from __future__ import annotations

import re

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.classes.records import ANY_LOADER, ClassDetails, ClassFiles, ClassList
from hsprobe.errors import InputError

if TYPE_CHECKING:
    from hsprobe.classes.bytecode import Bytecodes
    from hsprobe.classes.dump import ClassDump
    from hsprobe.classes.replay import Replay
    from hsprobe.context import Context
    from hsprobe.files import StrPath


def _java_bytes(text: str) -> bytes:
    """In the VM's modified UTF-8."""
    halves = re.sub(
        "[\U00010000-\U0010ffff]",
        lambda match: "".join(map(chr, memoryview(match[0].encode("utf-16")).cast("H")[1:])),
        text,
    )
    return halves.encode("utf-8", "surrogatepass").replace(b"\0", b"\xc0\x80")


def _query(name: str | int, loader: int | None) -> tuple[bytes, int, int]:
    if isinstance(name, int) and not 0 < name <= ANY_LOADER:
        raise InputError(f"{name:#x} is not the address of a class or a method")
    pattern, address = (b"", name) if isinstance(name, int) else (_java_bytes(name), 0)
    return pattern, ANY_LOADER if loader is None else loader, address


class Classes:
    """A pattern is any part of a name, or with `*` and `?` the whole of it. `loader` is the address
    of a java.lang.ClassLoader, or 0 for the bootstrap loader."""

    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self._session = context.session

    def list(self, pattern: str = "", *, loader: int | None = None) -> ClassList:
        """The loaded classes and interfaces, the oldest loader's first.

        >>> [(each.name, each.state) for each in vm.classes.list("java.lang.Strin?")]
        [('java.lang.String', 'fully_initialized')]
        """
        return _core.class_list(self._session, *_query(pattern, loader))

    def show(self, name: str | int, *, loader: int | None = None) -> ClassDetails:
        """Each class of that name, which needs no package if it is unique; or the one whose Klass
        or java.lang.Class is at that address."""
        return _core.class_show(self._session, *_query(name, loader))

    def files(self, pattern: str = "", *, loader: int | None = None) -> ClassFiles:
        """Class files in memory, as the VM holds them: with the changes that agents made."""
        return _core.class_files(self._session, *_query(pattern, loader))

    def dump(
        self, pattern: str, to: StrPath, *, loader: int | None = None, force: bool = False
    ) -> ClassDump:
        """Write class files into a folder, or into a jar if `to` ends in `.jar`."""
        from hsprobe.classes.dump import check_destination, write_classes

        check_destination(to, force)
        found = self.files(pattern, loader=loader)
        if not found.files and not found.problems and not re.search("[*?]", pattern):
            # Such as Map.Entry. Or this refuses, with the names to try.
            found = self.files(self.show(pattern, loader=loader).classes[0].name, loader=loader)
        if not found.files:
            lost = f". Missing: {found.problems[0]}" if found.problems else ""
            raise InputError(
                f"no class that can be read matches `{pattern}`. See `class list`{lost}"
            )
        return write_classes(found, to, force)

    def bytecode(
        self,
        method: str | int | None = None,
        *,
        loader: int | None = None,
        thread: int | str | None = None,
        frame: int | None = None,
        host_id: bool = False,
    ) -> Bytecodes:
        """Of `java.lang.String.indexOf`, of one overload (`….indexOf(I)I`), of all the methods of a
        class (`java.lang.String.*`), or of the Method or compiled code at an address. Or else of a
        thread's frame, by default its innermost that has bytecode. `thread` and `host_id` are as
        for `stacks.backtrace`."""
        from hsprobe.classes import positions

        if method is None:
            return positions.of_frame(self._context, thread, frame, host_id)
        if thread is not None or frame is not None:
            raise InputError("give an address or a name, or else a thread and a frame, not both")
        if isinstance(method, int):
            return positions.at_address(self._context, _query(method, loader)[2])
        name, parenthesis, signature = method.partition("(")
        class_name, _, name = name.replace("::", ".").rpartition(".")
        if not class_name or not name:
            raise InputError(f"`{method}` names no method. Write it as java.lang.String.indexOf")
        return _core.class_bytecodes(
            self._session,
            *_query(class_name, loader),
            _java_bytes(name),
            _java_bytes(parenthesis + signature),
        )

    def replay(
        self, path: StrPath, *, compile_id: int | None = None, force: bool = False
    ) -> Replay:
        """Write what -XX:+ReplayCompiles needs to repeat a compilation that is in progress: the one
        with that id, or else the one that crashed or the only one. A jar goes beside the file."""
        from hsprobe.classes.replay import write_replay

        return write_replay(self._session, path, compile_id, force)

"""What the JIT compilers knew and were doing: `vm.jit`."""

from __future__ import annotations

from hsprobe import _core
from hsprobe._typing import TYPE_CHECKING
from hsprobe.errors import InputError
from hsprobe.jit.records import CodeCache, CompiledMethods, Profiles, Sites

if TYPE_CHECKING:
    from hsprobe.context import Context


def split_method(method: str) -> tuple[str, str, str]:
    """Into its class, its name, and the beginning of its signature."""
    name, parenthesis, signature = method.partition("(")
    class_name, _, name = name.replace("::", ".").rpartition(".")
    if not class_name or not name or not method.isprintable():
        raise InputError(f"`{method}` names no method. Write it as java.lang.String.indexOf")
    return class_name, name, parenthesis + signature


class Jit:
    def __init__(self, context: Context) -> None:
        self._context = context  # keeps the layouts alive, which the session holds weakly
        self._session = context.session

    def profile(self, method: str) -> Profiles:
        """Of `java.lang.String.indexOf`, or of one overload: `java.lang.String.indexOf(I)I`.

        >>> for each in vm.jit.profile("java.lang.String.hashCode").methods:
        ...     print(each.method, each.invocations)
        java.lang.String.hashCode 78795
        """
        return _core.jit_profiles(self._session, *split_method(method))

    def megamorphic(self, *, limit: int | None = None) -> Sites:
        """The sites that met more types than the VM records, the busiest first."""
        found = _core.jit_megamorphic(self._session)
        return found if limit is None else Sites(found.problems, found.sites[:limit])

    def code(self) -> CodeCache:
        """The code cache's use, the compile queues, and each compiler thread's task."""
        return _core.jit_code(self._session)

    def compiled_methods(self, pattern: str = "") -> CompiledMethods:
        """Each compilation in the code cache whose `Class.method` contains the pattern, or with
        `*` and `?` matches it."""
        if not pattern.isprintable():
            raise InputError(f"`{pattern}` is no part of a method's name")
        return _core.jit_compiled_methods(self._session, pattern.replace("::", "."))

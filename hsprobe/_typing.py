"""Stands in for `typing`, whose import would add half of Python's own start to every command.
Type checkers see the real names."""

from __future__ import annotations

import sys
from collections import namedtuple
from collections.abc import Callable as Callable
from functools import reduce
from operator import or_
from types import GenericAlias

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import Any as Any
    from typing import BinaryIO as BinaryIO
    from typing import ClassVar as ClassVar
    from typing import Generic as Generic
    from typing import NamedTuple as NamedTuple
    from typing import NoReturn as NoReturn
    from typing import Protocol as Protocol
    from typing import TypeVar as TypeVar
    from typing import Union as Union
    from typing import cast as cast
    from typing import overload as overload
else:
    Any = BinaryIO = NoReturn = Protocol = object

    class Generic:
        __class_getitem__ = classmethod(GenericAlias)

    ClassVar = Generic

    def TypeVar(name, *, bound=object):
        return bound

    def cast(kind, value):
        return value

    def overload(function):
        return function

    class _NamedTupleType(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            names = body["__annotations__"]
            defaults = [body[each] for each in names if each in body]
            made = namedtuple(name, names, defaults=defaults)
            for key in body.keys() - names:
                setattr(made, key, body[key])
            return made

    class NamedTuple(metaclass=_NamedTupleType):
        pass

    if sys.version_info < (3, 10):
        from typing import Union
    else:

        class Union:
            def __class_getitem__(cls, members):
                return reduce(or_, members)

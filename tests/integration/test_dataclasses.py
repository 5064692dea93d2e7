"""hsprobe's own decorator makes classes that behave as those of `dataclasses` do."""

import copy
import dataclasses
import importlib
import inspect
import pickle
import pkgutil
import pprint
import sys
import types

import pytest

import hsprobe
from hsprobe import _dataclasses
from hsprobe.errors import PartialResultWarning
from hsprobe.records import Problem, Result, to_json

SOURCE = """
from __future__ import annotations

@dataclass(frozen=True)
class Base:
    name: str
    size: int = 3

@dataclass(frozen=True)
class Wide(Base):
    size: float
    hidden: bytes = field(default=b"", repr=False, compare=False)
    items: tuple = field(default_factory=tuple)
    double: int = field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "double", 2 * self.size)

@dataclass
class Open:
    items: list = field(default_factory=list)
    later: list = field(default_factory=list, init=False)
    flag: bool = field(default=True, init=False)

@dataclass(eq=False, repr=False)
class Unique:
    name: str

class Plain(Base):
    pass

@dataclasses.dataclass(frozen=True)
class Scripts(Base):
    more: int = 1
"""

USES = """
Base("a"); Base(size=1, name="b"); Base(); Base("a", 1, 2); Base("a", name="b"); Base("a", x=1)
Wide("a", 4, b"x", (1,)); vars(Wide("a")); Wide("a", double=1); Wide.hidden; Wide.items
Base("a") == Base("a", 3); Base("a") == Base("b"); Base("a") == Plain("a"); Base("a") == ("a", 3)
Wide("a", hidden=b"x") == Wide("a"); hash(Wide("a", hidden=b"x")); Base("a") < Base("b")
Open(); vars(Open([1])); Open().items is Open().items; Open() == Open(); hash(Open())
Unique("a") == Unique("a"); repr(Unique("a")).split()[1]; len({Unique("a"), Unique("a")})
setattr(Base("a"), "name", 1); setattr(Base("a"), "x", 1); delattr(Base("a"), "name")
setattr(Plain("a"), "name", 1); setattr(Plain("a"), "x", 1); setattr(Open(), "items", 1)
Scripts("a", 1, 2); to_json(Scripts("a")); to_json(Plain("a")); to_json(Wide("a", hidden=()))
dataclasses.asdict(Wide("a")); dataclasses.astuple(Open()); dataclasses.is_dataclass(Wide)
dataclasses.replace(Wide("a"), size=5); replace(Wide("a"), size=5); replace(Base("a"), x=1)
[(f.name, f.type, f.default, f.init, f.repr, f.compare) for f in dataclasses.fields(Wide)]
Wide.__dataclass_params__; Wide.__match_args__; inspect.signature(Base).parameters
pickle.loads(pickle.dumps(Wide("a"))); copy.deepcopy(Open([[1]])); pprint.pformat(Wide("a" * 90))
"""


def outcome(use, maker, monkeypatch):
    module = types.ModuleType("made")
    monkeypatch.setitem(sys.modules, "made", module)
    names = vars(module)
    names.update({name: getattr(maker, name) for name in ("dataclass", "field", "replace")})
    names.update({each.__name__: each for each in (copy, dataclasses, inspect, pickle, pprint)})
    names["to_json"] = to_json
    exec(SOURCE, names)
    try:
        return repr(eval(use, names))
    except (TypeError, AttributeError) as error:
        return type(error)


def test_each_use_gives_what_it_gives_with_the_real_decorator(monkeypatch):
    for use in USES.strip().replace("\n", "; ").split("; "):
        expected = outcome(use, dataclasses, monkeypatch)
        assert outcome(use, _dataclasses, monkeypatch) == expected, use


def test_the_real_decorator_accepts_each_record():
    for module in pkgutil.walk_packages(hsprobe.__path__, "hsprobe."):
        if not module.name.startswith(("hsprobe._", "hsprobe.plugins")):
            for kind in vars(importlib.import_module(module.name)).values():
                if inspect.isclass(kind) and dataclasses.is_dataclass(kind):
                    taken = [each.name for each in dataclasses.fields(kind) if each.init]
                    assert taken == list(inspect.signature(kind).parameters)


def test_a_partial_results_warning_names_the_caller_of_the_api():
    def api():
        return Result((Problem("a part", "a cause"),))

    with pytest.warns(PartialResultWarning) as caught:
        api()
    assert (caught[0].filename, caught[0].lineno) == (__file__, sys._getframe().f_lineno - 1)

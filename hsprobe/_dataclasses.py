"""Makes dataclasses without importing `dataclasses` or compiling their methods, which would take
longer than most commands. Type checkers see the real names.

What describes a class to the `dataclasses` module, and its `repr`, are taken on first use from a
twin that the real decorator makes."""

from __future__ import annotations

from types import FunctionType

from hsprobe._typing import TYPE_CHECKING, Any, Callable


class _Field(dict[str, Any]):
    """The arguments of `field`. As a parameter's default, it stands for the factory's value."""

    annotation: str


def _initializer(self: object) -> None:
    """Each class gets a copy of this code, with its fields as further parameters."""
    _fill(locals())


def _fill(values: dict[str, Any]) -> None:
    record = values.pop("self")
    for name, options in record._made_fields_:
        if values.get(name, options) is options:
            values[name] = options["default_factory"]()
    record.__dict__.update(values)
    if record._has_post_init_:
        record.__post_init__()


def _make_init(cls: type, fields: dict[str, _Field]) -> FunctionType:
    taken = {name: options for name, options in fields.items() if options.get("init", True)}
    names = ("self", *taken)
    code = _initializer.__code__.replace(
        co_name="__init__", co_argcount=len(names), co_nlocals=len(names), co_varnames=names
    )
    defaults = tuple(
        options.get("default", options)
        for options in taken.values()
        if "default" in options or "default_factory" in options
    )
    init = FunctionType(code, globals(), "__init__", defaults)
    init.__qualname__ = f"{cls.__qualname__}.__init__"
    init.__annotations__ = {name: options.annotation for name, options in taken.items()}
    return init


def _compared(record: Any) -> tuple[object, ...]:
    return tuple([getattr(record, name) for name in record._compared_fields_])


def _equals(self: object, other: object) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: object) -> int:
    return hash(_compared(self))


def _frozen(method: str, verb: str) -> Callable[..., None]:
    def change(self: Any, name: str, *value: object) -> None:
        # A subclass that is no dataclass may have attributes of its own.
        if "_field_options_" in vars(type(self)) or name in self._field_options_:
            from dataclasses import FrozenInstanceError

            raise FrozenInstanceError(f"cannot {verb} field {name!r}")
        getattr(object, method)(self, name, *value)

    return change


_FROZEN = {
    "__setattr__": _frozen("__setattr__", "assign to"),
    "__delattr__": _frozen("__delattr__", "delete"),
}


class _FromTwin:
    """An attribute of a class, which puts the twin's in its place when it is first read."""

    def __init__(self, cls: Any, name: str, settings: dict[str, Any]) -> None:
        self._class, self._name, self._settings = cls, name, settings

    def __get__(self, instance: object, owner: type | None = None) -> object:
        import dataclasses

        cls = self._class
        fields = [
            (name, options.annotation, dataclasses.field(**options))
            for name, options in cls._field_options_.items()
        ]
        twin = dataclasses.make_dataclass(cls.__name__, fields, **self._settings)
        for name, value in list(vars(cls).items()):
            if isinstance(value, _FromTwin):
                setattr(cls, name, vars(twin)[name])
        found = vars(twin)[self._name]
        return found.__get__(instance, owner) if isinstance(found, FunctionType) else found


def _collect_fields(cls: type) -> dict[str, _Field]:
    fields: dict[str, _Field] = {}
    for base in cls.__mro__[:0:-1]:
        fields.update(vars(base).get("_field_options_", ()))
    body = vars(cls)
    for name, annotation in body.get("__annotations__", {}).items():
        given = body.get(name)
        if name not in body:
            inherited = fields.get(name, _Field())
            given = _Field(default=inherited["default"]) if "default" in inherited else _Field()
        elif not isinstance(given, _Field):
            given = _Field(default=given)
        elif "default" in given:
            setattr(cls, name, given["default"])
        else:
            delattr(cls, name)
        given.annotation = annotation
        fields[name] = given
    return fields


def _dataclass(cls: Any = None, /, **settings: bool) -> Any:
    """The settings are `frozen`, `eq` and `repr`."""
    if cls is None:
        return lambda cls: _dataclass(cls, **settings)
    fields = _collect_fields(cls)
    init = _make_init(cls, fields)
    added: dict[str, object] = {
        "_field_options_": fields,
        "_made_fields_": [each for each in fields.items() if "default_factory" in each[1]],
        "_compared_fields_": [name for name in fields if fields[name].get("compare", True)],
        "_has_post_init_": hasattr(cls, "__post_init__"),
        "__init__": init,
        "__match_args__": init.__code__.co_varnames[1:],
        "__replace__": _replace,
    }
    for name in ("__dataclass_fields__", "__dataclass_params__"):
        added[name] = _FromTwin(cls, name, settings)
    if settings.get("repr", True):
        added["__repr__"] = _FromTwin(cls, "__repr__", settings)
    if settings.get("eq", True):
        added.update(__eq__=_equals, __hash__=_hash if settings.get("frozen") else None)
    if settings.get("frozen"):
        added.update(_FROZEN)
    for name in added.keys() - vars(cls):
        setattr(cls, name, added[name])
    return cls


def _replace(record: Any, /, **changes: object) -> Any:
    kept = {name: getattr(record, name) for name in record.__match_args__}
    return type(record)(**{**kept, **changes})


def field_names(value: object) -> list[str] | None:
    """Of any dataclass, such as a script's own; None for other values."""
    ours = vars(type(value)).get("_field_options_")
    if ours is not None:
        return list(ours)
    if not hasattr(value, "__dataclass_fields__"):
        return None
    from dataclasses import fields

    return [each.name for each in fields(value)]  # type: ignore[arg-type]


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
    from dataclasses import field as field
    from dataclasses import replace as replace
else:
    dataclass, field, replace = _dataclass, _Field, _replace

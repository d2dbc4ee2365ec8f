"""Frozen dataclasses that are quick to define.

`dataclass` compiles six methods for each class, and the tree, terms and model have so many classes
that this was a third of the time of `worldspec check`. A `record` is a dataclass that shares them.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    # Without a docstring, `dataclass` makes one from the signature, which is slow.
    cls.__doc__ = cls.__doc__ or cls.__name__
    made: Any = dataclass(init=False, repr=False, eq=False)(cls)
    every = fields(made)
    in_order, blank = made.__match_args__, {each.name: each.default for each in every}
    compared = [each.name for each in every if each.compare]
    shown = [each.name for each in every if each.repr]

    def __init__(self: Any, *given: Any, **named: Any) -> None:
        own = self.__dict__
        own.update(blank)  # So that `vars` lists the fields in their order.
        own.update(zip(in_order, given, strict=False), **named)
        if (
            len(own) > len(blank)
            or len(given) > len(in_order)
            or id(MISSING) in map(id, own.values())
        ):
            raise TypeError(f"{cls.__name__} takes {', '.join(each.name for each in every)}")

    def key(self: Any) -> list[Any]:
        return [self.__dict__[name] for name in compared]

    def refuse(self: Any, name: str, *_: Any) -> None:
        raise FrozenInstanceError(f"cannot change `{name}`")

    made.__init__, made.__setattr__, made.__delattr__ = __init__, refuse, refuse
    made.__eq__ = lambda self, other: type(self) is type(other) and key(self) == key(other)
    made.__hash__ = lambda self: hash((cls.__name__, *key(self)))
    made.__repr__ = lambda self: (
        f"{cls.__name__}({', '.join(f'{n}={vars(self)[n]!r}' for n in shown)})"
    )
    return cls

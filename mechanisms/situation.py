"""The `m` that a plug-in's methods are given: its parameters and memory, as Python values."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

from ..dsl import types
from ..dsl.diagnostics import suggestion
from ..dsl.types import Number, Type
from .interface import Field, Look, Site


def decoded(type: Type, held: Number) -> Any:
    """A cell as a plug-in sees it: a bool, a number, a label as text, or a tuple of these."""
    match type:
        case types.Bool():
            return bool(held)
        case types.Enum(labels):
            return labels[int(held)]
        case types.Joint(parts):
            return tuple(map(decoded, parts, types.unravel(parts, int(held))))
    return held


def encoded(type: Type, value: Any) -> Number:
    """The reverse of `decoded`. Raises ValueError for anything outside the domain."""
    match type:
        case types.Bool() if isinstance(value, np.bool_ | Integral) and value in (0, 1):
            return int(value)
        case types.Enum(labels) if isinstance(value, str) and value in labels:
            return labels.index(value)
        case types.Joint(parts) if _has_length(value, len(parts)):
            position = 0
            for part, each in zip(parts, value, strict=True):
                position = position * types.size(part) + rank(part, encoded(part, each))
            return position
        case types.Int() | types.IntSet() if isinstance(value, Integral):
            if types.contains(type, int(value)):
                return int(value)
        case types.Real() if isinstance(value, Real):
            if np.isfinite(float(value)) and types.contains(type, float(value)):
                return float(value)
    shown = value.item() if isinstance(value, np.generic) else value
    raise ValueError(f"{shown!r} is not in {describe(type)}")


def describe(type: Type) -> str:
    return types.describe(types.Enum(type.labels) if isinstance(type, types.Enum) else type)


def _has_length(value: object, length: int) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and len(value) == length


def rank(type: Type, held: Number) -> int:
    return types.values(type).index(int(held))


class Domain(Sequence[Any]):
    """The values of a finite domain, in order. There may be too many to list."""

    def __init__(self, type: Type) -> None:
        self._type, self._held = type, types.values(type)

    def __len__(self) -> int:
        return len(self._held)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [decoded(self._type, each) for each in self._held[at]]
        return decoded(self._type, self._held[at])

    def index(self, value: Any, *_: int) -> int:
        return rank(self._type, encoded(self._type, value))

    def __repr__(self) -> str:
        return describe(self._type)


class Values:
    """Fields by name. An array is a NumPy view, and a single value is a Python value."""

    _fields: Mapping[str, Field]
    _cells: Mapping[str, NDArray[Any]]

    def __init__(self, fields: Mapping[str, Field], cells: Mapping[str, NDArray[Any]]) -> None:
        vars(self).update({name: cells[name] for name in fields if fields[name].shape})
        vars(self).update(_fields=fields, _cells=cells)

    def __getattr__(self, name: str) -> Any:
        return decoded(self._field(name).type, self._cells[name].item())

    def __setattr__(self, name: str, value: Any) -> None:
        field = self._field(name)
        if not field.is_memory:
            raise AttributeError(f"`{name}` is not a memory, so it cannot be changed")
        if field.shape:
            np.copyto(self._cells[name], value)
            return
        try:
            self._cells[name][()] = encoded(field.type, value)
        except ValueError as problem:
            raise ValueError(f"the memory `{name}` cannot hold this: {problem}") from None

    def _field(self, name: str) -> Field:
        if name not in self._fields:
            near = suggestion(name, [*self._fields, *dir(type(self))])
            raise AttributeError(
                f"there is no parameter or memory `{name}`" + f"; {near}" * bool(near)
            )
        return self._fields[name]

    def __deepcopy__(self, memo: object) -> "Values":
        """A plug-in may keep this, and its copy in a probe must see the same buffer."""
        return self

    def rank(self, name: str) -> int:
        """The position of a single value in its domain, by which NumPy arrays are indexed."""
        field = self._field(name)
        if field.shape or not types.is_finite(field.type):
            raise TypeError(f"`{name}` is not a single value of a finite domain")
        return rank(field.type, self._cells[name].item())

    def labels(self, name: str, dimension: int = 0) -> Domain:
        """What the positions along one dimension of an array stand for."""
        return Domain(types.dimensions(self._field(name).type)[dimension])

    def domain(self, name: str) -> Domain:
        """The values that a field's cells can take. An array holds labels by position in this."""
        return Domain(types.scalar(self._field(name).type))


def _flag(flag: Look) -> property:
    bit = flag.value
    return property(lambda self: bool(self._moment.look & bit))


class Situation(Values):
    """One copy of a mechanism, at the moment of a call."""

    commands: Domain
    """All that it can choose: values of its motor, or tuples with one for each motor cell."""
    options: tuple[int, ...]
    """How many values each motor cell has."""
    previous: Values
    """The parameters at the look before; at a first look, the present ones."""

    first_look, ended = _flag(Look.FIRST), _flag(Look.ENDED)
    timed_out, frozen = _flag(Look.TIMED_OUT), _flag(Look.FROZEN)

    def __init__(
        self, site: Site, cells: Mapping[str, NDArray[Any]], previous: Values, moment: "Call"
    ) -> None:
        super().__init__({name: site.fields[name] for name in cells}, cells)
        vars(self).update(
            commands=Domain(site.choice), options=site.options, previous=previous, _moment=moment
        )

    @property
    def random(self) -> np.random.Generator:
        """Seeded afresh for each call, from the seed, the replicate, the instance and the step."""
        generator: np.random.Generator = self._moment.generator()
        return generator


class _Unseeded(ISeedSequence):
    """`Generator.spawn` would ignore the call's key, and refuses to work with this."""

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return np.zeros(n_words, dtype)


class Call:
    """What the interpreter said of the call in progress."""

    def __init__(self) -> None:
        self.look, self._key = 0, 0
        self.made: np.random.Generator | None = None

    def begin(self, key: int, look: int) -> None:
        self._key, self.look = key % 2**64, look
        if self.made:  # At once, since the plug-in may have kept it.
            self._seed(self.made)

    def generator(self) -> np.random.Generator:
        if not self.made:
            self.made = np.random.Generator(np.random.PCG64(_Unseeded()))  # type: ignore[arg-type]
            self._seed(self.made)
        return self.made

    def _seed(self, generator: np.random.Generator) -> None:
        generator.bit_generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": self._key << 64 | self._key, "inc": self._key << 1 | 1},
            "has_uint32": 0,
            "uinteger": 0,
        }

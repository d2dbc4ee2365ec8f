"""Gymnasium's spaces for the domains of motors and observations, and their values in a table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ...dsl import types
from ...dsl.diagnostics import UsageError, listing
from ...dsl.types import Number, Type
from ..lowering.episodes import Port
from ..lowering.unit import is_real, range_of

_MOST_VALUES = 2**62


def _is_discrete(type: Type) -> bool:
    domain = types.scalar(type)
    return types.is_finite(domain) and types.size(domain) <= _MOST_VALUES


def _ends(type: Type) -> tuple[Number, Number]:
    domain = types.scalar(type)
    return (0, types.size(domain) - 1) if isinstance(domain, types.IntSet) else range_of(domain)


class Block:
    """Neighbouring ports of one kind, as one array. `cells` is a live view, by copy."""

    def __init__(self, ports: Sequence[Port], table: NDArray[np.int64]) -> None:
        first, sizes = ports[0].type, [types.cells(port.type) for port in ports]
        self.ports, self.real = ports, is_real(first)
        shape = types.shape(first) if len(ports) == 1 else (sum(sizes),)
        self.shape = shape if _is_discrete(first) else shape or (1,)
        cells = table[:, ports[0].start : ports[-1].end].view(np.float64 if self.real else np.int64)
        self.cells: NDArray[Any] = cells.reshape(len(table), *self.shape)
        self.low, self.high = (
            np.repeat(np.array(ends, self.cells.dtype), sizes).reshape(self.shape)
            for ends in zip(*(_ends(port.type) for port in ports), strict=True)
        )
        self.space = self._space()

    def _space(self) -> spaces.Space[Any]:
        first = self.ports[0].type
        low: NDArray[Any] = self.low
        high: NDArray[Any] = self.high
        if self.real:
            most = np.finfo(float).max
            low, high = np.where(low > -most, low, -math.inf), np.where(high < most, high, math.inf)
            return spaces.Box[np.float64](low, high, dtype=np.float64)
        if not _is_discrete(first):
            least, greatest = _ends(first)
            least = least if least > types.INT.low else -math.inf
            greatest = greatest if greatest < types.INT.high else math.inf
            return spaces.Box(least, greatest, self.shape, np.int64)
        if not self.shape:
            return spaces.Discrete(int(high - low) + 1, start=int(low))
        if all(types.scalar(port.type) == types.BOOL for port in self.ports):
            return spaces.MultiBinary(self.shape if len(self.shape) > 1 else self.shape[0])
        return spaces.MultiDiscrete(high - low + 1, start=low)

    def read(self) -> NDArray[Any]:
        return self.cells.astype(self.space.dtype)

    def write(self, value: object, leading: tuple[int, ...]) -> None:
        """Refuses what is outside the space. `leading` is the shape of the batch, if any."""
        wanted = (*leading, *self.shape)
        try:
            given = np.asarray(value)
        except ValueError:
            given = np.empty(0, object)
        if given.shape != wanted or given.dtype.kind not in ("biuf" if self.real else "biu"):
            kind = "real" if self.real else "whole"
            what = f"{kind} numbers in the shape {wanted}" if wanted else f"one {kind} number"
            raise UsageError(f"the action must be {what}, not {value!r:.200}; {self.legend()}")
        if not (inside := (given >= self.low) & (given <= self.high)).all():
            at = np.argwhere(~inside)[0][: len(leading)]
            whose = "".join(f" of environment {each}" for each in at)
            raise UsageError(
                f"the action {given[tuple(at)]}{whose} is outside {self.space}; {self.legend()}"
            )
        self.cells[...] = given

    def legend(self) -> str:
        return "; ".join(f"`{port.name}` is {_legend(port.type)}" for port in self.ports)


def _legend(type: Type) -> str:
    domain = types.scalar(type)
    if isinstance(domain, types.Int | types.Real) or types.size(domain) > 12:
        return types.describe(domain)
    members = enumerate(types.values(domain))
    return ", ".join(f"{at} for {types.show(domain, each)}" for at, each in members)


class Bundle:
    """Ports as one space: a Dict, unless there is one, or they are alike and may be `joined`."""

    def __init__(self, ports: Sequence[Port], table: NDArray[np.int64], joined: bool) -> None:
        alike = any(all(test(port.type) for port in ports) for test in (_is_discrete, is_real))
        self.ports = ports
        self.whole = Block(ports, table) if len(ports) == 1 or (joined and alike) else None
        self.parts = {} if self.whole else {port.name: Block([port], table) for port in ports}
        named = [(name, part.space) for name, part in self.parts.items()]
        self.space: spaces.Space[Any] = self.whole.space if self.whole else spaces.Dict(named)

    def read(self) -> Any:
        """New arrays, by copy."""
        return self.whole.read() if self.whole else {n: p.read() for n, p in self.parts.items()}

    def read_first(self) -> Any:
        if self.whole:
            return self.whole.read()[0]
        return {name: part.read()[0] for name, part in self.parts.items()}

    def write(self, value: object, leading: tuple[int, ...] = ()) -> None:
        if self.whole:
            self.whole.write(value, leading)
        elif not isinstance(value, Mapping) or value.keys() != self.parts.keys():
            raise UsageError(f"the action must be a dict of {listing(self.parts)}")
        else:
            for name, part in self.parts.items():
                part.write(value[name], leading)

    def meanings(self) -> dict[str, Sequence[str]]:
        """For each port whose values are held as positions: what each position stands for."""
        found: dict[str, Sequence[str]] = {}
        for port in self.ports:
            if not isinstance(domain := types.scalar(port.type), types.Int | types.Real):
                found[port.name] = _Meanings(domain)
        return found


class _Meanings(Sequence[str]):
    """Made as they are asked for, since a joint domain can be vast."""

    def __init__(self, domain: Type) -> None:
        self.domain, self.values = domain, types.values(domain)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [types.show(self.domain, each) for each in self.values[at]]
        return types.show(self.domain, self.values[at])

    def __repr__(self) -> str:
        return f"[{', '.join([*map(repr, self[:12]), *['...'] * (len(self) > 12)])}]"

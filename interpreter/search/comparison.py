"""What two worlds have in common, and native code that finds where it differs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from ...dsl import terms, types
from ...dsl.terms import Variable
from ...dsl.types import Enum, Type
from ..lowering.unit import is_real
from ..native.builder import Builder, Value
from ..native.ir import Slot
from .world import World

Point = Literal["look", "respond", "advance"]


@dataclass(frozen=True)
class Held:
    """Where one world keeps something that is compared."""

    variable: Variable
    slot: Slot
    start: int = 0
    words: tuple[str, ...] = ()
    """For a flag: what its two values mean."""


@dataclass(frozen=True)
class Pair:
    """`apart` is 0, or 1 more than the first place in `cells` at which the two differ."""

    sides: tuple[Held, Held]
    points: tuple[Point, ...]
    cells: list[tuple[int, int]]
    apart: Slot


def common_cells(first: Type, second: Type) -> list[tuple[int, int]]:
    """The positions in each of the cells that both have. None, if the values cannot be compared."""
    a, b = types.scalar(first), types.scalar(second)
    numbers = all(types.is_number(each) or each == types.BOOL for each in (a, b))
    if not (numbers or a == b or (isinstance(a, Enum) and isinstance(b, Enum))):
        return []
    if types.dimensions(first) == types.dimensions(second):
        return [(at, at) for at in range(types.cells(first))]
    here, there = (types.cell_labels(types.dimensions(each)) for each in (first, second))
    places = {label: at for at, label in enumerate(there)}
    return [(at, places[label]) for at, label in enumerate(here) if label in places]


class Comparison:
    """`names` are the attributes, signals and parameters to compare."""

    def __init__(self, b: Builder, first: World, second: World, names: Collection[str]) -> None:
        self.b = b
        here, there = (
            {held.variable.name: (held, points) for held, points in _offered(world, names)}
            for world in (first, second)
        )
        self.pairs = [
            Pair((held, there[name][0]), points, cells, b.slot("apart", "scratch"))
            for name, (held, points) in here.items()
            if name in there
            and (cells := common_cells(held.variable.type, there[name][0].variable.type))
        ]

    def differs(self, point: Point) -> Value:
        b, found = self.b, self.b.value(0)
        for pair in (each for each in self.pairs if point in each.points):
            b.store(pair.apart, 0)
            tables = [b.table(side, False) for side in zip(*pair.cells, strict=True)]
            for back in b.count(len(pair.cells), 4):
                at = b.value(len(pair.cells) - 1) - back
                unequal = self._unequal(pair, *(b.load(table, at) for table in tables))
                b.store(pair.apart, b.select(unequal, at + 1, b.load(pair.apart)))
            found |= b.load(pair.apart).differs(0)
        return found

    def _unequal(self, pair: Pair, *places: Value) -> Value:
        b = self.b
        x, y = (
            b.load(held.slot, at + held.start, is_real(held.variable.type) and not held.slot.real)
            for held, at in zip(pair.sides, places, strict=True)
        )
        here, there = (types.scalar(held.variable.type) for held in pair.sides)
        if isinstance(here, Enum) and isinstance(there, Enum):
            alike = [there.labels.index(n) if n in there.labels else -1 for n in here.labels]
            x = b.load(b.table(tuple(alike), False), x)
        if x.real != y.real:
            x, y = (each if each.real else b.op("real", each) for each in (x, y))
        return x.differs(y)


def _offered(world: World, names: Collection[str]) -> Iterator[tuple[Held, tuple[Point, ...]]]:
    unit, checked, step = world.unit, world.model, world.step
    span = checked.clocks.step.span

    def flag(name: str, slot: Slot, *words: str) -> Held:
        return Held(Variable(name, "switch", types.BOOL, span), slot, words=words)

    yield flag("the run", step.running, "is over", "goes on"), ("advance",)
    yield flag("the trial", unit.flag("probing"), "is no probe", "is a probe"), ("advance",)
    yield flag("the trial or run", step.closing, "goes on", "ends"), ("look",)
    if checked.measures:
        yield Held(checked.clocks.phase, unit.slot(checked.clocks.phase)), ("advance",)
    values = checked.computed + checked.initial + checked.signals
    for each in [*checked.inputs, *(value.variable for value in values)]:
        if each.name in names:
            points: tuple[Point, ...] = (
                ("look",) if each.kind == "signal" else ("respond", "advance")
            )
            yield Held(each, unit.slot(each)), points
    for sampler in step.samplers:
        [aggregate], measure = sampler.aggregates, sampler.measure
        name, _, number = measure.name.rpartition("/")
        called = f"sample {int(number) + 1} of measure {name}".replace("sample 1 ", "the sample ")
        domains, start = [binder.type for binder in measure.binders], sampler.starts[aggregate]
        value = types.REAL if is_real(aggregate.value.type) else types.INT
        taken = Variable(f"taking {called}", "signal", types.array(domains, types.BOOL), span)
        yield Held(taken, sampler.current, start + sampler.cells), ("respond",)
        sample = terms.Variable(called, "signal", types.array(domains, value), span)
        yield Held(sample, sampler.current, start), ("respond",)

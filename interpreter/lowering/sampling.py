"""Samples measures. Each period has a row of running sums, opened at its first step."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...dsl import model, terms, types
from ...dsl.terms import Aggregate, Earlier, Term
from ..native.builder import Operand, Value
from ..native.ir import HIGHEST, HUGE, LOWEST, Slot
from . import arithmetic, cells, values
from .unit import Env, Unit, View, is_real, range_of

PHASE, PERIOD, STEPS, TRIALS, _HEADER = range(5)
_SAFE_TO_ADD = 2**20


class Sampler:
    def __init__(self, measure: model.Measure, unit: Unit) -> None:
        self.measure, self.unit, self.b, name = measure, unit, unit.b, measure.name
        self.cells = measure.cells
        parts = list(terms.walk(measure.value, measure.when))
        self.aggregates = list(dict.fromkeys(each for each in parts if isinstance(each, Aggregate)))
        self.lags = list(dict.fromkeys(each for each in parts if isinstance(each, Earlier)))
        self.deferred = [each for each in self.aggregates if each.waits]
        """Those that read an outcome, and so are sampled at the next look."""
        self.starts: dict[Aggregate, int] = {}
        self.width = _HEADER
        for each in self.aggregates:
            self.starts[each] = self.width
            self.width += self.cells * (1 + self.is_counted(each))
        self.rows = unit.cell(("rows", name), "heap")
        self.count, self.row, self.left, self.period = (
            unit.cell((part, name), "cursor", bounds=(0, 2**50))
            for part in ("count", "row", "left", "period")
        )
        phases = max(1, len(unit.model.phases))
        self.firsts, self.ends = (
            unit.cell((part, name), "cursor", phases, bounds=(0, 2**50)) for part in ("from", "to")
        )
        """For each phase: the number of its first row, and of the one after its last."""
        self.current = unit.cell(("current", name), "cursor", self.width)
        """The row that is being added to. It lies in the buffer, to be kept in registers."""
        self.owed = unit.cell(("owed", name), "subject", bounds=(-1, 2**50))
        self.whole_run = measure.period.unit == "run"
        self.sampled = bool(self.aggregates) or not self.whole_run

    def is_counted(self, aggregate: Aggregate) -> bool:
        """Whether its number of samples can differ from the period's number of steps."""
        lagged = any(isinstance(each, Earlier) for each in terms.walk(aggregate))
        return (
            bool(aggregate.when)
            or lagged
            or aggregate.name in ("first", "latency")
            or aggregate.waits
        )

    def place(self, aggregate: Aggregate, row: Value, cell: Value) -> Value:
        """Where its running value is. Any count of its samples is `cells` further on."""
        return row + self.starts[aggregate] + cell

    def _is_on(self) -> Value:
        unit, phases = self.unit, self.measure.period.phases
        on = self.b.load(unit.flag("measuring")) if unit.build.driven else self.b.value(1)
        if len(phases) < len(unit.model.phases):
            on &= arithmetic.within(
                self.b.load(unit.slot(unit.model.clocks.phase)), types.IntSet(tuple(sorted(phases)))
            )
        return on

    def start(self) -> None:
        for slot in (self.count, self.left, self.period, self.row, self.firsts, self.ends):
            self.b.fill(slot, 0)
        self.forget()
        self.reserve(1)
        if self.whole_run:
            self._open()

    def forget(self) -> None:
        self.b.store(self.owed, -1)

    def reserve(self, steps: int) -> None:
        """Make room for the rows that so many steps can open."""
        period = self.measure.period
        more = 1 + (steps // period.length if period.unit == "step" else 0)
        self.unit.reserve(self.rows, (self.b.load(self.count) + more) * self.width)

    def begin_phase(self, number: int) -> None:
        if not self.whole_run:
            for slot in (self.firsts, self.ends):
                self.b.store(slot, self.b.load(self.count), number)
            self.b.store(self.left, 0)
            self.b.store(self.period, 0)

    def begin_trial(self, number: Value) -> None:
        period = self.measure.period
        if period.unit == "trial":
            self.b.store(
                self.left,
                self.b.select((number % period.length).equals(0), 0, self.b.load(self.left)),
            )

    def end_trial(self) -> None:
        if self.measure.period.unit == "trial" and self.measure.period.length > 1:
            with self.b.when(self._is_on()):
                self.b.add(self.current, 1, TRIALS)

    def flush(self) -> None:
        """Bring the rows up to date."""
        self.b.copy(self.rows, self.b.load(self.row), self.current, 0, self.width)

    def _focus(self, row: Value) -> None:
        with self.b.when(row.differs(self.b.load(self.row)), rare=True):
            self.flush()
            self.b.store(self.row, row)
            self.b.copy(self.current, 0, self.rows, row, self.width)

    def _open(self) -> None:
        b, period, rows = self.b, self.measure.period, self.current
        self.flush()
        b.store(self.row, b.load(self.count) * self.width)
        b.add(self.count)
        b.store(self.left, period.length if period.unit == "step" else 2**50)
        phase = 0 if self.whole_run else b.load(self.unit.slot(self.unit.model.clocks.phase))
        b.store(rows, phase, PHASE)
        b.store(self.ends, b.load(self.count), phase)
        b.store(rows, b.load(self.period), PERIOD)
        b.add(self.period)
        b.fill(rows, 0, STEPS, 2)
        for each in self.aggregates:
            real = is_real(each.value.type)
            ends: dict[str, Operand] = {
                "min": HUGE if real else HIGHEST,
                "max": -HUGE if real else LOWEST,
            }
            b.fill(rows, ends.get(each.name, 0), self.starts[each], self.cells)
            if self.is_counted(each):
                b.fill(rows, 0, self.starts[each] + self.cells, self.cells)

    def close(self, env: Env) -> None:
        b = self.b
        for lag in self.lags:
            for _, inner in self.each_cell(lag, env):
                values.write(self._history(lag, inner, 0), lag.value, inner)
        if not self.sampled:
            return
        with b.when(self._is_on()):
            # The run's one row is open from the start; only a criterion's probe takes another.
            reopened = not self.whole_run or _has_criterion_probes(self.unit.model)
            with b.when(~b.load(self.left) & int(reopened)):
                self._open()
            if self.measure.period.unit == "step":
                b.add(self.left, -1)
            b.add(self.current, 1, STEPS)
            self._sample([each for each in self.aggregates if each not in self.deferred], env)
            if self.deferred:
                b.store(self.owed, b.load(self.row))

    def look(self, env: Env) -> None:
        if self.deferred:
            with self.b.when((row := self.b.load(self.owed)) >= 0):
                # Only probes can have opened other rows since the sample became due.
                latest, probed = self.b.load(self.row), _has_probes(self.unit.model)
                if probed:
                    self._focus(row)
                self._sample(self.deferred, replace(env, moment="close"))
                if probed:
                    self._focus(latest)
                self.forget()

    def each_cell(self, term: Term, env: Env) -> Iterator[tuple[Value, Env]]:
        return values.nested(self.measure.binders, term.weight, env)

    def _history(self, lag: Earlier, env: Env, back: int) -> View:
        """A ring of the last values. `age` counts closes since the last reset, with this one."""
        binders, width, ring = self.measure.binders, types.cells(lag.type), lag.steps + 1
        key = ("history", self.measure.name, self.lags.index(lag))
        slot = self.unit.cell(
            key, "subject", self.cells * ring * width, is_real(lag.type), range_of(lag.type)
        )
        at = [values.scalar(terms.local(binder, lag.span), env) for binder in binders]
        cell = arithmetic.pack(at, [binder.type for binder in binders], self.b)
        return View(
            slot, (cell * ring + (self.b.load(age(self.unit)) + (ring - back)) % ring) * width
        )

    def _earlier(self, term: Term, env: Env) -> Value | View:
        assert isinstance(term, Earlier)
        view = self._history(term, env, term.steps)
        return view if isinstance(term.type, types.Array) else cells.load(view, self.unit)

    def _sample(self, aggregates: list[Aggregate], env: Env) -> None:
        b = self.b
        for each in aggregates:
            lag = max(
                (part.steps for part in terms.walk(each) if isinstance(part, Earlier)), default=0
            )
            with b.when(self.b.load(age(self.unit)) > lag if lag else b.value(1)):
                for cell, inner in self.each_cell(each, replace(env, special=self._earlier)):
                    self._take(each, cell, inner)

    def _take(self, aggregate: Aggregate, cell: Value, env: Env) -> None:
        b, rows, real = self.b, self.current, is_real(aggregate.value.type)
        wanted = values.scalar(aggregate.when, env) if aggregate.when else b.value(1)
        value = b.choose(
            wanted, partial(values.scalar, aggregate.value, env), lambda: b.value(0, real)
        )
        place = self.place(aggregate, b.value(0), cell)
        old = b.load(rows, place, real)
        count = b.load(rows, place + self.cells) if self.is_counted(aggregate) else b.value(1)
        match aggregate.name:
            case "sum" | "mean" if real or max(-value.low, value.high) < _SAFE_TO_ADD:
                new = old + value
            case "sum" | "mean":
                new = arithmetic.operate("+", [old, value], aggregate.span, env)
            case "min" | "max":
                new = b.select(wanted, b.op(aggregate.name, old, value), old)
            case "last":
                new = b.select(wanted, value, old)
            case "first":
                new = b.select(wanted & ~count, value, old)
            case _:
                wanted &= value
                new = b.select(wanted & ~count, b.load(rows, STEPS) - 1, old)
        b.store(rows, new, place)
        if self.is_counted(aggregate):
            b.store(rows, count + wanted, place + self.cells)


def age(unit: Unit) -> Slot:
    """It counts the closes since the last reset."""
    return unit.cell("age", "subject", bounds=(0, 2**50))


def _has_probes(checked: model.Model) -> bool:
    return any(each.probe for phase in checked.phases for each in model.entries(phase.entries))


def _has_criterion_probes(checked: model.Model) -> bool:
    criteria = terms.walk(*(phase.until for phase in checked.phases))
    return any(isinstance(each, terms.Probed) for each in criteria)

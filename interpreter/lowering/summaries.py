"""Turns the running sums of periods into values, and summarises those.

A measure's values are rows of `HEADER` whole numbers and then a real for each cell, where NaN is
missing. Criteria, claims and other measures read them. At the end of a replicate they are added to
the moments that `run` reports, and are kept only if the caller wants rows.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from ...dsl import model, terms, types
from ...dsl.terms import Term
from ..native.builder import Value
from ..native.ir import HUGE, Function, Slot
from . import arithmetic, sampling, values
from .sampling import Sampler
from .unit import Env, Unit, is_real

REPLICATE, PHASE, PERIOD, STEPS, SHORT, HEADER = range(6)
MOMENTS = 4
"""For each cell: a count, the first value, and the sums of gaps from it and of their squares."""
_STATISTICS = ("sum", "min", "max", "first", "last")
_WINDOWS = {None: 0, "first": 1, "last": 2}


class Summaries:
    def __init__(self, unit: Unit, samplers: Mapping[str, Sampler]) -> None:
        self.unit, self.b, self.samplers = unit, unit.b, samplers
        self.phases = max(1, len(unit.model.phases))
        self._settlers: dict[str, Function] = {}
        self._scanners: dict[str, Function] = {}

    def progress(self, name: str) -> Slot:
        """`length` or `reached`, for each phase; -1 where it has not run."""
        return self.unit.cell(name, "book", self.phases)

    def _settled(self, name: str) -> Slot:
        """How many of a measure's rows have their values."""
        return self.unit.cell(("settled", name), "cursor", bounds=(0, 2**50))

    def _row(self, name: str, number: Value) -> tuple[Slot, Value]:
        kept = self.b.load(self.unit.cell(("kept", name), "scratch"))
        return self.unit.cell(("values", name), "heap"), (kept + number) * (
            HEADER + self.samplers[name].cells
        )

    def start(self) -> None:
        for name in ("length", "reached"):
            self.b.fill(self.progress(name), -1)
        for name in self.samplers:
            self.b.store(self._settled(name), 0)

    def or_missing(self, term: Term, env: Env, when: Term | None = None) -> Value:
        """A term over measures, as a real that is NaN if anything it needs is missing."""
        b = self.b
        inner = replace(env, missing=b.local(0, (0, 1)), special=env.special or self.special)
        assert inner.missing
        wanted = values.scalar(when, inner) if when else b.value(1)
        value = b.choose(
            wanted, lambda: values.scalar(term, inner), lambda: b.value(0, is_real(term.type))
        )
        value = value + 0.0 if value.real else b.op("real", value)  # Adding 0 makes -0 plain 0.
        return b.select(wanted & ~b.load(inner.missing), value, math.nan)

    def present(self, value: Value, env: Env) -> Value:
        """A real that may be NaN, with that noted as missing."""
        b, absent = self.b, self.b.test("missing", value)
        if env.missing:
            b.store(env.missing, b.load(env.missing) | absent)
        return b.assume(b.select(absent, 0.0, value), -HUGE, HUGE)

    def special(self, term: Term, env: Env) -> Value:
        b = self.b
        if isinstance(term, terms.Progress):
            found = b.load(self.progress(term.name), term.phase)
            self.present(b.select(found < 0, math.nan, 0.0), env)
            return found > 0 if term.name == "reached" else b.op("max", found, 0)
        if isinstance(term, terms.Probed):
            return self.present(b.load(self.unit.cell(("probed", term), real=True)), env)
        assert isinstance(term, terms.Series)
        return self.present(self.series(term, env), env)

    def _cell(self, term: terms.Series, env: Env) -> Value:
        domains = [binder.type for binder in self.samplers[term.measure].measure.binders]
        return arithmetic.pack([values.scalar(each, env) for each in term.cell], domains, self.b)

    def series(
        self, term: terms.Series, env: Env, reader: tuple[Value, Value] | None = None
    ) -> Value:
        """`reader` is the phase and period of the row that reads it."""
        b, unit, sampler = self.b, self.unit, self.samplers[term.measure]
        phase = reader[0] if reader and term.inside is not None else term.phase
        start, end = b.value(0), b.load(self._settled(term.measure))
        if phase is not None:
            start, end = b.load(sampler.firsts, phase), b.load(sampler.ends, phase)
        if reader and term.inside:
            start += reader[1] * term.inside
            end = b.op("min", end, start + term.inside)
        length = values.scalar(term.length, env) if term.length else b.value(1)
        window = _WINDOWS[term.window or (term.name if term.name in _WINDOWS else None)]
        b.call(self._scanner(term.measure), self._cell(term, env), start, end, window, length)
        found = unit.cell("statistics", "scratch", 1 + len(_STATISTICS), real=True)
        count = b.load(found)
        if term.name in ("count", "mean"):
            value = count if term.name == "count" else b.load(found, 1) / count
        else:
            value = b.load(found, 1 + _STATISTICS.index(term.name))
        env.require(
            (count > 0) & b.test("infinite", value),
            "overflow",
            term.span,
            lambda: "this sum is too large",
        )
        return b.select(count > 0, value, math.nan)

    def _scanner(self, name: str) -> Function:
        """Gathers the statistics of a cell over complete periods. A window must be full, and
        have nothing missing; without one, what is missing is passed over."""
        if name in self._scanners:
            return self._scanners[name]
        b = self.b
        cell, start, end, window, length = formals = tuple(b.formal(0) for _ in range(5))
        self._scanners[name] = Function("scan", formals)
        with b.define(self._scanners[name]):
            backwards = window.equals(2)
            taken, count = b.local(0), b.local(0)
            found = dict(zip(_STATISTICS, map(b.local, (0.0, HUGE, -HUGE, 0.0, 0.0)), strict=True))
            for step in b.count(end - start):
                b.leave(window.differs(0) & (b.load(taken) >= length))
                rows, row = self._row(name, b.select(backwards, end - 1 - step, start + step))
                with b.when(~b.load(rows, row + SHORT)):
                    b.add(taken)
                    value = b.load(rows, row + HEADER + cell, real=True)
                    with b.when(~b.test("missing", value)):
                        b.add(found["sum"], value)
                        for each in ("min", "max"):
                            b.store(found[each], b.op(each, b.load(found[each]), value))
                        b.store(
                            found["first"],
                            b.select(backwards | ~b.load(count), value, b.load(found["first"])),
                        )
                        b.store(
                            found["last"],
                            b.select(~backwards | ~b.load(count), value, b.load(found["last"])),
                        )
                        b.add(count)
            results = self.unit.cell("statistics", "scratch", 1 + len(_STATISTICS), real=True)
            b.store(
                results,
                b.op(
                    "real", b.select(window.differs(0) & (b.load(count) < length), 0, b.load(count))
                ),
            )
            for position, slot in enumerate(found.values()):
                b.store(results, b.load(slot), 1 + position)
        return self._scanners[name]

    def settle(self, *needs: Term | None) -> None:
        """Bring the values of the measures that these terms read up to date."""
        for name in dict.fromkeys(
            each.measure for each in terms.walk(*needs) if isinstance(each, terms.Series)
        ):
            measure = self.samplers[name].measure
            self.settle(measure.value, measure.when)
            self.b.call(self._settler(name))

    def _settler(self, name: str) -> Function:
        if name in self._settlers:
            return self._settlers[name]
        b, unit, sampler = self.b, self.unit, self.samplers[name]
        measure, period = sampler.measure, sampler.measure.period
        self._settlers[name] = Function("settle")
        with b.define(self._settlers[name]):
            count, settled = b.load(sampler.count), self._settled(name)
            unit.reserve(*self._row(name, count))
            sampler.flush()
            hoisted = self._hoist(sampler)
            done_with = b.op("max", b.load(settled) - 1, 0) if self._is_final(measure) else 0
            for number in b.count(count, start=done_with):
                raw, (rows, row) = number * sampler.width, self._row(name, number)
                phase, steps = (
                    b.load(sampler.rows, raw + part) for part in (sampling.PHASE, sampling.STEPS)
                )
                steps = steps if sampler.sampled else b.load(unit.slot(unit.model.clocks.step))
                done = (
                    steps if period.unit == "step" else b.load(sampler.rows, raw + sampling.TRIALS)
                )
                header = [
                    b.load(unit.cell("replicate")),
                    phase,
                    b.load(sampler.rows, raw + sampling.PERIOD),
                    steps,
                ]
                for at, part in enumerate(
                    [*header, done < period.length if period.length > 1 else b.value(0)]
                ):
                    b.store(rows, part, row + at)
                for cell, inner in sampler.each_cell(measure.value, Env(unit)):
                    inner = replace(inner, special=self._in_row(sampler, number, cell, hoisted))
                    b.store(
                        rows,
                        self.or_missing(measure.value, inner, measure.when),
                        row + HEADER + cell,
                    )
            b.store(settled, count)
        return self._settlers[name]

    def _is_final(self, measure: model.Measure) -> bool:
        """Whether a period's value can no longer change once the period is over."""
        return not any(
            isinstance(each, terms.Progress)
            or (
                isinstance(each, terms.Series)
                and not (_is_local(each) and self._is_final(self.samplers[each.measure].measure))
            )
            for each in terms.walk(measure.value, measure.when)
        )

    def _hoist(self, sampler: Sampler) -> dict[Term, Slot]:
        """What a measure reads of whole phases is the same in each of its periods."""
        measure, found = sampler.measure, dict[Term, Slot]()
        for term in (
            terms.walk(measure.value, measure.when, stop=terms.Series)
            if not sampler.whole_run
            else ()
        ):
            plain = not any(
                isinstance(each, terms.Fit | terms.Aggregate | terms.Series)
                for each in terms.walk(*terms.children(term))
            )
            if (
                isinstance(term, terms.Series)
                and not _is_local(term)
                and plain
                and term.free <= set(measure.binders)
            ):
                found[term] = self.b.slot("hoisted", "local", sampler.cells, True)
                for cell, inner in sampler.each_cell(term, Env(self.unit, special=self.special)):
                    self.b.store(found[term], self.series(term, inner), cell)
        return found

    def _in_row(
        self, sampler: Sampler, number: Value, cell: Value, hoisted: dict[Term, Slot]
    ) -> Callable[[Term, Env], Value]:
        b, raw = self.b, number * sampler.width

        def special(term: Term, env: Env) -> Value:
            if term in hoisted:
                return self.present(b.load(hoisted[term], cell), env)
            if isinstance(term, terms.Series) and term.window == "same":
                then = number - (values.scalar(term.length, env) if term.length else 0)
                first = b.load(sampler.firsts, b.load(sampler.rows, raw + sampling.PHASE))
                rows, row = self._row(term.measure, b.op("max", then, 0))
                value = b.load(rows, row + HEADER + self._cell(term, env), real=True)
                return self.present(
                    b.select(then >= first, value, math.nan) if term.length else value, env
                )
            if isinstance(term, terms.Series):
                phase, period = (
                    b.load(sampler.rows, raw + at) for at in (sampling.PHASE, sampling.PERIOD)
                )
                return self.present(self.series(term, env, (phase, period)), env)
            if not isinstance(term, terms.Aggregate):
                return self.special(term, env)
            place, counted = sampler.place(term, raw, cell), sampler.is_counted(term)
            count = b.load(sampler.rows, place + sampler.cells if counted else raw + sampling.STEPS)
            value = b.load(sampler.rows, place, is_real(term.value.type))
            if counted or sampler.whole_run:
                assert env.missing
                b.store(env.missing, b.load(env.missing) | ~count)
            if value.real:
                too_large = arithmetic.unbounded(value)
                value = env.require(
                    too_large,
                    "overflow",
                    term.span,
                    lambda: "this sum is too large",
                    (),
                    value,
                    (-HUGE, HUGE),
                )
            if term.name == "mean":
                return (value if value.real else b.op("real", value)) / b.op(
                    "real", b.op("max", count, 1)
                )
            return value > 0 if term.type == types.BOOL else value

        return special

    def finish(self) -> None:
        """End a replicate: work out every measure, and what the claims need of this subject."""
        b, unit, checked = self.b, self.unit, self.unit.model
        for name in self.samplers:
            b.store(self._settled(name), 0)
            b.call(self._settler(name))
        columns = [*checked.quantities, *outcomes(checked)]
        subjects, done = unit.cell("subjects", "heap"), unit.cell("subjects done", "scratch")
        start = b.load(done) * len(columns)
        unit.reserve(subjects, start + len(columns))
        for at, term in enumerate(columns):
            b.store(subjects, self.or_missing(term, Env(unit)), start + at)
        b.add(done)
        for name in self.samplers:
            self._digest(name)

    def keep(self) -> None:
        with self.b.when(self.b.load(self.unit.flag("keep rows", "scratch"))):
            for name, sampler in self.samplers.items():
                self.b.add(self.unit.cell(("kept", name), "scratch"), self.b.load(sampler.count))

    def _digest(self, name: str) -> None:
        """Add this replicate to the moments of each period, and its mean to those of each phase."""
        b, unit, cells = self.b, self.unit, self.samplers[name].cells
        curve, means = (unit.cell((part, name), "heap") for part in ("curve", "means"))
        total, count = (b.slot(part, "local", cells, True) for part in ("total", "count"))
        unit.reserve(means, b.value(self.phases * cells * MOMENTS))
        for phase in b.count(self.phases):
            start, end = (
                b.load(self.samplers[name].firsts, phase),
                b.load(self.samplers[name].ends, phase),
            )
            unit.reserve(curve, (end - start) * (self.phases * cells * MOMENTS))
            for slot in (total, count):
                b.fill(slot, 0.0)
            for number in b.count(end, start=start):
                rows, row = self._row(name, number)
                b.add(unit.cell(("short", name), "scratch"), short := b.load(rows, row + SHORT))
                with b.when(~short):
                    place = ((number - start) * self.phases + phase) * (cells * MOMENTS)
                    for cell in b.count(cells, 4):
                        value = b.load(rows, row + HEADER + cell, real=True)
                        with b.when(~b.test("missing", value)):
                            self._moments(curve, place + cell * MOMENTS, value)
                            b.add(total, value, cell)
                            b.add(count, b.value(1.0), cell)
            for cell in b.count(cells, 4):
                with b.when(b.load(count, cell) > 0):
                    self._moments(
                        means,
                        (phase * cells + cell) * MOMENTS,
                        b.load(total, cell) / b.load(count, cell),
                    )

    def _moments(self, slot: Slot, place: Value, value: Value) -> None:
        b = self.b
        with b.when((count := b.load(slot, place, real=True)).equals(0), rare=True):
            b.store(slot, value, place + 1)
        b.store(slot, count + 1, place)
        gap = value - b.load(slot, place + 1, real=True)
        b.add(slot, gap, place + 2)
        b.add(slot, gap * gap, place + 3)


def _is_local(term: terms.Series) -> bool:
    """Whether it reads only what belongs to the reader's own period, or to earlier ones."""
    return term.window == "same" or term.inside is not None


def outcomes(checked: model.Model) -> list[terms.Progress]:
    """What is noted of each subject beside the claims' quantities: how each criterion went."""
    return [
        terms.Progress(type, phase.span, name, phase.number)
        for phase in checked.phases
        if phase.until
        for name, type in (("reached", types.BOOL), ("length", types.INT))
    ]

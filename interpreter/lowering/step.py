"""One step, as two functions: `look` is stages 1 to 3, and `respond` is the rest.

The protocol asks for a period of steps by setting `running`, with the step at which a trial times
out (`close at`) or a phase of steps is over (`stop at`), and the number of any ending to watch.
"""

from collections.abc import Callable, Mapping
from functools import partial

from ...dsl import model, terms, types
from ...dsl.terms import Term, Variable
from ..native.builder import Operand, Value
from ..native.ir import Function
from . import blocks, gammas, links, memo, rates, stage, values
from .sampling import Sampler, age
from .unit import Env, Note, Unit

_WORK_BETWEEN_POLLS = 20_000_000
_LONGEST_SLICE = 4096
_ROOM_AHEAD = 32_768
"""The most cells that a measure reserves for one slice."""
_SLICE_WITH_PYTHON = 128


class Step:
    def __init__(self, unit: Unit, samplers: Mapping[str, Sampler]) -> None:
        self.unit, self.b, self.model, self.env = unit, unit.b, unit.model, Env(unit)
        self.samplers, self.clocks = list(samplers.values()), unit.model.clocks
        self.running, self.closing, self.met = map(unit.flag, ("running", "closing", "met"))
        self.close_at, self.stop_at, self.ending, self.began = map(
            unit.cell, ("close at", "stop at", "ending", "began")
        )
        self.trial_endings = [trial.until for trial in self.model.trials.values() if trial.until]
        self.phase_endings = [p.until for p in self.model.phases if p.until and p.unit == "step"]
        self.look, self.respond = (
            Function(name, exported=unit.build.driven) for name in ("look", "respond")
        )
        self.period = Function("period")
        for function, fill in (
            (self.look, self._look),
            (self.respond, self._respond),
            (self.period, self._period),
        ):
            with self.b.define(function):
                fill()

    def now(self) -> Value:
        return self.b.load(self.unit.slot(self.clocks.step))

    def ask(self, close_at: Operand = -1, stop_at: Operand = -1, until: Term | None = None) -> None:
        endings = [id(each) for each in self.trial_endings + self.phase_endings]
        self.b.store(self.ending, endings.index(id(until)) if until else -1)
        for slot, value in (
            (self.close_at, close_at),
            (self.stop_at, stop_at),
            (self.began, self.now()),
        ):
            self.b.store(slot, value)
        self.b.store(self.running, 1)
        self.b.store(self.met, 0)

    def _holds(self, endings: list[Term], first: int, enabled: Value) -> Value:
        b = self.b
        found = b.local(0, (0, 1))
        for number, term in enumerate(endings, first):
            with b.when(enabled & b.load(self.ending).equals(number)):
                b.store(found, values.scalar(term, self.env))
        return b.load(found) if endings else b.value(0)

    def _look(self) -> None:
        b, unit, env, clocks = self.b, self.unit, self.env, self.clocks
        for sampler in self.samplers if unit.build.driven else ():
            sampler.reserve(1)
        unit.note(Note("look"))
        unit.remember(True, "now")
        stage.run(self.model.rules, env, partial(self._pass_time, rates.integrate(env)))
        links.deliver_all(env)
        for signal in self.model.signals:
            blocks.initialise(signal, env)
        unit.note(Note("sensed"))
        ended = self._holds(self.trial_endings, 0, self.now().differs(b.load(self.began)))
        b.store(self.closing, closing := ended | self.now().equals(b.load(self.close_at)))
        with b.when(closing, rare=True):
            b.store(unit.slot(clocks.ended), ended)
            b.store(unit.slot(clocks.timed_out), ~ended)

    def _pass_time(self, store_rates: Callable[[], None]) -> None:
        b, unit = self.b, self.unit
        store_rates()
        for value in self.model.initial:
            if (timer := value.variable).kind == "timer":
                for at in b.count(unit.slot(timer).size, 4):
                    b.store(unit.slot(timer), b.op("max", b.load(unit.slot(timer), at) - 1, 0), at)
                unit.note(Note("change", f"timer {timer.name}", timer.span, timer))
        self.count(self.clocks.ticks)

    def count(self, clock: Variable, restart: bool = False) -> None:
        """Advance or restart a clock, if anything turns out to read it."""

        def fill() -> None:
            if self.unit.uses(clock):
                slot = self.unit.slot(clock)
                self.b.store(slot, 0 if restart else self.b.load(slot) + 1)

        self.b.later(fill)

    def _respond(self) -> None:
        b, unit, env, clocks = self.b, self.unit, self.env, self.clocks
        closing = b.load(self.closing)
        for gamma in self.model.gammas:
            gammas.think(gamma, closing, env)
        for sampler in self.samplers:
            sampler.look(env)
        with b.when(closing, rare=True):
            unit.note(Note("closing look"))
            for slot in (self.running, unit.slot(clocks.ended), unit.slot(clocks.timed_out)):
                b.store(slot, 0)
            b.leave(kind="return")
        unit.remember(False, "look")
        gammas.move(env)
        unit.note(Note("chosen"))
        stage.run(self.model.actions, env)
        links.queue_all(env)
        if any(sampler.lags for sampler in self.samplers):
            b.add(age(unit))
        for sampler in self.samplers:
            sampler.close(env)
        unit.remember(False, "close")
        met = self._holds(self.phase_endings, len(self.trial_endings), b.value(1))
        unit.note(Note("close"))
        b.store(unit.slot(clocks.first_look), 0)
        for clock in (clocks.step, clocks.phase_step, clocks.trial_step):
            self.count(clock)
        with b.when(met | self.now().equals(b.load(self.stop_at)), rare=True):
            b.store(self.met, met)
            b.store(self.running, 0)

    def _period(self) -> None:
        """Steps run in slices with no call to Python inside, so that state stays in registers."""
        b, unit, checked = self.b, self.unit, self.model
        size = sum(slot.size for slot in unit.variables.values() if slot.region != "scratch")
        work = 20 * size + step_cost(checked)
        longest = _SLICE_WITH_PYTHON if any(g.in_python for g in checked.gammas) else _LONGEST_SLICE
        stepwise = [each for each in self.samplers if each.measure.period.unit == "step"]
        room = [_ROOM_AHEAD // each.width * each.measure.period.length for each in stepwise]
        length = max(1, min(_WORK_BETWEEN_POLLS // work, longest, *room))
        with b.loop():
            unit.poll()
            for sampler in self.samplers:
                sampler.reserve(length)
            for _ in b.count(length):
                b.call(self.look)
                b.call(self.respond)
                b.leave(~b.load(self.running), "return")


def step_cost(checked: model.Model) -> int:
    """Roughly how many operations a step takes."""
    stages = [*checked.rules, *checked.actions, *(link.trigger for link in checked.links)]
    stages += [body for gamma in checked.gammas for body in gamma.updates.values()]
    others: list[object] = [checked.rates, checked.signals, [g.arguments for g in checked.gammas]]
    others += [terms.build(m.binders, m.value) for m in checked.measures]
    others += [terms.build(link.binders, link.condition) for link in checked.links]
    others += [terms.build(g.copies, g.choose) for g in checked.gammas if g.choose]
    return (
        10
        + sum(_cost(body.statements) for body in stages)
        + sum(map(memo.cost, model.terms_in(others)))
    )


def _cost(block: model.Block) -> int:
    total = 0
    for statement in block:
        match statement:
            case model.Loop(binder=binder, body=body):
                total += types.size(binder.type) * _cost(body)
            case model.Branch(condition=condition, then=then, otherwise=otherwise):
                total += memo.cost(condition) + max(_cost(then), _cost(otherwise))
            case _:
                total += 1 + sum(map(memo.cost, model.terms_in(statement)))
    return total

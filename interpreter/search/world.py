"""One world in a search: its stage functions with the choices put on the tape, and its state.

A world that does not read the clocks behaves alike at every step of a phase or trial, and in every
cycle of trials. A *loose* search therefore keeps only the youngest copy of a state, and lets a
period end at any point before its cap. That covers all that can happen, and perhaps more.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from ...dsl import model, terms, types
from ...dsl.source import Span
from ...dsl.terms import Term, Variable
from ..lowering import gammas, protocol
from ..lowering.assemble import Lowering
from ..lowering.randomness import hashed
from ..lowering.unit import Build, Env, Note, Unit
from ..native import ir
from ..native.builder import Value
from ..native.ir import Function, Slot
from .reduction import Reduced
from .tape import Kind, Tape

STAGES = ("start", "look", "respond", "advance")
_MOST_COMMANDS = 65_536
_MOST_SIGNAL_VALUES = 64
_NO_CYCLE = 2**42
_DEAD_CELLS = ("replicate", "subject", "occasion", "closing", "length", "reached")


class World:
    """Lower `reduced.model` with `build`, and then call `attach`. `loose` is a flag."""

    def __init__(self, reduced: Reduced, number: int, tape: Tape, loose: Slot) -> None:
        self.reduced, self.model = reduced, reduced.model
        self.number, self.tape, self.loose = number, tape, loose
        self.build = Build(driven=True, chooser=self._draw, observer=self._observe)
        self.read = {each.variable for each in terms.reads(*model.terms_in(self.model))}
        self.motors = {v.variable: v.term for v in self.model.initial if v.variable.kind == "motor"}
        self.occurred: dict[Span, Slot] = {}
        """A flag for each `next` and link, set when it takes effect."""
        self.emitted: dict[Variable, Slot] = {}
        """A flag for each value of each signal that has few."""

    def _draw(self, key: str, options: Value, odds: Iterable[Value], env: Env) -> Value:
        assumed = list(self.reduced.assumed)
        kind = Kind.ASSUMED + assumed.index(key) if key in assumed else Kind.DRAW + self.number
        return self.tape.choose(env.b, kind, self.tape.mark(key, odds, env), options, self.number)

    def _observe(self, note: Note, unit: Unit) -> None:
        if note.event in ("change", "fired") and self.tape.worlds == 1:
            flag = self.occurred[note.span] = unit.flag(("occurred", note.span), "scratch")
            unit.b.store(flag, 1)

    def attach(self, lowering: Lowering, peers: Sequence["World"]) -> None:
        self.unit, self.b, self.step = lowering.unit, lowering.unit.b, lowering.step
        self.progress = lowering.summaries.progress
        b, unit = self.b, self.unit
        self.protocol = _OpenProtocol(lowering, self)
        for function in b.functions:
            function.exported = False
        self.clock, self.trials = unit.slot(self.model.clocks.step), unit.cell("trials")
        self.position = unit.cell("position")
        """With `clock`: how far the phase has got, as far as that is part of the state."""
        self.continuous = unit.flag("continuous", "scratch")
        self.status = b.slot("status", "scratch")
        self.addresses = {stage: b.slot("address", "scratch") for stage in STAGES}
        fills: list[Callable[[], object]] = [
            lambda: b.call(lowering.start, 0), self._look, lambda: self._respond(peers),
            self._advance,
        ]  # fmt: skip
        for stage, fill in zip(STAGES, fills, strict=True):
            with b.define(Function(f"{stage}{self.number}", exported=True)):
                fill()

    def _look(self) -> None:
        b = self.b
        for sampler in self.step.samplers:
            b.fill(sampler.current, 0)
            b.store(sampler.left, 1)
        b.call(self.step.look)
        for signal in (v.variable for v in self.model.signals if self.tape.worlds == 1):
            low, high = types.bounds(signal.type)
            if high - low < _MOST_SIGNAL_VALUES and types.is_finite(types.scalar(signal.type)):
                flags = self.emitted[signal] = b.slot("emitted", "scratch", int(high - low) + 1)
                for at in b.count(types.cells(signal.type), 4):
                    b.store(flags, 1, b.load(self.unit.slot(signal), at) - low)

    def _respond(self, peers: Sequence["World"]) -> None:
        with self.b.when(~self.b.load(self.step.closing)):
            for motor in self.motors:
                if motor.name in {each.name for peer in peers for each in peer.read}:
                    self._command(motor, peers)
        self.b.call(self.step.respond)

    def _command(self, motor: Variable, peers: Sequence["World"]) -> None:
        """Choose each cell of a motor, trying the resting value first."""
        b, domain = self.b, types.scalar(motor.type)
        if not is_searchable(motor):
            return
        alike = {m: rest for p in peers for m, rest in p.motors.items() if m.name == motor.name}
        own = {types.show(domain, value): value for value in types.values(domain)}
        labels = shared_commands(alike) or list(own)
        table = b.table(tuple(own[label] for label in labels), False)
        cells = types.cell_labels(types.dimensions(motor.type))
        marks = b.table(tuple(hashed(f"{motor.name}/{cell}/{labels}") for cell in cells), False)
        given, value = gammas.given(motor, self.unit)
        for at in b.count(len(cells), 4):
            number = self.tape.choose(b, Kind.MOTOR, b.load(marks, at), len(labels), self.number)
            b.store(given.slot, 1, at)
            b.store(value.slot, b.load(table, number), at)

    def _advance(self) -> None:
        """Without phases the world runs on for ever."""
        with self.b.when(~self.b.load(self.step.running)):
            self.b.call(self.protocol.advance)
            if not self.model.phases:
                self.step.ask()

    # The state between two steps

    def state(self) -> tuple[list[Slot], list[Slot]]:
        """The slots that can bear on what happens next: those of timing, and the rest.

        Call it once, when all else is lowered. What a probe saves moves to slots of its own.
        """
        b, dead = self.b, set(self._dead())
        kept = [slot for slot in b.slots if slot.region in ("world", "subject", "cursor")]
        self.shadows = {
            s: b.slot("saved", "scratch", s.size, s.real, (s.low, s.high)) for s in kept
        }
        for function in b.functions:
            self._replace_snapshots(function.body)
        live = [s for s in b.slots if s.region in ("world", "subject", "book") and s not in dead]
        timing = [self.clock, self.position, *self.protocol.dealt.values()]
        rest = [slot for slot in live if slot not in timing]
        saved = [s for s in live if s in kept and (s is not self.clock or self.reads_step)]
        return timing, rest + [self.shadows[slot] for slot in saved if self.protocol.probes]

    @property
    def reads_step(self) -> bool:
        return self.model.clocks.step in self.read

    def _dead(self) -> Iterator[Slot]:
        """What is written afresh before it is next read, or bears only on random bits."""
        unit, checked = self.unit, self.model
        yield from unit.streams.values()
        yield from (unit.named[key] for key in _DEAD_CELLS if key in unit.named)
        deferred = any(sampler.deferred for sampler in self.step.samplers)
        lasting = self._lasting_motors()
        for (variable, previous, moment), slot in unit.variables.items():
            if moment != "now":
                dead = not deferred
            else:
                dead = (
                    previous
                    or variable.kind in ("signal", "memory")
                    or (variable.kind == "motor" and variable not in lasting)
                    or (variable.kind == "argument" and variable not in unit.settled)
                    or (variable is checked.clocks.trial and variable not in self.read)
                )
            yield from [slot] * dead

    def _lasting_motors(self) -> set[Variable]:
        """What is read before stage 4 has chosen again, or is read as it was then."""
        m = self.model
        early = [m.rules, m.rates, [k.trigger for k in m.links], m.signals, m.gammas, m.protocol]
        found = terms.reads(*model.terms_in([early, m.trials]))
        for term in terms.walk(*model.terms_in(m)):
            if isinstance(term, terms.Look) or (isinstance(term, terms.Read) and term.previous):
                found += terms.reads(term)
        return {each.variable for each in found}

    def _replace_snapshots(self, code: ir.Code) -> None:
        b = self.b
        for at, each in enumerate(code):
            if isinstance(each, ir.Snapshot):
                regions = ir.IN_BUFFER[: ir.IN_BUFFER.index(each.last) + 1]
                with b.capture() as copies:
                    for slot, shadow in self.shadows.items():
                        target, source = (slot, shadow) if each.restore else (shadow, slot)
                        b.copy(target, 0, source, 0, slot.size * (slot.region in regions))
                    if each.restore:
                        self.forget_probe()
                code[at] = ir.Later(copies)
            elif isinstance(each, ir.If):
                self._replace_snapshots(each.then)
                self._replace_snapshots(each.otherwise)
            elif isinstance(each, ir.Loop | ir.Later):
                self._replace_snapshots(each.body)

    def forget_probe(self) -> None:
        for shadow in self.shadows.values() if self.protocol.probes else ():
            assert not isinstance(shadow.initial, tuple)
            self.b.fill(shadow, shadow.initial)

    def by_phase(self, value: Callable[[model.Phase], int]) -> Value:
        phases = sorted(self.model.phases, key=lambda phase: phase.number)
        return self.b.load(self.b.table(tuple(map(value, phases)) or (0,), False), self._phase())

    def _phase(self) -> Value:
        return self.b.load(self.unit.slot(self.model.clocks.phase))

    def fold(self, loose_steps: Value, loose_trials: Value) -> tuple[Value, Value]:
        """Give states that behave alike one form. The steps and trials that this takes off their
        timing are returned, for `unfold`."""
        b, step, older = self.b, self.step, self.b.value(0)
        if not self.reads_step:
            began, ends = b.load(step.began), (step.close_at, step.stop_at)
            age, capped = b.load(self.clock) - began, b.op("max", *map(b.load, ends)) >= 0
            for end in ends:
                b.store(end, b.select(b.load(end) < 0, -1, b.load(end) - began))
            b.store(step.began, 0)
            # A trial's ending is not read at its first look, so that stays a state of its own.
            begun = (age > 0) & (b.load(step.close_at) >= 0)
            b.store(self.clock, kept := b.select(loose_steps | ~capped, begun, age))
            older = b.select(capped, age - kept, 0)
        if lags := [lag.steps + 1 for sampler in step.samplers for lag in sampler.lags]:
            closes, ring = self.unit.named["age"], math.lcm(*lags)
            b.add(closes, b.select(b.load(closes) >= 2 * ring, -ring, 0))
        b.store(self.trials, b.load(self.trials) * self.by_phase(lambda p: int(p.unit == "trial")))
        number = b.op("max", b.load(self.progress("length"), self._phase()), 0)
        within = number % b.op("max", self.by_phase(_cycle), 1)
        b.store(self.position, position := b.select(loose_trials, within, number))
        return older, number - position

    def unfold(self, older: Value, further: Value) -> None:
        b = self.b
        b.add(self.clock, older)
        b.store(self.progress("length"), b.load(self.position) + further, self._phase())
        b.store(self.progress("reached"), 0, self._phase())


def is_searchable(motor: Variable) -> bool:
    domain = types.scalar(motor.type)
    return types.is_finite(domain) and types.size(domain) <= _MOST_COMMANDS


def shared_commands(motors: dict[Variable, Term]) -> list[str]:
    """The values that these motors all have, by label, with the first one's resting value first."""
    if not all(map(is_searchable, motors)):
        return []
    domains = [types.scalar(motor.type) for motor in motors]
    first, *others = ([types.show(d, value) for value in types.values(d)] for d in domains)
    rest = terms.uniform_value(next(iter(motors.values())))
    resting = rest and types.show(domains[0], rest.value)
    return sorted(
        set(first).intersection(*others),
        key={label: -1 if label == resting else at for at, label in enumerate(first)}.__getitem__,
    )


def _cycle(phase: model.Phase) -> int:
    """After how many trials a phase repeats itself."""
    every = phase.every or terms.Const(types.INT, phase.span, 1)
    if not isinstance(every, terms.Const):
        return _NO_CYCLE
    size = 1 if phase.shuffled else protocol._length(phase.entries)
    return min(_NO_CYCLE, math.lcm(size or 1, int(every.value)))


class _OpenProtocol(protocol.Protocol):
    """The protocol, with the order of shuffled trials as a choice."""

    def __init__(self, lowering: Lowering, world: World) -> None:
        self.world, self.probes = world, False
        self.dealt: dict[str, Slot] = {}
        samplers = {each.measure.name: each for each in lowering.step.samplers}
        super().__init__(lowering.unit, lowering.step, lowering.summaries, samplers)

    def _position(self, phase: model.Phase, number: Value) -> Value:
        """Any trial that this pass has not had; in a loose search, any at all."""
        if not phase.shuffled:
            return super()._position(phase, number)
        b, world, size = self.b, self.world, protocol._length(phase.entries)
        dealt = self.dealt[phase.name] = self.unit.flag(("dealt", phase.name), size=size)
        exact = ~b.load(world.loose)
        gone = b.select(exact, number % size, 0)
        with b.when(gone.equals(0)):
            b.fill(dealt, 0)
        mark, found = hashed(f"shuffle {phase.name}/{size}"), b.local(0, (0, size - 1))
        left = b.local(
            world.tape.choose(b, Kind.PROTOCOL, mark, b.value(size) - gone, world.number)
        )
        for at in b.count(size):
            free = ~b.load(dealt, at)
            b.store(found, b.select(free & b.load(left).equals(0), at, b.load(found)))
            b.store(left, b.load(left) - free)
        b.store(dealt, exact, b.load(found))
        return b.load(found)

    def _criterion(self, term: Term, phase: model.Phase) -> None:
        """What a criterion makes of its probes is left open, but they still run."""
        whole = self.world.reduced.assumed.get(term.key) if isinstance(term, terms.Draw) else None
        for probe in (each for each in terms.walk(whole) if isinstance(each, terms.Probed)):
            self._give(probe.trial, probe.arguments, self.env)
            self._trial(self.model.trials[probe.trial], "cursor")
        super()._criterion(term, phase)

    def _enter_probe(self, saved: ir.Region) -> None:
        self.probes = True
        super()._enter_probe(saved)

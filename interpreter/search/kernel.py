"""The native part of a search, compiled together with the worlds that it steps.

A *move* is a look and its response (`step`), and then whatever the protocol does before the next
look (`proceed`). The first move is `begin` and `proceed`.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from enum import IntEnum
from functools import reduce
from itertools import chain
from operator import and_, or_

from ..lowering.assemble import Lowering
from ..native.builder import Builder, Value
from ..native.ir import Function
from ..program import Program
from .comparison import Comparison, Point
from .reduction import Reduced
from .states import BEGAN, OLDER, ORDINAL, PARENT, States
from .tape import Kind, Tape
from .world import World


class Outcome(IntEnum):
    """A hit is a fault in one world, or a difference between two."""

    GOING = 0
    OVER = 1
    HIT = 2


class Kernel:
    """`compared` names what two worlds must agree in, beyond their faults and sampled measures."""

    def __init__(self, models: Sequence[Reduced], compared: Collection[str] = ()) -> None:
        self.b = b = Builder()
        self.tape, self.loose = Tape(b, len(models)), b.slot("loose", "scratch", bounds=(0, 1))
        self.worlds = [World(m, at, self.tape, self.loose) for at, m in enumerate(models)]
        self.compared = compared
        self.comparison: Comparison | None = None
        self.outcome, self.cost, self.spent, self.cursor, self.ordinal, self.faulted = (
            b.slot(name, "scratch")
            for name in ("outcome", "cost", "spent", "cursor", "ordinal", "faulted")
        )
        self.closed = b.slot("closed", "scratch")
        """Whether the move was a closing look. That takes no time, unless it is the hit."""
        self.hit = b.slot("hit", "scratch", 3)
        """The earliest hit: its parent, ordinal and time."""
        self.queue = b.slot("queue", "heap")
        first = self.worlds[0]
        self.program = Program(first.model, first.build, self._extend)

    def _extend(self, lowering: Lowering) -> None:
        first, *others = self.worlds
        first.attach(lowering, self.worlds)
        for world in others:
            world.attach(Lowering(world.model, world.build), self.worlds)
            world.b.finish()
        first.b.later(self._join)

    def _join(self) -> None:
        """All slots go into the first world's buffer, and all functions into its module."""
        b, worlds = self.b, self.worlds
        if len(worlds) > 1:
            self.comparison = Comparison(b, worlds[0], worlds[1], self.compared)
        timing, rest = zip(*(world.state() for world in worlds), strict=True)
        self.states = States(b, 1 + 2 * len(worlds), [*chain(*timing)], [*chain(*rest)])
        self.begin = self._define("begin", self._begin)
        self.step = self._define("step", self._step)
        self.proceed = self._define("proceed", self._proceed)
        self.move = self._define("move", self._move, 1, exported=False)
        self.keep = self._define("keep", self._keep, 1, exported=False)
        self._define("expand", self._expand, 2)
        self._define("retrace", self._retrace, 2)
        self._define("walk", self._walk, 1)
        for builder in (*(world.b for world in worlds[1:]), b):
            worlds[0].b.slots += builder.slots
            worlds[0].b.functions += builder.functions

    def _define(
        self, name: str, fill: Callable[..., None], arguments: int = 0, exported: bool = True
    ) -> Function:
        formals = tuple(self.b.formal() for _ in range(arguments))
        with self.b.define(function := Function(name, formals, exported)):
            fill(*formals)
        return function

    def _in(self, world: World) -> AbstractContextManager[object]:
        """Let a world add to the code being built here."""
        return world.b.capture(self.b.code)

    def _loosely(self, *clocks: str) -> Value:
        """Whether the search is loose, and may be as no world reads these clocks."""
        read = any(getattr(w.model.clocks, n) in w.read for w in self.worlds for n in clocks)
        return self.b.value(0) if read else self.b.load(self.loose)

    def _loose_steps(self) -> Value:
        return self._loosely("step", "phase_step", "trial_step", "ticks")

    def _loose_trials(self) -> Value:
        return self._loosely("step", "phase_step", "trial")

    def _end(self, condition: Value, outcome: Value | int) -> None:
        with self.b.when(condition, rare=True):
            self.b.store(self.outcome, outcome)
            self.b.leave(kind="return")

    def _stage(self, stage: str, point: Point | None) -> None:
        """A stage is called by its address, so that its fault comes back as a value."""
        b, failed = self.b, []
        for world in self.worlds:
            b.store(world.status, status := b.extern(world.addresses[stage]))
            failed.append(status.differs(0))
        if self.comparison:
            b.store(self.faulted, b.load(self.faulted) | (both := reduce(and_, failed)))
            self._end(both, int(Outcome.OVER))
        self._end(reduce(or_, failed), int(Outcome.HIT))
        if self.comparison and point:
            self._end(self.comparison.differs(point), int(Outcome.HIT))

    def _begin(self) -> None:
        b = self.b
        b.store(self.outcome, int(Outcome.GOING))
        for world in self.worlds:
            with self._in(world):
                world.forget_probe()
        self._stage("start", None)
        for world in self.worlds:
            b.store(world.step.running, 0)

    def _step(self) -> None:
        self._stage("look", "look")
        self._stage("respond", "respond")

    def _proceed(self) -> None:
        b = self.b
        b.leave(b.load(self.outcome).differs(int(Outcome.GOING)), "return")
        b.leave(reduce(and_, (b.load(world.step.running) for world in self.worlds)), "return")
        self._stage("advance", "advance")
        self._end(~b.load(self.worlds[0].step.running), int(Outcome.OVER))

    def _may(self, mark: int) -> Value:
        return self.tape.choose(self.b, Kind.PROTOCOL, mark << 8, 2, 0)

    def _move(self, row: Value) -> None:
        """From a row, by the tape. Cutting a period short costs the steps that it had left."""
        b, states, first = self.b, self.states, self.worlds[0]
        b.store(self.tape.used, 0)
        b.store(self.closed, 0)
        with b.when(row.equals(0), rare=True):
            b.store(self.cost, 0)
            b.call(self.begin)
            b.call(self.proceed)
            b.leave(kind="return")
        b.store(self.outcome, int(Outcome.GOING))
        b.store(self.cost, 1)
        states.unpack(row)
        for at, world in enumerate(self.worlds):
            counters = [states.cell(row, OLDER + 2 * at + n) for n in range(2)]
            with self._in(world):
                world.unfold(*counters)
        now, close_at, stop_at = map(b.load, (first.clock, first.step.close_at, first.step.stop_at))
        end = b.op("max", close_at, stop_at)
        early = ((now > 0) | (stop_at >= 0)) & (now < end)
        with b.when(self._loose_steps() & early), b.when(self._may(1)):
            b.store(self.cost, end - now + (stop_at < 0))
            for world in self.worlds:
                b.store(world.clock, end)
                b.store(world.step.running, stop_at < 0)
        with b.when(b.load(first.step.running)):
            b.call(self.step)
            b.store(self.closed, b.load(first.step.closing))
        between = ~b.load(first.step.running) & b.load(first.trials).differs(0)
        with b.when(self._loose_trials() & between), b.when(self._may(2)):
            for world in self.worlds:
                b.store(world.trials, 0)
        b.call(self.proceed)

    def _keep(self, parent: Value) -> None:
        b, states = self.b, self.states
        row, timings = b.load(states.count), []
        for at, world in enumerate(self.worlds):
            loose = self._loose_steps(), self._loose_trials()
            with self._in(world):
                older, further = world.fold(*loose)
            states.put(row, OLDER + 2 * at, older)
            states.put(row, OLDER + 2 * at + 1, further)
            step = world.step
            slots = (world.clock, step.close_at, step.stop_at, world.position, world.trials)
            timings.append([older, further, *map(b.load, slots)])
        if self.comparison:
            # Two periods can be cut short together only if they would have ended together.
            unlike = [b.compare("!=", *two) for two in zip(*timings, strict=True)]
            loosened = self._loose_steps() | self._loose_trials()
            self._end(loosened & reduce(or_, unlike), int(Outcome.HIT))
        states.put(row, PARENT, parent)
        states.put(row, ORDINAL, b.load(self.ordinal))
        time = self._time(parent) + b.load(self.cost) - b.load(self.closed)
        states.put(row, BEGAN, time - timings[0][0])
        states.pack(row)
        states.keep(row)

    def _time(self, row: Value) -> Value:
        return self.states.cell(row, BEGAN) + self.states.cell(row, OLDER)

    def _expand(self, count: Value, allowance: Value) -> None:
        """Make every move from the queued rows. Returns early when Python has something to do."""
        b, tape, states = self.b, self.tape, self.states
        with b.loop():
            b.leave((b.load(self.cursor) >= count) | (b.load(self.spent) >= allowance))
            b.leave(b.load(states.count) * 2 >= b.load(states.places))
            row = b.load(self.queue, b.load(self.cursor))
            b.leave(b.load(self.hit, 2) <= self._time(row) + 1)
            b.call(self.move, row)
            b.add(self.spent)
            flags = [tape.overflowed, *(world.continuous for world in self.worlds)]
            b.leave(reduce(or_, map(b.load, flags)).differs(0))
            with b.when(b.load(self.outcome).equals(int(Outcome.GOING))):
                b.call(self.keep, row)
            time = self._time(row) + b.load(self.cost)
            with b.when(
                b.load(self.outcome).equals(int(Outcome.HIT)) & (time < b.load(self.hit, 2))
            ):
                for at, value in enumerate((row, b.load(self.ordinal), time)):
                    b.store(self.hit, value, at)
            tape.turn()
            done = b.load(tape.length).equals(0)
            b.store(self.ordinal, b.select(done, 0, b.load(self.ordinal) + 1))
            b.add(self.cursor, done)

    def _retrace(self, row: Value, ordinal: Value) -> None:
        """Leave on the tape the choices of one move."""
        b = self.b
        b.store(self.tape.length, 0)
        for _ in b.count(ordinal):
            b.call(self.move, row)
            self.tape.turn()
        b.call(self.move, row)

    def _walk(self, limit: Value) -> None:
        """Make up to so many moves after the first, at random."""
        b, tape = self.b, self.tape
        b.store(tape.move, 0)
        b.store(tape.used, 0)
        b.call(self.begin)
        with b.loop():
            b.call(self.proceed)
            b.leave(b.load(self.outcome).differs(int(Outcome.GOING)) | (b.load(tape.move) >= limit))
            b.add(tape.move)
            b.store(tape.used, 0)
            b.call(self.step)

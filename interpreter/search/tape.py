"""The choices of one move: of motors, of finite draws, and of whatever else is left open.

Each choice takes the next number on the tape. Turning the tape like an odometer goes through
every combination, even where one choice decides which others are made.
"""

from collections.abc import Iterable
from enum import IntEnum

from ..lowering import randomness
from ..lowering.draws import TAPE
from ..lowering.unit import Env
from ..native.builder import Builder, Operand, Value
from ..native.ir import Function

_HOLDS = 8
"""In a sample a choice is held for 1, 2, 4 ... 128 steps, which finds the edges of domains."""


class Kind(IntEnum):
    """What a choice is for. Those from `ASSUMED` on stand for the terms that were left open."""

    MOTOR = 0
    PROTOCOL = 1
    DRAW = 2
    SECOND_DRAW = 3
    ASSUMED = 4


class Tape:
    """A mark says what is being chosen, and with what odds. Two worlds that make a choice with the
    same mark get the same outcome."""

    def __init__(self, b: Builder, worlds: int) -> None:
        self.b, self.worlds = b, worlds
        self.numbers, self.options, self.marks, self.kinds = (
            b.slot(name, "scratch", TAPE) for name in ("numbers", "options", "marks", "kinds")
        )
        self.used, self.length = (
            b.slot(name, "scratch", bounds=(0, TAPE)) for name in ("used", "length")
        )
        self.overflowed, self.seed, self.move, self._outcome, self._bits = (
            b.slot(name, "scratch") for name in ("overflowed", "seed", "move", "outcome", "bits")
        )
        """With a `seed` other than 0, choices are made at random and not read from the tape."""
        formals = b.formal(), b.formal(), b.formal(1), b.formal(0, 1)
        self._choose = Function("choose", formals)
        with b.define(self._choose):
            self._lower(*formals)

    def choose(self, b: Builder, kind: int, mark: Operand, options: Operand, world: int) -> Value:
        """A number below `options`, in code that any builder is making."""
        b.call(self._choose, int(kind), mark, options, world)
        return b.assume(b.load(self._outcome), 0, max(1, b.value(options).high) - 1)

    def mark(self, key: str, odds: Iterable[Value], env: Env) -> Value:
        b = env.b
        found = b.local(randomness.hashed(env.prefix + key))
        for index in env.keys:
            b.store(found, randomness.output(b.load(found), index))
        for each in odds if self.worlds > 1 else ():
            b.store(self._bits, each)
            b.store(found, randomness.output(b.load(found), b.load(self._bits)))
        return b.load(found)

    def _lower(self, kind: Value, mark: Value, options: Value, world: Value) -> None:
        b = self.b
        with b.when(b.load(self.used).equals(TAPE), rare=True):
            b.store(self.overflowed, 1)
        at = b.op("min", b.load(self.used), TAPE - 1)
        b.store(self.used, at + 1)
        b.store(self.kinds, kind, at)
        b.store(self.options, options, at)
        mark = mark + options * 2
        number = b.local(b.select(at < b.load(self.length), b.load(self.numbers, at), 0))
        with b.when((seed := b.load(self.seed)).differs(0)):
            stream = randomness.output(seed, mark)
            held = b.load(b.table(tuple(2**n for n in range(_HOLDS)), False), stream & (_HOLDS - 1))
            bits = randomness.output(stream, b.load(self.move) // held)
            b.store(number, b.op("scale", bits, options))
        if self.worlds > 1:
            b.store(self.marks, mark ^ world, at)
            for other in b.count(b.select(seed.equals(0), at, 0)):
                with b.when(b.load(self.marks, other).equals(mark ^ world ^ 1)):
                    b.store(number, b.load(self.numbers, other))
                    b.store(self.options, 1, at)
                    for spent in (other, at):
                        b.store(self.marks, 0, spent)
                    b.leave()
        b.store(self.numbers, b.load(number), at)
        b.store(self._outcome, b.load(number))

    def turn(self) -> None:
        """Go on to the next combination. After the last one, `length` is 0."""
        b = self.b
        b.store(self.length, b.load(self.used))
        with b.loop():
            b.leave(b.load(self.length).equals(0))
            at = b.op("max", b.load(self.length) - 1, 0)
            b.store(self.numbers, number := b.load(self.numbers, at) + 1, at)
            b.leave(number < b.load(self.options, at))
            b.store(self.length, at)

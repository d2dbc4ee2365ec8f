"""Builds IR. It works out constants and ranges as it goes, and turns short branches into selects,
since a branch on a random choice is mispredicted half of the time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import ir, ranges
from .ir import HIGHEST, HUGE, LOWEST, Code, Function, Number, Region, Slot, is_truth

_SHORT_BRANCH = 80
_SLOW = frozenset(["^", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "atan2"])
_IDENTITY = {"+": 0, "-": 0, "*": 1, "div": 1, "|": 0, "xor": 0}
_LARGEST_LOCAL = 32
_SHORT_COPY = 16


class Value(ir.Value):
    """A value with operators that add to the code being built. Integers wrap: see `arithmetic.py`
    in `lowering` for the checked forms."""

    __slots__ = ("builder",)

    def __init__(
        self, builder: "Builder", real: bool, low: Number, high: Number, lanes: int = 1
    ) -> None:
        super().__init__(real, low, high, lanes)
        self.builder = builder

    def __add__(self, other: "Operand") -> "Value":
        return self.builder.op("+", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return self.builder.op("-", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return self.builder.op("*", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return self.builder.op("/", self, other)

    def __floordiv__(self, other: "Operand") -> "Value":
        return self.builder.op("div", self, other)

    def __mod__(self, other: "Operand") -> "Value":
        return self.builder.op("mod", self, other)

    def __and__(self, other: "Operand") -> "Value":
        return self.builder.op("&", self, other)

    def __or__(self, other: "Operand") -> "Value":
        return self.builder.op("|", self, other)

    def __xor__(self, other: "Operand") -> "Value":
        return self.builder.op("xor", self, other)

    def __rshift__(self, other: int) -> "Value":
        return self.builder.op(">>", self, other)

    def __lt__(self, other: "Operand") -> "Value":
        return self.builder.compare("<", self, other)

    def __le__(self, other: "Operand") -> "Value":
        return self.builder.compare("<=", self, other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.builder.compare(">", self, other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.builder.compare(">=", self, other)

    def equals(self, other: "Operand") -> "Value":
        return self.builder.compare("==", self, other)

    def differs(self, other: "Operand") -> "Value":
        return self.builder.compare("!=", self, other)

    def __invert__(self) -> "Value":
        return self.equals(0)

    def __bool__(self) -> bool:
        raise TypeError("a value is known only at run time")


Operand = Value | Number


class Builder:
    def __init__(self, lockstep: bool = False) -> None:
        # With eight replicates, one or another takes nearly every branch anyway.
        self.short_branch = _SHORT_BRANCH * (4 if lockstep else 1)
        self.slots: list[Slot] = []
        self.functions: list[Function] = []
        self.code: Code = []
        self._later: list[tuple[Code, Callable[[], object]]] = []

    # Values

    def value(self, operand: Operand, real: bool = False) -> Value:
        if isinstance(operand, Value):
            return operand
        if real or isinstance(operand, float):
            return Value(self, True, float(operand), float(operand))
        wrapped = (operand - LOWEST) % 2**64 + LOWEST
        return Value(self, False, wrapped, wrapped)

    def _emit(self, name: str, real: bool, low: Number, high: Number, *operands: Value) -> Value:
        out = Value(self, real, low, high, 1 if name == "lane" else max(v.lanes for v in operands))
        if not out.known:
            self.code.append(ir.Op(out, name, operands))
        return out

    def op(self, name: str, first: Operand, *rest: Operand) -> Value:
        a = self.value(first)
        operands = [a, *(self.value(each, a.real) for each in rest)]
        b = operands[-1]
        if name in ("+", "*", "&", "|", "xor") and a.known:
            a, b = operands = [b, a]
        if not a.real and len(operands) == 2 and b.known:
            if _IDENTITY.get(name) == b.low or (name == "&" and b.low == 1 and is_truth(a)):
                return a
            if name == "|" and b.low == 1 and is_truth(a):
                return b
        if name == "mod" and not a.real and a.low >= 0 and a.high < b.low:
            return a
        low, high = ranges.result(name, operands)
        real = name == "real" or (a.real and name != "whole")
        if not real and (low < LOWEST or high > HIGHEST):
            low, high, name = (
                LOWEST,
                HIGHEST,
                {"+": "wrap+", "-": "wrap-", "*": "wrap*"}.get(name, name),
            )
        elif real and (math.isinf(low) or math.isinf(high)) and low == high:
            low, high = -math.inf, math.inf
        return self._emit(name, real, low, high, *operands)

    def compare(self, name: str, left: Operand, right: Operand) -> Value:
        a = self.value(left)
        b = self.value(right, a.real)
        if name in (">", ">="):
            name, a, b = name.replace(">", "<"), b, a
        if (settled := ranges.comparison(name, a, b)) is not None:
            return self.value(int(settled))
        if is_truth(a) and b.known and (name, b.low) in (("==", 1), ("!=", 0)):
            return a
        return self._emit(name, False, 0, 1, a, b)

    def test(self, name: str, *operands: Value) -> Value:
        """`overflows+`, `overflows-`, `overflows*`, `infinite` or `missing`."""
        return self._emit(name, False, 0, 1, *operands)

    def select(self, condition: Value, then: Operand, otherwise: Operand) -> Value:
        a = self.value(then)
        b = self.value(otherwise, a.real)
        if condition.known:
            return a if condition.low else b
        if is_truth(a) and is_truth(b) and is_truth(condition):
            if b.known and not b.low:
                return condition & a
            if a.known and a.low:
                return condition | b
        ends = [a.low, a.high, b.low, b.high]
        low, high = (-math.inf, math.inf) if any(map(math.isnan, ends)) else (min(ends), max(ends))
        return self._emit("select", a.real, low, high, condition, a, b)

    def assume(self, value: Value, low: Number, high: Number) -> Value:
        """The same value, which lies in this range whether or not its branch is taken."""
        if value.known or (low <= value.low and value.high <= high):
            return value
        return self._emit("same", value.real, max(low, value.low), min(high, value.high), value)

    def spread(self, value: Value) -> Value:
        """A vector with the value in every lane."""
        out = Value(self, value.real, -math.inf, math.inf, ir.LANES)
        self.code.append(ir.Op(out, "spread", (value,)))
        return out

    def lane_number(self) -> Value:
        """In lock step: which of the replicates this is."""
        return self._emit("lane number", False, 0, ir.LANES - 1, self.value(0))

    def lane(self, vector: Value, at: Operand) -> Value:
        return self._emit("lane", vector.real, vector.low, vector.high, vector, self.value(at))

    def check(
        self,
        bad: Value,
        fault: int,
        shown: tuple[Value, ...],
        value: Value,
        low: Number,
        high: Number,
    ) -> Value:
        """Stop if `bad`; past this point the value lies in the range."""
        fallback = self.value(
            low if low > 0 else high if high < 0 else high and min(1, high), value.real
        )
        out = Value(self, value.real, low, high)
        self.code.append(ir.Check(out, bad, value, fallback, fault, shown))
        return out

    # Slots

    def slot(
        self,
        name: str,
        region: Region,
        size: int = 1,
        real: bool = False,
        bounds: tuple[Number, Number] = (-math.inf, math.inf),
        initial: Number | tuple[Number, ...] | None = None,
    ) -> Slot:
        low, high = (
            max(bounds[0], -HUGE if real else LOWEST),
            min(bounds[1], HUGE if real else HIGHEST),
        )
        if real and bounds == (-math.inf, math.inf):
            low, high = bounds
        region = "scratch" if region == "local" and size > _LARGEST_LOCAL else region
        start = min(max(0, low), high) if initial is None else initial
        self.slots.append(Slot(name, region, size, real, low, high, start))
        return self.slots[-1]

    def table(self, cells: tuple[Number, ...], real: bool) -> Slot:
        for slot in self.slots:
            if slot.constant and slot.real == real and slot.initial == cells:
                return slot
        slot = self.slot("table", "scratch", len(cells), real, (min(cells), max(cells)), cells)
        slot.constant = True
        return slot

    def local(self, start: Operand, bounds: tuple[Number, Number] = (-math.inf, math.inf)) -> Slot:
        value = self.value(start)
        slot = self.slot("local", "local", 1, value.real, bounds)
        self.store(slot, value)
        return slot

    def load(self, slot: Slot, at: Operand = 0, real: bool | None = None, lanes: int = 1) -> Value:
        """`real` is for heap slots, which hold both kinds."""
        index = self.value(at)
        if slot.constant and index.known and lanes == 1:
            assert isinstance(slot.initial, tuple)
            return self.value(slot.initial[int(index.low)], slot.real)
        if real or lanes > 1:
            out = Value(self, True, -math.inf, math.inf, lanes)
        else:
            low, high = (float(slot.low), float(slot.high)) if slot.real else (slot.low, slot.high)
            out = Value(self, slot.real, low, high)
        if not out.known:
            self.code.append(ir.Load(out, slot, index))
        return out

    def poll(self, slot: Slot) -> Value:
        """Load a cell that another thread may write."""
        self.code.append(ir.Load(out := self.formal(), slot, self.value(0), volatile=True))
        return out

    def store(self, slot: Slot, value: Operand, at: Operand = 0) -> None:
        stored = self.value(value, slot.real)
        if slot.temporary:
            slot.low, slot.high = min(slot.low, stored.low), max(slot.high, stored.high)
        self.code.append(ir.Store(slot, self.value(at), stored))

    def add(self, slot: Slot, amount: Operand = 1, at: Operand = 0) -> None:
        self.store(
            slot, self.load(slot, at, isinstance(amount, Value) and amount.real) + amount, at
        )

    def temporary(self, size: int, real: bool) -> Slot:
        """An array that is written whole and then read. Its range is that of what was written."""
        slot = self.slot("temporary", "local", size, real)
        slot.temporary, slot.low, slot.high = True, math.inf, -math.inf
        return slot

    def copy(self, target: Slot, to: Operand, source: Slot, start: Operand, count: int) -> None:
        to, start = self.value(to), self.value(start)
        if count <= _SHORT_COPY:
            for at, value in enumerate([self.load(source, start + at) for at in range(count)]):
                self.store(target, value, to + at)
            return
        if target.temporary:
            target.low, target.high = min(target.low, source.low), max(target.high, source.high)
        self.code.append(ir.Copy(target, to, source, start, count))

    def fill(
        self, slot: Slot, value: Operand, start: Operand = 0, count: int | None = None
    ) -> None:
        for at in self.count(slot.size if count is None else count, unroll=4):
            self.store(slot, value, at + start)

    # Control

    @contextmanager
    def capture(self, code: Code | None = None) -> Iterator[Code]:
        outer, self.code = self.code, [] if code is None else code
        try:
            yield self.code
        finally:
            self.code = outer

    def branch(
        self,
        condition: Value,
        then: Callable[[], object],
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        """A branch that may be hard to predict."""
        if condition.known:
            (then if condition.low else otherwise)()
            return
        with self.capture() as yes:
            then()
        with self.capture() as no:
            otherwise()
        if not self._flatten(condition, yes, no):
            self.code.append(ir.If(condition, yes, no))

    def choose(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        if condition.known:
            return (then if condition.low else otherwise)()
        with self.capture() as yes:
            a = then()
        with self.capture() as no:
            b = otherwise()
        if self._flatten(condition, yes, no):
            return self.select(condition, a, b)
        result = self.slot("chosen", "local", 1, a.real, (min(a.low, b.low), max(a.high, b.high)))
        zero = self.value(0)
        self.code.append(
            ir.If(condition, [*yes, ir.Store(result, zero, a)], [*no, ir.Store(result, zero, b)])
        )
        return self.load(result)

    def _flatten(self, condition: Value, yes: Code, no: Code) -> bool:
        """Run both arms, with each store and check under its arm's condition, if they are short."""
        if len(yes) + len(no) > self.short_branch or not all(map(_harmless, yes + no)):
            return False
        for arm in (yes, no):
            guarded = any(isinstance(each, ir.Store | ir.Check) for each in arm)
            guard = ~condition if guarded and arm is no else condition
            for each in arm:
                if isinstance(each, ir.Store) and not each.slot.temporary:
                    old = Value(
                        self,
                        each.value.real,
                        *((-math.inf, math.inf) if each.value.real else (LOWEST, HIGHEST)),
                    )
                    new = Value(self, old.real, old.low, old.high)
                    self.code += [
                        ir.Load(old, each.slot, each.at),
                        ir.Op(new, "select", (guard, each.value, old)),
                    ]
                    each.value = new
                elif isinstance(each, ir.Check):
                    # An outer branch may do this again, and must not guard the fallback away.
                    if each.value is not each.fallback and not each.out.known:
                        safe = Value(self, each.out.real, each.out.low, each.out.high)
                        self.code.append(
                            ir.Op(safe, "select", (each.bad, each.fallback, each.value))
                        )
                        each.value = each.fallback = safe
                    bad = Value(self, False, 0, 1)
                    self.code.append(ir.Op(bad, "&", (guard, each.bad)))
                    each.bad = bad
                self.code.append(each)
        return True

    @contextmanager
    def when(self, condition: Value, rare: bool = False) -> Iterator[None]:
        """A real branch, for what is predictable or must not run otherwise."""
        with self.capture() as code:
            yield
        if not condition.known:
            self.code.append(ir.If(condition, code, [], rare))
        elif condition.low:
            self.code += code

    @contextmanager
    def loop(self) -> Iterator[None]:
        with self.capture() as code:
            yield
        self.code.append(ir.Loop(code))

    def leave(self, condition: Value | None = None, kind: str = "break") -> None:
        with self.when(self.value(1) if condition is None else condition):
            self.code.append(ir.Jump("break" if kind == "break" else "return"))

    def pause(self) -> None:
        """Return, and go on from here at the next call. No value may be used across this."""
        self.code.append(ir.Jump("pause"))

    def count(self, times: Operand, unroll: int = 1, start: Operand = 0) -> Iterator[Value]:
        """`for at in b.count(n)` repeats its body for each number from `start` to below n."""
        end, first = self.value(times), self.value(start)
        if end.known and first.known and end.low - first.low <= unroll:
            yield from map(self.value, range(int(first.low), int(end.low)))
            return
        counter = self.local(first, (first.low, max(first.high, end.high)))
        counter.counter = True
        with self.loop():
            self.leave((at := self.load(counter)) >= end)
            at = self.assume(at, first.low, max(first.low, end.high - 1))
            yield at
            self.store(counter, at + 1)

    @contextmanager
    def define(self, function: Function) -> Iterator[None]:
        self.functions.append(function)
        with self.capture(function.body):
            yield

    def formal(self, low: int = LOWEST, high: int = HIGHEST) -> Value:
        return Value(self, False, low, high)

    def call(self, function: Function, *arguments: Operand) -> None:
        self.code.append(ir.Call(function, tuple(map(self.value, arguments))))

    def extern(self, address: Slot, *arguments: Operand) -> Value:
        out, padded = self.formal(), [*arguments, 0, 0, 0, 0, 0][:5]
        self.code.append(ir.Extern(out, self.load(address), tuple(map(self.value, padded))))
        return out

    def later(self, fill: Callable[[], object]) -> None:
        """Leave room for code that depends on what the rest turns out to need."""
        self.code.append(place := ir.Later([]))
        self._later.append((place.body, fill))

    def finish(self) -> None:
        for code, fill in self._later:
            with self.capture(code):
                fill()


def _harmless(instruction: ir.Instruction) -> bool:
    if isinstance(instruction, ir.Load | ir.Store):
        return instruction.slot.region != "heap"
    if isinstance(instruction, ir.Op):
        divisor = instruction.operands[-1]
        divides = instruction.name in ("div", "mod") and (divisor.real or divisor.low <= 0)
        return instruction.name not in _SLOW and not divides
    return isinstance(instruction, ir.Check)

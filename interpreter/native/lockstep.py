"""Rewrites IR so that it runs eight replicates at once, one in each lane of a vector.

What is the same for all of them stays scalar. A slot that can differ holds eight cells for each of
its own, and where their paths part, a mask says which are on. Each lane does just the arithmetic
that it would do alone, so results are identical. A fault says only that some lane had one.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import ir
from .divergence import Divergence
from .ir import HIGHEST, LANES, LOWEST, Code, Function, Slot, Value

_SHORT_ARRAY = 8
_LOW_HALF = 2**32 - 1
_ANY = Value(False, LOWEST, HIGHEST)


class Unsuited(Exception):
    """This program cannot run in lock step."""


def widen(functions: Sequence[Function]) -> None:
    """Rewrite in place."""
    found = Divergence(functions)
    for slot in found.varying:
        if isinstance(slot, Slot):
            slot.lanes = LANES
    formals = {function: function.formals for function in functions}
    for function in functions:
        function.body = _Widener(function, found, formals).rewritten(function.body)


def _constant(number: ir.Number, lanes: int = 1) -> Value:
    return Value(isinstance(number, float), number, number, lanes)


def _like(value: Value, lanes: int) -> Value:
    return Value(value.real, value.low, value.high, lanes)


def _jumps(code: Code) -> Iterator[ir.Jump]:
    """The jumps that leave this code."""
    for each in code:
        match each:
            case ir.Jump():
                yield each
            case ir.If(_, then, otherwise):
                yield from _jumps(then + otherwise)
            case ir.Loop(body):
                yield from (jump for jump in _jumps(body) if jump.kind == "return")


class _Widener:
    def __init__(
        self, function: Function, found: Divergence, formals: dict[Function, tuple[Value, ...]]
    ) -> None:
        self.found, self.formals = found, formals
        self.wide = {each: _like(each, LANES) for each in function.formals if each in found.varying}
        self.on, self.returned = (
            Slot(name, "local", 1, False, 0, 1, lanes=LANES) for name in ("on", "returned")
        )
        self.parted = function in found.partial and not function.exported
        entry = Value(False, 0, 1, LANES) if self.parted else _constant(1, LANES)
        function.formals = (
            *(self.wide.get(f, f) for f in function.formals),
            *[entry] * self.parted,
        )
        self.parted = function in found.partial
        self.code: Code = []
        self.put(self.on, entry)

    def rewritten(self, body: Code) -> Code:
        self.block(body)
        return self.code

    # Small helpers that add to the code

    def op(self, name: str, *operands: Value, like: Value | None = None, lanes: int = 0) -> Value:
        lanes = lanes or max(each.lanes for each in operands)
        self.code.append(ir.Op(out := _like(_ANY if like is None else like, lanes), name, operands))
        return out

    def test(self, name: str, *operands: Value, lanes: int = 0) -> Value:
        return self.op(name, *operands, like=Value(False, 0, 1), lanes=lanes)

    def get(self, slot: Slot) -> Value:
        self.code.append(ir.Load(out := Value(False, 0, 1, LANES), slot, _constant(0)))
        return out

    def put(self, slot: Slot, value: Value) -> None:
        self.code.append(ir.Store(slot, _constant(0), value))

    def mask(self) -> Value:
        return self.get(self.on) if self.parted else _constant(1, LANES)

    def without(self, mask: Value, others: Value) -> Value:
        return self.test("&", mask, self.test("==", others, _constant(0, LANES)))

    def shuffle(self, value: Value, order: Sequence[int]) -> Value:
        return self.op("shuffle", value, *map(_constant, order), like=value, lanes=len(order))

    def vector(self, value: Value) -> Value:
        """The value in each replicate's lane. A value with lanes of its own has eight for each."""
        if value in self.wide:
            return self.wide[value]
        if value.known or math.isnan(value.low):
            return _like(value, value.lanes * LANES)
        if value.lanes > 1:
            return self.shuffle(value, [at // LANES for at in range(value.lanes * LANES)])
        return self.op("spread", value, like=value, lanes=LANES)

    def truth(self, value: Value) -> Value:
        wide = self.vector(value)
        return wide if ir.is_truth(wide) else self.test("!=", wide, _constant(0, LANES))

    @contextmanager
    def nested(self, parted: bool = False) -> Iterator[Code]:
        outer = self.code, self.parted
        self.code, self.parted = [], self.parted or parted
        yield self.code
        self.code, self.parted = outer

    # Control

    def block(self, code: Code) -> None:
        for at, each in enumerate(code):
            self.instruction(each)
            if any(id(jump) in self.found.split for jump in _jumps([each])) and code[at + 1 :]:
                with self.nested(parted=True) as rest:
                    self.block(code[at + 1 :])
                self.code.append(ir.If(self.test("any", self.get(self.on), lanes=1), rest, []))
                return

    def instruction(self, each: ir.Instruction) -> None:
        varying = self.found.varying
        match each:
            case ir.Op(out, name, operands) if out in varying:
                self.wide[out] = self.operation(out, name, operands)
            case ir.Load(out, slot, at) if out in varying:
                self.wide[out] = self.load(out, slot, at)
            case ir.Store(slot, at, value) if slot in varying:
                self.store(slot, at, self.vector(value))
            case ir.Copy(target) if target in varying:
                self.copy(each)
            case ir.Check(out, bad, value, fallback, fault):
                if bad in varying:
                    bad = self.test("any", self.test("&", self.mask(), self.truth(bad)), lanes=1)
                if out in varying:
                    self.wide[out] = out = _like(out, LANES)
                self.code.append(
                    ir.Check(out, bad, self.wide.get(value, value), fallback, fault, ())
                )
            case ir.If(condition) if condition in varying:
                self.fork(each)
            case ir.If(condition, then, otherwise, rare):
                with self.nested() as yes:
                    self.block(then)
                with self.nested() as no:
                    self.block(otherwise)
                self.code.append(ir.If(condition, yes, no, rare))
            case ir.Loop():
                self.loop(each)
            case ir.Jump(kind) if id(each) in self.found.split:
                if kind == "return":
                    self.put(
                        self.returned, self.test("|", self.get(self.returned), self.get(self.on))
                    )
                self.put(self.on, _constant(0, LANES))
            case ir.Call(function, arguments):
                pairs = zip(self.formals[function], arguments, strict=True)
                given = [
                    self.vector(value) if formal in varying else value for formal, value in pairs
                ]
                self.code.append(
                    ir.Call(function, (*given, *[self.mask()] * (function in self.found.partial)))
                )
            case ir.Extern(out, address, arguments):
                self.code.append(ir.Extern(out, address, tuple(map(self.largest, arguments))))
            case ir.Later(body):
                self.block(body)
            case _:
                self.code.append(each)

    def largest(self, value: Value) -> Value:
        """Lock step calls Python only for room, and the most is enough for all."""
        if value not in self.wide:
            return value
        return self.op(
            "largest",
            self.op("select", self.mask(), self.wide[value], _constant(0, LANES)),
            lanes=1,
        )

    def fork(self, branch: ir.If) -> None:
        before, holds = self.mask(), self.truth(branch.condition)
        arms = [
            (branch.then, self.test("&", before, holds)),
            (branch.otherwise, self.without(before, holds)),
        ]
        after = []
        for arm, mask in arms:
            self.put(self.on, mask)
            if arm:
                with self.nested(parted=True) as code:
                    self.block(arm)
                self.code.append(
                    ir.If(
                        self.test("any", mask, lanes=1),
                        code,
                        [],
                        branch.rare and arm is branch.then,
                    )
                )
            after.append(self.get(self.on))
        self.put(self.on, self.test("|", *after) if any(_jumps([branch])) else before)

    def loop(self, loop: ir.Loop) -> None:
        splits = id(loop) in self.found.split or any(
            id(j) in self.found.split for j in _jumps([loop])
        )
        before = self.mask()
        with self.nested(parted=splits) as body:
            self.block(loop.body)
            if splits:
                self.code.append(
                    ir.If(self.test("any", self.get(self.on), lanes=1), [], [ir.Jump("break")])
                )
        self.code.append(ir.Loop(body))
        if splits:
            self.put(self.on, self.without(before, self.get(self.returned)))

    # Values

    def operation(self, out: Value, name: str, operands: tuple[Value, ...]) -> Value:
        a, b = operands[0], operands[-1]
        if name == "lane number":
            return self.op(name, a, like=out, lanes=LANES)
        if name == "spread":
            return self.shuffle(self.vector(a), [at % LANES for at in range(LANES * LANES)])
        if name == "lane":
            rows = [range(at * LANES, (at + 1) * LANES) for at in range(a.lanes)]
            rows = [rows[int(b.low)]] if b.known else rows
            return self.among([self.shuffle(self.vector(a), row) for row in rows], b, 0, out)
        wide = [self.vector(each) for each in operands]
        if name == "scale" and 0 <= b.low <= b.high <= _LOW_HALF:
            return self.scale(wide[0], wide[1], out)
        if name in ("div", "mod") and not a.real:
            if b.known and a.low >= 0 < b.low and a.high * b.low < 2**32:
                return self.small_division(name, wide[0], int(b.low), out)
            if not b.known:
                wide[1] = self.op("select", self.mask(), wide[1], _constant(1, LANES), like=b)
        return self.op(name, *wide, like=out)

    def low_half(self, value: Value) -> Value:
        """Tells LLVM that a 32-bit multiplication will do."""
        return self.op("&", value, _constant(_LOW_HALF, LANES))

    def scale(self, bits: Value, count: Value, out: Value) -> Value:
        """The top half of a 128-bit product, which vectors lack, for a count of 32 bits."""
        shift, count = _constant(32, LANES), self.low_half(count)
        low = self.op(">>", self.op("*", self.low_half(bits), count), shift)
        return self.op(
            ">>",
            self.op("+", self.op("*", self.op(">>", bits, shift), count), low),
            shift,
            like=out,
        )

    def small_division(self, name: str, value: Value, divisor: int, out: Value) -> Value:
        """By a rounded-up reciprocal, which is exact while value times divisor is below 2^32."""
        product = self.op("*", self.low_half(value), _constant(-(-(2**32) // divisor), LANES))
        quotient = self.op(">>", product, _constant(32, LANES), like=out if name == "div" else None)
        if name == "div":
            return quotient
        return self.op("-", value, self.op("*", quotient, _constant(divisor, LANES)), like=out)

    def among(self, options: Sequence[Value], at: Value, first: int, out: Value) -> Value:
        found = options[0]
        for place, option in enumerate(options[1:], first + 1):
            here = self.test("==", self.vector(at), _constant(place, LANES))
            found = self.op("select", here, option, found, like=out)
        return found

    # Memory

    def place(self, slot: Slot, at: Value) -> Value:
        """Where a cell lies, or each lane's cell if the index varies."""
        if at.known:
            return _constant(int(at.low) * slot.lanes)
        if at not in self.wide:
            return self.op("*", at, _constant(slot.lanes))
        if slot.lanes == 1:
            return self.wide[at]
        lane = self.op("lane number", _constant(0), lanes=LANES)
        return self.op("+", self.op("*", self.wide[at], _constant(LANES, LANES)), lane)

    def reach(self, slot: Slot, at: Value) -> range | None:
        """The cells that a varying index can mean, if they are few."""
        if at not in self.wide or slot.region == "heap":
            return None
        cells = range(int(max(at.low, 0)), int(min(at.high, slot.size - 1)) + 1)
        return cells if len(cells) <= _SHORT_ARRAY else None

    def load(self, out: Value, slot: Slot, at: Value) -> Value:
        if at in self.wide and out.lanes > 1:
            raise Unsuited
        if at in self.wide and (packed := self.from_bits(out, slot, self.wide[at])):
            return packed
        if cells := self.reach(slot, at):
            options = [self.load(out, slot, _constant(cell)) for cell in cells]
            return self.among(options, at, cells.start, out)
        if at not in self.wide and slot.lanes == 1:
            self.code.append(ir.Load(one := _like(out, out.lanes), slot, at))
            return self.vector(one)
        place, wide = self.place(slot, at), _like(out, out.lanes * LANES)
        self.code.append(ir.Load(wide, slot, place, mask=self.mask() if at in self.wide else None))
        return wide

    def from_bits(self, out: Value, slot: Slot, at: Value) -> Value | None:
        """Look up a table that fits in one word, or in a few, by shifting."""
        if not slot.constant or slot.real or not isinstance(slot.initial, tuple):
            return None
        low = int(slot.low)
        width = 1 << (max(1, int(slot.high - low).bit_length()) - 1).bit_length()
        if width > 32 or slot.size * width > 4 * 64:
            return None
        whole = sum(int(cell - low) << (width * place) for place, cell in enumerate(slot.initial))
        shift = self.op("*", at, _constant(width, LANES))
        words = [
            ((whole >> start) + 2**63) % 2**64 - 2**63 for start in range(0, slot.size * width, 64)
        ]
        word = _constant(words[0], LANES)
        for number, other in enumerate(words[1:], 1):
            later = self.test("<=", _constant(64 * number, LANES), shift)
            word = self.op("select", later, _constant(other, LANES), word)
        bits = self.op(">>", word, self.op("&", shift, _constant(63, LANES)))
        return self.op(
            "+", self.op("&", bits, _constant(2**width - 1, LANES)), _constant(low, LANES), like=out
        )

    def store(self, slot: Slot, at: Value, value: Value, only: Value | None = None) -> None:
        masked = self.parted and not (slot.temporary or slot.counter)
        if cells := self.reach(slot, at):
            for cell in cells:
                self.store(
                    slot,
                    _constant(cell),
                    value,
                    self.test("==", self.wide[at], _constant(cell, LANES)),
                )
        elif at in self.wide:
            self.code.append(ir.Store(slot, self.place(slot, at), value, self.mask()))
        else:
            place = self.place(slot, at)
            if masked or only:
                mask = self.test("&", self.mask(), only) if only else self.mask()
                if value.lanes > LANES:
                    mask = self.shuffle(mask, [lane % LANES for lane in range(value.lanes)])
                anything = Value(value.real, -math.inf, math.inf)
                self.code.append(ir.Load(old := _like(anything, value.lanes), slot, place))
                value = self.op("select", mask, value, old, like=anything)
            self.code.append(ir.Store(slot, place, value))

    def copy(self, copy: ir.Copy) -> None:
        target, source = copy.target, copy.source
        alike = source.lanes > 1 and copy.to not in self.wide and copy.start not in self.wide
        if alike and (not self.parted or target.temporary):
            places = self.place(target, copy.to), self.place(source, copy.start)
            self.code.append(ir.Copy(target, places[0], source, places[1], copy.count * LANES))
            return
        counter = Slot("counter", "local")
        self.code.append(ir.Store(counter, _constant(0), _constant(0)))
        with self.nested() as body:
            self.code.append(ir.Load(at := Value(False, 0, copy.count), counter, _constant(0)))
            self.code.append(
                ir.If(self.test("==", at, _constant(copy.count)), [ir.Jump("break")], [])
            )
            cell = self.load(
                Value(source.real, -math.inf, math.inf), source, self.moved(copy.start, at)
            )
            self.store(target, self.moved(copy.to, at), cell)
            self.code.append(ir.Store(counter, _constant(0), self.op("+", at, _constant(1))))
        self.code.append(ir.Loop(body))

    def moved(self, start: Value, by: Value) -> Value:
        if start not in self.wide:
            return self.op("+", start, by)
        self.wide[out := Value(False, LOWEST, HIGHEST)] = self.op(
            "+", self.wide[start], self.vector(by)
        )
        return out

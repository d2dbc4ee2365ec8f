"""Writes the IR's operations as LLVM assembly, on scalars and on vectors alike."""

import struct

from .ir import Value, is_truth

_WHOLE = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "xor": "xor", ">>": "lshr"}
_REAL = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_TESTS = {
    "<": ("icmp slt", "fcmp olt"),
    "<=": ("icmp sle", "fcmp ole"),
    "==": ("icmp eq", "fcmp oeq"),
    "!=": ("icmp ne", "fcmp une"),
}
_INTRINSICS = {"abs": "fabs", "floor": "floor", "ceil": "ceil", "round": "round", "sqrt": "sqrt"}


def type_of(value: Value, scalar: str = "") -> str:
    """Its LLVM type, or that of so many lanes of another scalar."""
    scalar = scalar or ("double" if value.real else "i64")
    return scalar if value.lanes == 1 else f"<{value.lanes} x {scalar}>"


def suffix(value: Value) -> str:
    """How the names of intrinsics spell its type."""
    return f"v{value.lanes}" * (value.lanes > 1) + ("f64" if value.real else "i64")


class Operations:
    """Collects the lines of one function. True and false have a one-bit form beside their own."""

    def __init__(self, declarations: set[str]) -> None:
        self.declarations = declarations
        self.lines: list[str] = []
        self.names: dict[Value, str] = {}
        self.bits: dict[Value, str] = {}
        self.counter = 0

    def fresh(self, prefix: str = "%v") -> str:
        self.counter += 1
        return f"{prefix}{self.counter}"

    def let(self, text: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def constant(self, like: Value, scalar: str, text: object) -> str:
        return str(text) if like.lanes == 1 else f"splat ({scalar} {text})"

    def name(self, value: Value) -> str:
        if value in self.names:
            return self.names[value]
        assert value.known or value.low != value.low
        if value.real:
            return self.constant(value, "double", f"0x{struct.pack('>d', value.low).hex()}")
        return self.constant(value, "i64", value.low)

    def typed(self, value: Value) -> str:
        return f"{type_of(value)} {self.name(value)}"

    def bit(self, value: Value) -> str:
        """The one-bit form, with its type."""
        if value.known:
            name = self.constant(value, "i1", "true" if value.low else "false")
        else:
            name = self.bits.get(value) or self.let(f"icmp ne {self.typed(value)}, zeroinitializer")
        return f"{type_of(value, 'i1')} {name}"

    def define_bit(self, out: Value, name: str) -> None:
        self.bits[out] = name
        self.names[out] = self.let(f"zext {type_of(out, 'i1')} {name} to {type_of(out)}")

    def call(self, result: str, name: str, *arguments: str, pure: bool = False) -> str:
        kinds = [
            each[: each.index(">") + 1] if each[0] == "<" else each.split()[0] for each in arguments
        ]
        promises = " nounwind willreturn memory(none)" * pure
        self.declarations.add(f"declare {result} @{name}({', '.join(kinds)}){promises}")
        text = f"call {result} @{name}({', '.join(arguments)})"
        if result == "void":
            self.lines.append(text)
            return ""
        return self.let(text)

    def intrinsic(self, name: str, *operands: Value, extra: tuple[str, ...] = ()) -> str:
        first = operands[0]
        return self.call(
            type_of(first), f"llvm.{name}.{suffix(first)}", *map(self.typed, operands), *extra
        )

    def operate(self, out: Value, name: str, operands: tuple[Value, ...]) -> None:
        if bit := self._truth(out, name, operands):
            self.define_bit(out, bit)
        else:
            self.names[out] = self._moved(out, name, operands) or self._computed(
                out, name, operands
            )

    def _truth(self, out: Value, name: str, operands: tuple[Value, ...]) -> str | None:
        a, b = operands[0], operands[-1]
        if name == "==" and a in self.bits and b.known and not b.low:
            return self.let(f"xor {self.bit(a)}, {self.constant(a, 'i1', 'true')}")
        if name in _TESTS:
            return self.let(f"{_TESTS[name][a.real]} {self.typed(a)}, {self.name(b)}")
        if name in ("&", "|") and is_truth(a) and is_truth(b):
            return self.let(
                f"{_WHOLE[name]} {self.bit(a)}, {self.bit(b).removeprefix(type_of(b, 'i1'))}"
            )
        if name == "select" and is_truth(out):
            return self.let(f"select {', '.join(map(self.bit, operands))}, !unpredictable !0")
        if name == "any":
            return self.call("i1", f"llvm.vector.reduce.or.v{a.lanes}i1", self.bit(a))
        if name == "missing":
            return self.let(f"fcmp uno {self.typed(a)}, zeroinitializer")
        if name == "infinite":
            infinity = self.constant(a, "double", "0x7FF0000000000000")
            return self.let(f"fcmp ueq {type_of(a)} {self.intrinsic('fabs', a)}, {infinity}")
        if name.startswith("overflows"):
            pair, symbol = (
                f"{{{type_of(a)}, {type_of(a, 'i1')}}}",
                f"s{_WHOLE[name[-1]]}.with.overflow",
            )
            both = self.call(pair, f"llvm.{symbol}.{suffix(a)}", self.typed(a), self.typed(b))
            return self.let(f"extractvalue {pair} {both}, 1")
        return None

    def _moved(self, out: Value, name: str, operands: tuple[Value, ...]) -> str | None:
        """Operations that only pick values or rearrange lanes."""
        a = operands[0]
        match name:
            case "same":
                return self.name(a)
            case "select":
                arms = ", ".join(map(self.typed, operands[1:]))
                return self.let(f"select {self.bit(a)}, {arms}, !unpredictable !0")
            case "lane number":
                return f"<{', '.join(f'i64 {at}' for at in range(out.lanes))}>"
            case "lane":
                return self.let(f"extractelement {self.typed(a)}, {self.typed(operands[1])}")
            case "spread":
                one = self.let(f"insertelement {type_of(out)} poison, {self.typed(a)}, i64 0")
                every = f"{type_of(out, 'i32')} zeroinitializer"
                return self.let(
                    f"shufflevector {type_of(out)} {one}, {type_of(out)} poison, {every}"
                )
            case "shuffle":
                order = (
                    f"{type_of(out, 'i32')} <{', '.join(f'i32 {at.low}' for at in operands[1:])}>"
                )
                return self.let(f"shufflevector {self.typed(a)}, {type_of(a)} poison, {order}")
            case "largest":
                return self.call("i64", f"llvm.vector.reduce.smax.{suffix(a)}", self.typed(a))
        return None

    def _computed(self, out: Value, name: str, operands: tuple[Value, ...]) -> str:
        a, b = operands[0], operands[-1]
        x, y, kind = self.name(a), self.name(b), type_of(a)
        match name, a.real:
            case "real", _:
                return self.let(f"sitofp {kind} {x} to {type_of(out)}")
            case "whole", _:
                return self.let(
                    f"freeze {type_of(out)} {self.let(f'fptosi {kind} {x} to {type_of(out)}')}"
                )
            case "negate", _:
                return self.let(
                    f"fneg {kind} {x}" if a.real else f"sub {kind} zeroinitializer, {x}"
                )
            case "abs", False:
                return self.intrinsic("abs", a, extra=("i1 false",))
            case "min" | "max", False:
                return self.intrinsic(f"s{name}", a, b)
            case "min" | "max", True:
                nearer = self.let(f"fcmp {'olt' if name == 'min' else 'ogt'} {kind} {y}, {x}")
                return self.let(f"select {type_of(a, 'i1')} {nearer}, {kind} {y}, {kind} {x}")
            case "div" | "mod", False if a.low >= 0 and b.low > 0:
                return self.let(f"{'udiv' if name == 'div' else 'urem'} {kind} {x}, {y}")
            case "div" | "mod", _:
                return self._floored(name, a, b)
            case "scale", _:
                wide = type_of(a, "i128")
                left, right = (self.let(f"zext {kind} {each} to {wide}") for each in (x, y))
                product = self.let(f"mul nuw {wide} {left}, {right}")
                top = self.let(f"lshr {wide} {product}, {self.constant(a, 'i128', 64)}")
                return self.let(f"trunc {wide} {top} to {kind}")
            case _, False:
                # Lanes that are switched off hold anything, so only a scalar is sure not to wrap.
                exact = " nsw" * (name in ("+", "-", "*") and out.lanes == 1)
                return self.let(f"{_WHOLE[name.removeprefix('wrap')]}{exact} {kind} {x}, {y}")
        if name in _REAL:
            return self.let(f"{_REAL[name]} {kind} {x}, {y}")
        if name in _INTRINSICS:
            return self.intrinsic(_INTRINSICS[name], a)
        return self._from_library(name.replace("^", "pow"), operands)

    def _from_library(self, name: str, operands: tuple[Value, ...]) -> str:
        """The C library's function, lane by lane."""
        if operands[0].lanes == 1:
            return self.call("double", name, *map(self.typed, operands), pure=True)
        whole = "poison"
        for at in range(operands[0].lanes):
            parts = [
                f"double {self.let(f'extractelement {self.typed(v)}, i64 {at}')}" for v in operands
            ]
            one = self.call("double", name, *parts, pure=True)
            whole = self.let(
                f"insertelement {type_of(operands[0])} {whole}, double {one}, i64 {at}"
            )
        return whole

    def _floored(self, name: str, a: Value, b: Value) -> str:
        """Division that rounds down, so that a remainder has the sign of the divisor."""
        x, y, kind, bit = self.name(a), self.name(b), type_of(a), type_of(a, "i1")
        less, differs = _TESTS["<"][a.real], _TESTS["!="][a.real]
        rest = self.let(f"{'frem' if a.real else 'srem'} {kind} {x}, {y}")
        signs = [self.let(f"{less} {kind} {each}, zeroinitializer") for each in (rest, y)]
        inexact = self.let(f"{differs} {kind} {rest}, zeroinitializer")
        adjust = self.let(f"and {bit} {self.let(f'xor {bit} {signs[0]}, {signs[1]}')}, {inexact}")
        if name == "div":
            quotient = self.let(f"sdiv {kind} {x}, {y}")
            return self.let(f"add {kind} {quotient}, {self.let(f'sext {bit} {adjust} to {kind}')}")
        moved = self.let(f"{'fadd' if a.real else 'add'} {kind} {rest}, {y}")
        return self.let(f"select {bit} {adjust}, {kind} {moved}, {kind} {rest}")

"""Lays out the buffer, and writes IR as LLVM assembly."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from . import ir
from .builder import is_truth
from .ir import Function, Region, Slot, Value

SHOWN = 3
"""The buffer starts with this many cells, for the values that a fault shows."""

_WHOLE = {
    "+": "add nsw", "-": "sub nsw", "*": "mul nsw", "wrap+": "add", "wrap-": "sub", "wrap*": "mul",
    "&": "and", "|": "or", "xor": "xor", ">>": "lshr",
}  # fmt: skip
_REAL = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_TESTS = {
    "<": ("icmp slt", "fcmp olt"),
    "<=": ("icmp sle", "fcmp ole"),
    "==": ("icmp eq", "fcmp oeq"),
    "!=": ("icmp ne", "fcmp une"),
}
_INTRINSICS = {"abs": "fabs", "floor": "floor", "ceil": "ceil", "round": "round", "sqrt": "sqrt"}
_UNPREDICTABLE, _RARE = "!unpredictable !0", "!prof !1"


@dataclass(frozen=True)
class Layout:
    size: int
    regions: dict[Region, range]
    saved: int
    """Where a snapshot is kept."""


def lay_out(slots: Sequence[Slot]) -> Layout:
    """Small slots come first in each region, and large ones start on a cache line."""
    end, regions = SHOWN, {}
    for region in ir.IN_BUFFER:
        start = end
        held = [s for s in slots if s.region == region or (s.region, region) == ("heap", "book")]
        for slot in sorted(held, key=lambda slot: slot.size):
            slot.offset = end + -end % ir.LANES * (slot.size > 2 * ir.LANES)
            end = slot.offset + slot.size
        regions[region] = range(start, end)
    return Layout(end + regions["cursor"].stop + ir.LANES, regions, end)


def assembly(functions: Sequence[Function], layout: Layout) -> str:
    module = _Module(layout)
    bodies = [_Writer(module, function).text() for function in functions]
    metadata = ["!0 = !{}", '!1 = !{!"branch_weights", i32 1, i32 2000}', '!2 = !{!"slots"}']
    for tag in module.tags.values():
        metadata += [
            f"!{tag} = !{{!{tag + 1}, !{tag + 1}, i64 0}}",
            f'!{tag + 1} = !{{!"{tag}", !2, i64 0}}',
        ]
    return "\n".join([*bodies, *sorted(module.declarations), *metadata, ""])


class _Module:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.declarations: set[str] = set()
        self.tags: dict[object, int] = {}
        self.names: dict[Function, str] = {}

    def tag(self, owner: object) -> str:
        """Each slot has its own alias class, so that a write to one leaves others in registers."""
        return f"!tbaa !{self.tags.setdefault(owner, 3 + 2 * len(self.tags))}"

    def name(self, function: Function) -> str:
        return self.names.setdefault(
            function, function.name if function.exported else f"f{len(self.names)}"
        )


def _type(value: Value) -> str:
    scalar = "double" if value.real else "i64"
    return scalar if value.lanes == 1 else f"<{value.lanes} x {scalar}>"


class _Writer:
    def __init__(self, module: _Module, function: Function) -> None:
        self.module, self.function = module, function
        self.lines: list[str] = []
        self.names: dict[Value, str] = {each: f"%a{at}" for at, each in enumerate(function.formals)}
        self.bits: dict[Value, str] = {}
        self.places: dict[object, str] = {}
        self.entry: list[str] = []
        self.exits: list[str] = []
        self.pauses: list[str] = []
        self.counter = 0

    def text(self) -> str:
        function, status = self.function, [f"%s{at}" for at in range(SHOWN + 1)]
        self.block(function.body)
        start = "br label %start"
        if function.resume:
            cases = " ".join(
                f"i64 {at + 1}, label %{label}" for at, label in enumerate(self.pauses)
            )
            start = f"%resume = load i64, ptr {self.cell(function.resume.offset)}\n"
            start += f"switch i64 %resume, label %start [{cases}]"
        fail = [f"%r{at} = load i64, ptr {name}" for at, name in enumerate(status)]
        fail += [f"store i64 %r{at + 1}, ptr {self.cell(at)}" for at in range(SHOWN)]
        formals = "".join(f", i64 {self.names[each]}" for each in function.formals)
        linkage = "" if function.exported else "internal "
        return "\n".join([
            f"define {linkage}i64 @{self.module.name(function)}(ptr noalias align 64 "
            f"dereferenceable({8 * self.module.layout.size}) %m{formals}) nounwind {{",
            *(f"{name} = alloca i64" for name in status), *self.entry, start,
            "start:", *self.lines, "ret i64 0", "fail:", *fail, "ret i64 %r0", "}",
        ])  # fmt: skip

    def fresh(self, prefix: str = "%v") -> str:
        self.counter += 1
        return f"{prefix}{self.counter}"

    def let(self, text: str) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def name(self, value: Value) -> str:
        if value in self.names:
            return self.names[value]
        assert value.known or value.low != value.low
        text = f"0x{struct.pack('>d', value.low).hex()}" if value.real else str(value.low)
        return text if value.lanes == 1 else f"splat ({'double' if value.real else 'i64'} {text})"

    def typed(self, value: Value) -> str:
        return f"{_type(value)} {self.name(value)}"

    def bit(self, value: Value) -> str:
        if value.known:
            return "true" if value.low else "false"
        return self.bits.get(value) or self.let(f"icmp ne {self.typed(value)}, 0")

    def cell(self, offset: int) -> str:
        if offset not in self.places:
            self.places[offset] = f"%p{offset}"
            self.entry.append(f"%p{offset} = getelementptr inbounds i64, ptr %m, i64 {offset}")
        return self.places[offset]

    def address(self, slot: Slot, at: Value) -> str:
        if slot.region == "heap":
            base = self.let(
                f"load ptr, ptr {self.cell(slot.offset)}, {self.module.tag('addresses')}"
            )
        elif slot.region == "local":
            if slot not in self.places:
                self.places[slot] = base = self.fresh("%l")
                scalar = "double" if slot.real else "i64"
                kind = (
                    f"[{slot.size + (ir.LANES if slot.size > 16 else 0)} x {scalar}]"
                    if slot.size > 1
                    else scalar
                )
                self.entry.append(f"{base} = alloca {kind}")
                if not slot.temporary:
                    self.entry.append(f"store {kind} zeroinitializer, ptr {base}")
            base = self.places[slot]
        elif at.known:
            return self.cell(slot.offset + int(at.low))
        else:
            base = self.cell(slot.offset)
        if at.known and not at.low:
            return base
        return self.let(f"getelementptr inbounds i64, ptr {base}, {self.typed(at)}")

    def access(self, slot: Slot, at: Value) -> str:
        tag = "" if slot.region == "local" else f", {self.module.tag(slot)}"
        return f"ptr {self.address(slot, at)}, align 8{tag}"

    def call(self, result: str, name: str, *arguments: str, pure: bool = False) -> str:
        kinds = ", ".join(each.rpartition(" ")[0] for each in arguments)
        self.module.declarations.add(
            f"declare {result} @{name}({kinds}){' nounwind willreturn memory(none)' * pure}"
        )
        text = f"call {result} @{name}({', '.join(arguments)})"
        if result == "void":
            self.lines.append(text)
            return ""
        return self.let(text)

    def move(self, target: str, source: str, cells: int, kind: str = "memcpy") -> None:
        self.call(
            "void",
            f"llvm.{kind}.p0.p0.i64",
            f"ptr {target}",
            f"ptr {source}",
            f"i64 {8 * cells}",
            "i1 false",
        )

    def fork(self, condition: str, extra: str = "") -> tuple[str, str]:
        yes, no = self.fresh("b"), self.fresh("b")
        self.lines += [f"br i1 {condition}, label %{yes}, label %{no}{extra}", f"{yes}:"]
        return yes, no

    def block(self, code: ir.Code) -> None:
        for instruction in code:
            self.instruction(instruction)

    def instruction(self, instruction: ir.Instruction) -> None:
        lines = self.lines
        match instruction:
            case ir.Op(out, name, operands):
                if bit := self.truth(out, name, operands):
                    self.bits[out] = bit
                    self.names[out] = self.let(f"zext {self.bit_type(out)} {bit} to {_type(out)}")
                else:
                    self.names[out] = self.operation(out, name, operands)
            case ir.Load(out, slot, at, volatile):
                self.names[out] = self.let(
                    f"load {'volatile ' * volatile}{_type(out)}, {self.access(slot, at)}"
                )
            case ir.Store(slot, at, value):
                place = self.access(slot, at)
                lines.append(f"store {self.typed(value)}, {place}")
            case ir.Copy(target, to, source, start, count):
                kind = "memmove" if target is source else "memcpy"
                self.move(self.address(target, to), self.address(source, start), count, kind)
            case ir.Snapshot(last, restore):
                layout = self.module.layout
                places = [self.cell(layout.saved), self.cell(0)][:: -1 if restore else 1]
                self.move(places[0], places[1], layout.regions[last].stop)
            case ir.Check(out, bad, value, _, fault, shown):
                _, fine = self.fork(self.bit(bad), f", {_RARE}")
                lines.append(f"store i64 {fault}, ptr %s0")
                lines += [
                    f"store {self.typed(each)}, ptr %s{at + 1}" for at, each in enumerate(shown)
                ]
                lines += ["br label %fail", f"{fine}:"]
                if not out.known:
                    self.names[out] = self.name(value)
            case ir.If(condition, then, otherwise, rare):
                (_, no), end = self.fork(self.bit(condition), f", {_RARE}" * rare), self.fresh("b")
                self.block(then)
                lines += [f"br label %{end}", f"{no}:"]
                self.block(otherwise)
                lines += [f"br label %{end}", f"{end}:"]
            case ir.Loop(body):
                top = self.fresh("b")
                self.exits.append(self.fresh("b"))
                lines += [f"br label %{top}", f"{top}:"]
                self.block(body)
                lines += [f"br label %{top}", f"{self.exits.pop()}:"]
            case ir.Jump(kind):
                after = self.fresh("b")
                if kind == "pause":
                    assert self.function.resume
                    self.pauses.append(after)
                    place = self.cell(self.function.resume.offset)
                    lines.append(f"store i64 {len(self.pauses)}, ptr {place}")
                lines += [
                    f"br label %{self.exits[-1]}" if kind == "break" else "ret i64 0",
                    f"{after}:",
                ]
            case ir.Call(function, arguments):
                given = "".join(f", {self.typed(each)}" for each in arguments)
                status = self.let(f"call i64 @{self.module.name(function)}(ptr %m{given})")
                _, fine = self.fork(self.let(f"icmp ne i64 {status}, 0"), f", {_RARE}")
                lines += [f"ret i64 {status}", f"{fine}:"]
            case ir.Extern(out, address, arguments):
                code = self.let(f"inttoptr {self.typed(address)} to ptr")
                self.names[out] = self.let(
                    f"call i64 {code}(ptr %m, {', '.join(map(self.typed, arguments))})"
                )
            case ir.Later(body):
                self.block(body)

    def bit_type(self, value: Value) -> str:
        return "i1" if value.lanes == 1 else f"<{value.lanes} x i1>"

    def truth(self, out: Value, name: str, operands: tuple[Value, ...]) -> str | None:
        """The one-bit form of an operation that gives true or false."""
        a, b = operands[0], operands[-1]
        if name in _TESTS:
            if name == "==" and a in self.bits and b.known and not b.low:
                return self.let(f"xor i1 {self.bits[a]}, true")
            return self.let(f"{_TESTS[name][a.real]} {self.typed(a)}, {self.name(b)}")
        if name in ("&", "|") and is_truth(a) and is_truth(b):
            return self.let(f"{_WHOLE[name]} i1 {self.bit(a)}, {self.bit(b)}")
        if name == "missing":
            return self.let(f"fcmp uno {self.typed(a)}, 0.0")
        if name == "infinite":
            size = self.call("double", "llvm.fabs.f64", self.typed(a))
            return self.let(f"fcmp ueq double {size}, 0x7FF0000000000000")
        if name.startswith("overflows"):
            kind = _WHOLE["wrap" + name[-1]]
            pair = self.call(
                "{i64, i1}", f"llvm.s{kind}.with.overflow.i64", self.typed(a), self.typed(b)
            )
            return self.let(f"extractvalue {{i64, i1}} {pair}, 1")
        return None

    def operation(self, out: Value, name: str, operands: tuple[Value, ...]) -> str:
        a, b = operands[0], operands[-1]
        x, y, kind = self.name(a), self.name(b), _type(a)
        match name, a.real:
            case "same", _:
                return x
            case "select", _:
                arms = ", ".join(map(self.typed, operands[1:]))
                return self.let(
                    f"select {self.bit_type(a)} {self.bit(a)}, {arms}, {_UNPREDICTABLE}"
                )
            case "spread", _:
                one = self.let(f"insertelement {_type(out)} poison, {kind} {x}, i64 0")
                mask = f"<{out.lanes} x i32> zeroinitializer"
                return self.let(f"shufflevector {_type(out)} {one}, {_type(out)} poison, {mask}")
            case "lane", _:
                return self.let(f"extractelement {kind} {x}, i64 {y}")
            case "real", _:
                return self.let(f"sitofp i64 {x} to double")
            case "whole", _:
                return self.let(f"fptosi double {x} to i64")
            case "negate", _:
                return self.let(f"fneg double {x}" if a.real else f"sub i64 0, {x}")
            case "abs", False:
                return self.call("i64", "llvm.abs.i64", f"i64 {x}", "i1 false")
            case "min" | "max", False:
                return self.call("i64", f"llvm.s{name}.i64", f"i64 {x}", f"i64 {y}")
            case "min" | "max", True:
                nearer = self.let(f"fcmp {'olt' if name == 'min' else 'ogt'} double {y}, {x}")
                return self.let(f"select i1 {nearer}, double {y}, double {x}")
            case "div" | "mod", False if a.low >= 0 and b.low > 0:
                return self.let(f"{'udiv' if name == 'div' else 'urem'} i64 {x}, {y}")
            case "div" | "mod", _:
                return self.floored(name, kind, x, y)
            case "scale", _:
                wide = [self.let(f"zext i64 {each} to i128") for each in (x, y)]
                top = self.let(f"lshr i128 {self.let(f'mul nuw i128 {wide[0]}, {wide[1]}')}, 64")
                return self.let(f"trunc i128 {top} to i64")
            case _, False:
                return self.let(f"{_WHOLE[name]} {kind} {x}, {y}")
        if name in _REAL:
            return self.let(f"{_REAL[name]} {kind} {x}, {y}")
        symbol = (
            f"llvm.{_INTRINSICS[name]}.f64" if name in _INTRINSICS else name.replace("^", "pow")
        )
        return self.call("double", symbol, *map(self.typed, operands), pure=name not in _INTRINSICS)

    def floored(self, name: str, kind: str, x: str, y: str) -> str:
        """Division that rounds down, so that a remainder has the sign of the divisor."""
        real = kind == "double"
        less, differs, zero = (
            ("fcmp olt", "fcmp one", "0.0") if real else ("icmp slt", "icmp ne", "0")
        )
        rest = self.let(f"{'frem' if real else 'srem'} {kind} {x}, {y}")
        signs = [self.let(f"{less} {kind} {each}, {zero}") for each in (rest, y)]
        inexact = self.let(f"{differs} {kind} {rest}, {zero}")
        adjust = self.let(f"and i1 {self.let(f'xor i1 {signs[0]}, {signs[1]}')}, {inexact}")
        if name == "div":
            return self.let(
                f"add i64 {self.let(f'sdiv i64 {x}, {y}')}, {self.let(f'sext i1 {adjust} to i64')}"
            )
        moved = self.let(f"{'fadd' if real else 'add'} {kind} {rest}, {y}")
        return self.let(f"select i1 {adjust}, {kind} {moved}, {kind} {rest}")

"""Writes the IR's functions as LLVM assembly."""

from collections.abc import Sequence

from . import ir
from .ir import Function, Slot, Value
from .layout import SHOWN, Layout
from .llvm_operations import Operations, suffix, type_of

_RARE = ", !prof !1"


def assembly(functions: Sequence[Function], layout: Layout) -> str:
    module = _Module(layout)
    bodies = [_Writer(module, function).text() for function in functions]
    metadata = ["!0 = !{}", '!1 = !{!"branch_weights", i32 1, i32 2000}', '!2 = !{!"slots"}']
    for tag in module.tags.values():
        metadata.append(f"!{tag} = !{{!{tag + 1}, !{tag + 1}, i64 0}}")
        metadata.append(f'!{tag + 1} = !{{!"{tag}", !2, i64 0}}')
    return "\n".join([*bodies, *sorted(module.declarations), *metadata, ""])


class _Module:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.declarations: set[str] = set()
        self.tags: dict[object, int] = {}
        self.names: dict[Function, str] = {}

    def tag(self, owner: object) -> str:
        """Each slot has its own alias class, so that a write to one leaves others in registers."""
        return f", !tbaa !{self.tags.setdefault(owner, 3 + 2 * len(self.tags))}"

    def name(self, function: Function) -> str:
        own = function.name if function.exported else f"f{len(self.names)}"
        return self.names.setdefault(function, own)


def _is_bit(slot: Slot) -> bool:
    return (
        slot.region == "local"
        and slot.size == 1
        and not slot.real
        and 0 <= slot.low <= slot.high <= 1
    )


class _Writer(Operations):
    def __init__(self, module: _Module, function: Function) -> None:
        super().__init__(module.declarations)
        self.module, self.function = module, function
        self.names = {each: f"%a{at}" for at, each in enumerate(function.formals)}
        self.places: dict[object, str] = {}
        self.entry: list[str] = []
        self.exits: list[str] = []
        self.pauses: list[str] = []

    def text(self) -> str:
        function, status = self.function, [f"%s{at}" for at in range(SHOWN + 1)]
        formals = "".join(f", {self.typed(each)}" for each in function.formals)
        self.block(function.body)
        start = "br label %start"
        if function.resume:
            cases = " ".join(f"i64 {at + 1}, label %{to}" for at, to in enumerate(self.pauses))
            start = f"%resume = load i64, ptr {self.cell(function.resume.offset)}\n"
            start += f"switch i64 %resume, label %start [{cases}]"
        fail = [f"%r{at} = load i64, ptr {name}" for at, name in enumerate(status)]
        fail += [f"store i64 %r{at + 1}, ptr {self.cell(at)}" for at in range(SHOWN)]
        linkage = "" if function.exported else "internal "
        return "\n".join([
            f"define {linkage}i64 @{self.module.name(function)}(ptr noalias align 64 "
            f"dereferenceable({8 * self.module.layout.size}) %m{formals}) nounwind {{",
            *(f"{name} = alloca i64" for name in status), *self.entry, start,
            "start:", *self.lines, "ret i64 0", "fail:", *fail, "ret i64 %r0", "}",
        ])  # fmt: skip

    def cell(self, offset: int) -> str:
        if offset not in self.places:
            self.places[offset] = f"%p{offset}"
            self.entry.append(f"%p{offset} = getelementptr inbounds i64, ptr %m, i64 {offset}")
        return self.places[offset]

    def local(self, slot: Slot) -> str:
        if slot not in self.places:
            self.places[slot] = name = self.fresh("%l")
            kind = type_of(Value(slot.real, 0, 0, slot.lanes), "i1" * _is_bit(slot))
            # A vector read of a long array's last cells may run past its end.
            kind = (
                f"[{slot.size + ir.LANES * (slot.size > 16)} x {kind}]" if slot.size > 1 else kind
            )
            self.entry.append(f"{name} = alloca {kind}")
            if not slot.temporary:
                self.entry.append(f"store {kind} zeroinitializer, ptr {name}")
        return self.places[slot]

    def address(self, slot: Slot, at: Value) -> str:
        """With its type, which is a vector of addresses for a vector of indices."""
        if slot.region == "heap":
            base = self.let(f"load ptr, ptr {self.cell(slot.offset)}{self.module.tag('addresses')}")
        elif slot.region == "local":
            base = self.local(slot)
        elif at.known:
            return f"ptr {self.cell(slot.offset + int(at.low))}"
        else:
            base = self.cell(slot.offset)
        if not (at.known and not at.low):
            inbounds = "inbounds " * (at.lanes == 1)
            base = self.let(f"getelementptr {inbounds}i64, ptr {base}, {self.typed(at)}")
        return f"{type_of(at, 'ptr')} {base}"

    def tag(self, slot: Slot) -> str:
        return "" if slot.region == "local" else self.module.tag(slot)

    def load(self, load: ir.Load) -> None:
        out, slot = load.out, load.slot
        if _is_bit(slot):
            self.define_bit(out, self.let(f"load {type_of(out, 'i1')}, ptr {self.local(slot)}"))
        elif load.mask:
            symbol = f"llvm.masked.gather.{suffix(out)}.v{out.lanes}p0"
            rest = ("i32 8", self.bit(load.mask), f"{type_of(out)} zeroinitializer")
            self.names[out] = self.call(type_of(out), symbol, self.address(slot, load.at), *rest)
            self.lines[-1] += self.tag(slot)
        else:
            kind, address = "volatile " * load.volatile + type_of(out), self.address(slot, load.at)
            self.names[out] = self.let(f"load {kind}, {address}, align 8{self.tag(slot)}")

    def store(self, store: ir.Store) -> None:
        value, slot = store.value, store.slot
        if _is_bit(slot):
            self.lines.append(f"store {self.bit(value)}, ptr {self.local(slot)}")
        elif store.mask:
            symbol = f"llvm.masked.scatter.{suffix(value)}.v{value.lanes}p0"
            self.call(
                "void",
                symbol,
                self.typed(value),
                self.address(slot, store.at),
                "i32 8",
                self.bit(store.mask),
            )
            self.lines[-1] += self.tag(slot)
        else:
            address = self.address(slot, store.at)
            self.lines.append(f"store {self.typed(value)}, {address}, align 8{self.tag(slot)}")

    def move(self, target: str, source: str, cells: int, kind: str = "memcpy") -> None:
        self.call("void", f"llvm.{kind}.p0.p0.i64", target, source, f"i64 {8 * cells}", "i1 false")

    def fork(self, condition: str, rare: bool) -> str:
        """Go on with what happens if the condition holds. Gives the label for if it does not."""
        yes, no = self.fresh("b"), self.fresh("b")
        self.lines += [f"br {condition}, label %{yes}, label %{no}{_RARE * rare}", f"{yes}:"]
        return no

    def block(self, code: ir.Code) -> None:
        for instruction in code:
            self.instruction(instruction)

    def instruction(self, instruction: ir.Instruction) -> None:
        lines = self.lines
        match instruction:
            case ir.Op(out, name, operands):
                self.operate(out, name, operands)
            case ir.Load():
                self.load(instruction)
            case ir.Store():
                self.store(instruction)
            case ir.Copy(target, to, source, start, count):
                kind = "memmove" if target is source else "memcpy"
                self.move(self.address(target, to), self.address(source, start), count, kind)
            case ir.Snapshot(last, restore):
                layout = self.module.layout
                places = [f"ptr {self.cell(at)}" for at in (layout.saved, 0)][
                    :: -1 if restore else 1
                ]
                self.move(places[0], places[1], layout.regions[last].stop)
            case ir.Check(out, bad, value, _, fault, shown):
                fine = self.fork(self.bit(bad), rare=True)
                lines.append(f"store i64 {fault}, ptr %s0")
                lines += [f"store {self.typed(v)}, ptr %s{at + 1}" for at, v in enumerate(shown)]
                lines += ["br label %fail", f"{fine}:"]
                if not out.known:
                    self.names[out] = self.name(value)
            case ir.If(condition, then, otherwise, rare):
                no, end = self.fork(self.bit(condition), rare), self.fresh("b")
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
                fine = self.fork(f"i1 {self.let(f'icmp ne i64 {status}, 0')}", rare=True)
                lines += [f"ret i64 {status}", f"{fine}:"]
            case ir.Extern(out, address, arguments):
                code = self.let(f"inttoptr {self.typed(address)} to ptr")
                self.names[out] = self.let(
                    f"call i64 {code}(ptr %m, {', '.join(map(self.typed, arguments))})"
                )
            case ir.Later(body):
                self.block(body)

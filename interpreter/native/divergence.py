"""Finds what can differ between replicates in lock step, and where their paths can part."""

from collections.abc import Sequence

from . import ir
from .ir import Function


class Divergence:
    """`varying` holds the values and slots that can differ. `split` holds, by `id`, the loops that
    replicates can leave at different times and the jumps that only some take. `partial` holds the
    functions that can run with some replicates switched off."""

    def __init__(self, functions: Sequence[Function]) -> None:
        self.varying: set[ir.Value | ir.Slot] = set()
        self.split: set[int] = set()
        self.partial: set[Function] = set()
        known = -1
        while known < (known := len(self.varying) + len(self.split) + len(self.partial)):
            for function in functions:
                self._visit(function.body, function, None, False, False)

    def _visit(
        self,
        code: ir.Code,
        function: Function,
        loop: ir.Loop | None,
        in_loop: bool,
        in_function: bool,
    ) -> None:
        """The flags say whether paths have parted since the loop, and the function, was entered."""
        varying, parted = self.varying, in_function or function in self.partial
        for each in code:
            match each:
                case ir.Op(out, name, operands):
                    if name == "lane number" or not varying.isdisjoint(operands):
                        varying.add(out)
                case ir.Load(out, slot, at):
                    if slot in varying or at in varying or slot.region == "heap":
                        varying.update([out, slot] if slot.region == "heap" else [out])
                case ir.Store(slot, at, value):
                    lasting = not (slot.counter or slot.temporary)
                    if (
                        value in varying
                        or at in varying
                        or (parted and lasting)
                        or slot.region == "heap"
                    ):
                        varying.add(slot)
                case ir.Copy(target, to, source, start):
                    if (
                        parted
                        or "heap" in (target.region, source.region)
                        or not varying.isdisjoint([to, source, start])
                    ):
                        varying.update([target, *[source] * (source.region == "heap")])
                case ir.Check(out, _, value) if value in varying and not out.known:
                    varying.add(out)
                case ir.If(condition, then, otherwise):
                    forks = condition in varying
                    self._visit(
                        then + otherwise, function, loop, in_loop or forks, in_function or forks
                    )
                case ir.Loop(body):
                    self._visit(body, function, each, False, in_function or id(each) in self.split)
                case ir.Jump("break") if in_loop:
                    self.split.update([id(each), id(loop)])
                case ir.Jump("return") if in_function:
                    self.split.update([id(each), id(loop)])
                    self.partial.add(function)
                case ir.Call(callee, arguments):
                    varying.update(
                        f
                        for f, given in zip(callee.formals, arguments, strict=True)
                        if given in varying
                    )
                    if parted:
                        self.partial.add(callee)
                case ir.Later(body):
                    self._visit(body, function, loop, in_loop, in_function)

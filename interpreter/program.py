"""A model compiled to native code."""

from collections.abc import Callable

from ..dsl.model import Model
from .lowering.assemble import Lowering
from .lowering.unit import Build
from .native import llvm, lockstep
from .native.layout import lay_out
from .native.library import library


class Program:
    """`extend` may add entry points of its own, which call the same stage functions."""

    def __init__(
        self,
        model: Model,
        build: Build | None = None,
        extend: Callable[[Lowering], object] | None = None,
    ) -> None:
        lowering = Lowering(model, build or Build())
        if extend:
            extend(lowering)
        self.model, self.unit = model, lowering.unit
        self.unit.b.finish()
        if self.unit.build.lockstep:
            lockstep.widen(self.unit.b.functions)
        self.layout = lay_out(self.unit.b.slots)
        self.assembly = llvm.assembly(self.unit.b.functions, self.layout)
        self._functions: dict[str, Callable[..., int]] = {}

    def load(self) -> dict[str, Callable[..., int]]:
        """The exported functions by name, compiled at the first call."""
        if not self._functions:
            build = self.unit.build
            self._library = library(self.assembly, build.quick or build.traced or build.tests)
            exported = [each for each in self.unit.b.functions if each.exported]
            self._functions = {
                f.name: self._library.function(f.name, len(f.formals)) for f in exported
            }
        return self._functions

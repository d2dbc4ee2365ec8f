"""Puts the parts of a lowering together, and defines the entry points.

Every build has `run(first, count)`, which runs whole replicates, passing over `skipped` after each;
in lock step each is joined by the seven after it. A driven one also exports `start(replicate)`,
`advance()`, `look()` and `respond()`; a traced one `views()`; and one with tests `test0()`,
`test1()` and so on.
"""

from ...dsl import model, types
from ..native.ir import Function
from . import tests, values
from .protocol import Protocol
from .sampling import Sampler
from .step import Step
from .summaries import Summaries
from .unit import Build, Env, Unit, View, is_real


class Lowering:
    """More functions can be added through `unit.b`, until `unit.b.finish()` is called."""

    def __init__(self, checked: model.Model, build: Build) -> None:
        self.unit = unit = Unit(checked, build)
        b, clocks = unit.b, checked.clocks
        for clock in (
            clocks.step,
            clocks.phase,
            clocks.trial,
            *([clocks.trial_step] * build.traced),
        ):
            unit.slot(clock)
        for gamma in checked.gammas:
            for briefing in gamma.briefings:
                for formal in briefing.formals:
                    unit.slot(formal)
        samplers = {measure.name: Sampler(measure, unit) for measure in checked.measures}
        self.step = Step(unit, samplers)
        self.summaries = Summaries(unit, samplers)
        self.protocol = Protocol(unit, self.step, self.summaries, samplers)
        self.start = Function("start", (replicate := b.formal(),), build.driven)
        with b.define(self.start):
            self.protocol.start(replicate)
        self.play = Function("play")
        with b.define(self.play):
            b.call(self.protocol.advance)
            if build.driven:
                with b.loop():
                    b.leave(~b.load(self.step.running))
                    b.call(self.step.period)
                    b.call(self.protocol.advance)
            self.summaries.finish()
        first, rounds = formals = (b.formal(), b.formal())
        with b.define(Function("run", formals, exported=True)):
            lane = b.lane_number() if build.lockstep else 0
            stride = b.load(unit.cell("skipped", "scratch")) + 1
            for at in b.count(rounds):
                b.call(self.start, first + at * stride + lane)
                b.call(self.play)
                self.summaries.keep()
        for number, test in enumerate(checked.tests if build.tests else ()):
            with b.define(Function(f"test{number}", exported=True)):
                self._test(test)
        if build.traced:
            with b.define(Function("views", exported=True)):
                self._views()

    def _test(self, test: model.Test) -> None:
        b = self.unit.b
        if test.starts:
            self.protocol.start(b.value(0), test.starts)
        else:
            b.call(self.start, 0)
        if test.protocol:
            b.call(self.play)
        tests.lower(test, Env(self.unit, special=self.summaries.special), self.step, self.summaries)

    def _views(self) -> None:
        for view in self.unit.model.views:
            for number, layer in enumerate(view.layers):
                type = layer.term.type
                slot = self.unit.cell(
                    ("view", view.name, number), "scratch", types.cells(type), is_real(type)
                )
                values.write(View(slot, self.unit.b.value(0)), layer.term, Env(self.unit))

"""The entry points that cut a protocol into episodes, for a caller who drives one entity.

An episode runs from a first look to a closing look. `begin()` goes to the next one, `act()` goes
from one look to the next, and `turn()` does whichever is due. They read the choice from a row of
numbers that Python owns, and leave there all that the caller is to be told.
"""

from dataclasses import dataclass
from itertools import dropwhile

from ...dsl import model, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.terms import Variable
from ...dsl.types import Type
from ...dsl.viewpoint import Viewpoint
from ..native.builder import Operand, Value
from ..native.ir import Function, Snapshot
from . import arithmetic, cells, gammas, values
from .assemble import Lowering
from .unit import Env, View, is_real, range_of

HEADER = ("terminated", "truncated", "replicate", "phase", "trial", "step", "probe", "frozen")
REWARD = len(HEADER)
"""The row starts with the header and the reward."""
NO_SUBJECT, CHOOSING, BETWEEN = range(3)
ROWS = (("row", False), ("row", True))
"""The keys of two heap slots, for whole numbers and reals, which both hold the row's address."""
_MOST_EMPTY_RUNS = 1000


@dataclass(frozen=True)
class Port:
    """A value's place in the row. A member of a set of numbers is held as its position."""

    name: str
    type: Type
    start: int

    @property
    def end(self) -> int:
        return self.start + types.cells(self.type)


def ports(view: Viewpoint) -> tuple[list[Port], list[Port]]:
    """Those of the motors, and those of the observations."""
    wanted = [
        (motor.name.rpartition(".")[2], values.result_type(motor.type, view.whose))
        for motor in view.motors
    ]
    found: list[Port] = []
    for name, type in [*wanted, *((name, term.type) for name, term in view.observed.items())]:
        found.append(Port(name, type, found[-1].end if found else REWARD + 1))
    return found[: len(wanted)], found[len(wanted) :]


def own_cells(variable: Variable, view: Viewpoint) -> range:
    """The part of one of the entity's variables that belongs to the instance."""
    position = 0
    for at, size in zip(view.whose, types.shape(variable.type), strict=False):
        position = position * size + at
    count = types.cells(values.result_type(variable.type, view.whose))
    return range(position * count, (position + 1) * count)


class Episodes:
    def __init__(self, view: Viewpoint, lowering: Lowering) -> None:
        self.view, self.lowering, self.step = view, lowering, lowering.step
        self.unit = unit = lowering.unit
        self.b, self.model, self.clocks = unit.b, unit.model, unit.model.clocks
        self.rows = {real: unit.cell((key, real), "heap", real=real) for key, real in ROWS}
        self.state = unit.cell("episode", "scratch")
        self.motors, self.observed = ports(view)
        self.report = Function("report")
        self.begin, self.act = (Function(name, exported=True) for name in ("begin", "act"))
        for function, fill in (
            (self.report, self._report),
            (self.begin, self._begin),
            (self.act, self._act),
            (Function("turn", exported=True), self._turn),
        ):
            with self.b.define(function):
                fill()

    def _turn(self) -> None:
        b = self.b
        with b.when(b.load(self.state).equals(CHOOSING)):
            b.call(self.act)
            b.leave(kind="return")
        b.call(self.begin)

    def _tell(self, **header: Operand) -> None:
        for name, value in header.items():
            self.b.store(self.rows[False], value, HEADER.index(name))

    def _report(self) -> None:
        b, unit, clocks, env = self.b, self.unit, self.clocks, Env(self.unit)
        for port, term in zip(self.observed, self.view.observed.values(), strict=True):
            found, domain = values.lower(term, env), types.scalar(port.type)
            for at in b.count(types.cells(port.type), 4):
                cell = cells.load(found.plus(at), unit) if isinstance(found, View) else found
                cell = arithmetic.rank(cell, domain) if isinstance(domain, types.IntSet) else cell
                b.store(self.rows[is_real(domain)], cell, at + port.start)
        probing = frozen = b.load(unit.flag("probing"))
        for gamma in self.view.replaced[:1]:
            frozen = b.load(unit.slot(gamma.frozen), own_cells(gamma.frozen, self.view).start)
        self._tell(
            replicate=b.load(unit.cell("replicate")),
            phase=b.load(unit.slot(clocks.phase)),
            trial=b.load(unit.slot(clocks.trial)),
            step=self.step.now(),
            probe=probing,
            frozen=frozen,
        )

    def _begin(self) -> None:
        """An unfinished trial times out at once. An unfinished phase of steps loses its subject."""
        b, unit, step = self.b, self.unit, self.step
        state = b.load(self.state)
        b.store(self.state, NO_SUBJECT)
        unfinished, in_trial = state.equals(CHOOSING), b.load(step.close_at) >= 0
        with b.when(unfinished & in_trial):
            b.store(step.closing, 1)
            b.store(unit.slot(self.clocks.timed_out), 1)
            b.call(step.respond)
        spent = b.local(state.equals(NO_SUBJECT) | (unfinished & ~in_trial), (0, 1))
        subjects = b.local(0)
        with b.loop():
            with b.when(b.load(spent)):
                unit.stop(b.load(subjects) >= _MOST_EMPTY_RUNS, lambda *_: self._no_steps())
                b.add(subjects)
                upcoming = unit.cell("next replicate", "scratch")
                b.call(self.lowering.start, b.load(upcoming))
                b.add(upcoming, b.load(unit.cell("replicates apart", "scratch")))
                b.store(step.running, 0)
            with b.when(~b.load(step.running)):
                b.call(self.lowering.protocol.advance)
                if not self.model.phases:
                    step.ask()
            b.store(spent, ~b.load(step.running))
            with b.when(b.load(step.running)):
                b.call(step.look)
                b.leave(~b.load(step.closing))
                b.call(step.respond)
        b.call(self.report)
        b.store(self.rows[True], 0.0, REWARD)
        self._tell(terminated=0, truncated=0)
        b.store(self.state, CHOOSING)

    def _no_steps(self) -> Diagnostic:
        message = f"the protocol gave {_MOST_EMPTY_RUNS:,} subjects in a row no step to take"
        return Diagnostic("limit", message, self.model.phases[0].span)

    def _act(self) -> None:
        b, unit, step = self.b, self.unit, self.step
        # A fault leaves it so.
        b.store(self.state, NO_SUBJECT)
        for motor, port in zip(self.view.motors, self.motors, strict=True):
            self._give(motor, port)
        b.call(step.respond)
        with b.when(~b.load(step.running), rare=True):
            self._leave_phase()
        self._look()
        closing, ended = b.load(step.closing), b.load(unit.slot(self.clocks.ended))
        # A trial of one step with no ending is a round of a bandit, which nothing cuts short.
        ended |= (b.load(step.close_at) - b.load(step.began)).equals(1) & (b.load(step.ending) < 0)
        self._tell(terminated=closing & ended, truncated=closing & ~ended)
        with b.when(closing, rare=True):
            b.call(step.respond)
        b.store(self.state, b.select(closing, BETWEEN, CHOOSING))

    def _give(self, motor: Variable, port: Port) -> None:
        """Python has checked the choice."""
        b, domain = self.b, types.scalar(port.type)
        target = gammas.given(motor, self.unit)[1].plus(own_cells(motor, self.view).start)
        for at in b.count(types.cells(port.type), 4):
            cell: Value = b.load(self.rows[is_real(domain)], at + port.start)
            if isinstance(domain, types.IntSet):
                cell = arithmetic.at_rank(b.assume(cell, 0, types.size(domain) - 1), domain)
            cells.store(target.plus(at), b.assume(cell, *range_of(domain)), self.unit)

    def _look(self) -> None:
        self.b.call(self.step.look)
        self.b.call(self.report)
        self.b.store(self.rows[True], values.scalar(self.view.reward, Env(self.unit)), REWARD)

    def _leave_phase(self) -> None:
        """A phase of steps runs into what follows, unless that is a probe, which has a first look.
        The episode is then cut short, at a look that is taken beforehand and leaves no trace."""
        b, unit = self.b, self.unit
        if may_probe := _probes_follow_steps(self.model):
            b.code.append(Snapshot("cursor", restore=False))
            self._look()
            b.code.append(Snapshot("cursor", restore=True))
        b.call(self.lowering.protocol.advance)
        with b.when(b.load(unit.flag("probing")) & may_probe):
            self._tell(terminated=0, truncated=1)
            b.store(self.state, BETWEEN)
            b.leave(kind="return")


def _probes_follow_steps(checked: model.Model) -> bool:
    later = dropwhile(lambda phase: phase.unit != "step", checked.phases)
    return any(each.probe for phase in later for each in model.entries(phase.entries))

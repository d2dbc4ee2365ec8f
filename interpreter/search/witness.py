"""Replays a sequence of choices, and records it in the words of the language."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dsl import model, terms, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.terms import Term, Variable
from ...dsl.types import Number
from ..lowering.unit import is_real
from ..machine import Fault
from .comparison import Held
from .explorer import Explorer, Rows
from .kernel import Outcome
from .tape import Kind

State = dict[Variable, NDArray[Any]]


@dataclass(frozen=True)
class Boundary:
    """What the protocol did between two periods, to what it can set."""

    before: State
    after: State
    phase: str | None
    trial: int | None
    probing: bool


@dataclass
class Move:
    """`motors` has those that do not rest, and `drawing` the outcomes of its finite draws."""

    step: int
    motors: dict[str, str] = field(default_factory=dict)
    drawing: tuple[int, ...] = ()
    second_drawing: tuple[int, ...] = ()
    """Those of a second world, if they are others."""
    closing: bool = False
    assumed: list[tuple[Term, str]] = field(default_factory=list)
    boundary: Boundary | None = None


@dataclass(frozen=True)
class Witness:
    """The first move is the start, and takes no step. `seed` is that of any continuous draws."""

    moves: list[Move]
    faults: list[Diagnostic | None]
    differences: list[tuple[str, str, str]]
    in_protocol: bool
    seed: int | None


def replay(explorer: Explorer, tapes: Sequence[Rows] = (), seed: int = 0) -> Witness:
    """Follow the tapes, or the random walk with this seed, to its hit."""
    kernel, tape, world = explorer.kernel, explorer.kernel.tape, explorer.kernel.worlds[0]
    explorer.prepare(seed)
    for pair in kernel.comparison.pairs if kernel.comparison else ():
        explorer.set(pair.apart, 0)
    moves, in_protocol = list[Move](), False
    for number in count():
        given = tapes[number] if tapes else np.zeros(0, np.int64)
        explorer.cells(tape.numbers)[: len(given)] = given
        for slot, value in ((tape.length, len(given)), (tape.used, 0), (tape.move, number)):
            explorer.set(slot, value)
        moves.append(move := Move(explorer.get(world.clock) if number else 0))
        explorer.call("step" if number else "begin")
        choices = _choices(explorer)
        move.drawing = tuple(outcome for kind, outcome in choices if kind == Kind.DRAW)
        second = tuple(outcome for kind, outcome in choices if kind == Kind.SECOND_DRAW)
        move.second_drawing = second if second != move.drawing else ()
        going = explorer.get(kernel.outcome) == Outcome.GOING
        if any(kind == Kind.MOTOR for kind, _ in choices):
            move.motors = dict(_motors(explorer))
        elif number and (going or kernel.comparison):
            move.closing = all(explorer.get(each.step.closing) for each in kernel.worlds)
        if going and not all(explorer.get(each.step.running) for each in kernel.worlds):
            before = _state(explorer)
            explorer.call("proceed")
            when = explorer.machines[0].moment()
            move.boundary = Boundary(before, _state(explorer), when.phase, when.trial, when.probing)
        in_protocol = going or not number
        assumed = list(world.reduced.assumed.values()) if not kernel.comparison else []
        for kind, outcome in _choices(explorer):
            for term in assumed[kind - Kind.ASSUMED :][:1] if kind >= Kind.ASSUMED else ():
                move.assumed.append((term, types.show(term.type, types.values(term.type)[outcome])))
        if explorer.get(kernel.outcome) != Outcome.GOING:
            break
    continuous = any(explorer.get(each.continuous) for each in kernel.worlds)
    faults, differences = list(_faults(explorer)), list(_differences(explorer))
    return Witness(moves, faults, differences, in_protocol, seed if continuous else None)


def _choices(explorer: Explorer) -> list[tuple[int, int]]:
    tape = explorer.kernel.tape
    kinds, numbers = (
        explorer.cells(slot)[: explorer.get(tape.used)].tolist()
        for slot in (tape.kinds, tape.numbers)
    )
    return list(zip(kinds, numbers, strict=True))


def _motors(explorer: Explorer) -> Iterator[tuple[str, str]]:
    for world, machine in zip(explorer.kernel.worlds, explorer.machines, strict=True):
        for motor, rest in world.motors.items():
            resting, given = terms.uniform_value(rest), machine.named(("given", motor))
            for at, value in enumerate(machine.named(("given value", motor)).tolist()):
                if given[at] and not (resting and resting.value == value):
                    yield motor.cell_name(at), types.show(types.scalar(motor.type), value)


def settable(checked: model.Model) -> list[Variable]:
    """What a command can set, and the clocks."""
    clocks = checked.clocks
    return [
        *checked.params.values(),
        *(value.variable for value in checked.initial if value.variable.kind != "motor"),
        *(link.tied for link in checked.links),
        *(clocks.step, clocks.phase, clocks.phase_step, clocks.trial, clocks.trial_step),
    ]


def _state(explorer: Explorer) -> State:
    world, machine = explorer.kernel.worlds[0], explorer.machines[0]
    return {
        variable: machine.value(variable).ravel().copy()
        for variable in settable(world.model)
        if (variable in world.read if variable.kind == "clock" else world.unit.uses(variable))
    }


def _faults(explorer: Explorer) -> Iterator[Diagnostic | None]:
    for world, machine in zip(explorer.kernel.worlds, explorer.machines, strict=True):
        if not (status := explorer.get(world.status)):
            yield None
            continue
        try:
            machine.fail(status)
        except Fault as fault:
            yield fault.diagnostic


def _differences(explorer: Explorer) -> Iterator[tuple[str, str, str]]:
    def shown(held: Held, at: int) -> str:
        cells = explorer.cells(held.slot)[held.start :]
        value: Number = (cells.view(np.float64) if is_real(held.variable.type) else cells)[at]
        if held.words:
            return held.words[int(value)]
        return types.show(types.scalar(held.variable.type), value)

    comparison = explorer.kernel.comparison
    for pair in comparison.pairs if comparison else ():
        if place := explorer.get(pair.apart):
            (first, second), (here, there) = pair.sides, pair.cells[place - 1]
            yield first.variable.cell_name(here), shown(first, here), shown(second, there)

"""Lowers the statements of an inline test."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...dsl import model, terms, types
from ...dsl.diagnostics import Diagnostic
from . import blocks, draws, gammas, values
from .protocol import command
from .step import Step
from .summaries import Summaries
from .unit import Env, View, is_real

if TYPE_CHECKING:
    from ..machine import Machine


def lower(test: model.Test, env: Env, step: Step, summaries: Summaries) -> None:
    def leaf(statement: model.Statement, inner: Env, path: blocks.Path) -> None:
        if isinstance(statement, model.Step):
            _step(statement, inner, step)
        elif isinstance(statement, model.Expect):
            _expect(statement, inner, summaries)
        else:
            command(statement, inner)

    blocks.lower(test.body, env, leaf, at_once=True)


def _step(statement: model.Step, env: Env, step: Step) -> None:
    b, unit = env.b, env.unit
    for value in unit.model.initial:
        if value.variable.kind == "motor":
            b.fill(gammas.given(value.variable, unit)[0].slot, 0)
    for given in statement.givens:
        start = blocks.target(given.variable, given.indices, env).at
        flags, cells = gammas.given(given.variable, unit)
        b.fill(flags.slot, 1, start, types.cells(given.value.type))
        values.write(cells.plus(start), given.value, env)
    forcing = unit.flag("forcing", "scratch")
    if statement.drawing:
        tape = b.table(statement.drawing[: draws.TAPE], False)
        b.copy(unit.cell("tape", "scratch", draws.TAPE), 0, tape, 0, tape.size)
        b.store(unit.cell("tape length", "scratch"), tape.size)
        b.store(unit.cell("tape used", "scratch"), 0)
        b.store(forcing, 1)
    unit.poll()
    b.call(step.look)
    b.call(step.respond)
    b.store(forcing, 0)
    if statement.drawing:
        used = b.load(unit.cell("tape used", "scratch"))
        message = (
            f"{len(statement.drawing)} outcomes are given, but the step made {{}} finite draws"
        )
        env.require(
            used < len(statement.drawing), "expectation", statement.span, message.format, [used]
        )


def _expect(statement: model.Expect, env: Env, summaries: Summaries) -> None:
    b = env.b
    measured = any(
        isinstance(t, terms.Series | terms.Progress) for t in terms.walk(statement.condition)
    )
    if measured:
        holds = summaries.or_missing(statement.condition, env)
    else:
        holds = b.op("real", values.scalar(statement.condition, env))
    with b.when(~(holds > 0)):
        slots = [
            b.slot("shown", "scratch", types.cells(each.type), is_real(each.type))
            for each in statement.shown
        ]
        absent = b.test("missing", holds)
        with b.when(~absent):
            for slot, term in zip(slots, statement.shown, strict=True):
                values.write(
                    View(slot, b.value(0)),
                    term,
                    replace(env, special=summaries.special, missing=b.local(0, (0, 1))),
                )

        def explain(shown: Sequence[int], machine: "Machine") -> Diagnostic:
            found = []
            for slot, term in zip(slots, statement.shown, strict=True):
                cells = [types.show(types.scalar(term.type), each) for each in machine.cells(slot)]
                text = f"[{', '.join(cells)}]" if isinstance(term.type, types.Array) else cells[0]
                found.append(f"`{' '.join(term.span.text.split())}` is {text}")
            label = "a measure that it reads is missing" if shown[0] else " and ".join(found)
            return Diagnostic("expectation", "this does not hold", statement.span, label)

        env.unit.stop(b.value(1), explain, absent)

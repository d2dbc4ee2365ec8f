"""Stage 4, in which mechanisms learn and choose; and what the protocol does to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ...dsl import model, terms, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.terms import Terms, Variable
from ...mechanisms.interface import DONE, Event, Look
from ..native.builder import Operand, Value
from . import arithmetic, blocks, cells, randomness, stage, values
from .unit import Env, Note, Unit, View, is_real, range_of

if TYPE_CHECKING:
    from ..machine import Machine


def copies(gamma: model.Gamma, env: Env, whose: Terms = ()) -> Iterator[tuple[Value, Env]]:
    """Repeat what follows for each copy of a mechanism, or for those of some instances."""
    b, given = env.b, [values.scalar(each, env) for each in whose]
    size = blocks.weight([gamma.updates, gamma.choose]) + 20
    bound = [
        (each.binder, value)
        for each, value in zip(gamma.instance, given, strict=False)
        if isinstance(each, terms.Local)
    ]
    inner = replace(env, binding=gamma.span)
    for binder, value in bound:
        inner = inner.step_into(binder, value)
    matches = b.value(1)
    for each, value in zip(gamma.instance, given, strict=False):
        matches &= values.scalar(each, inner).equals(value)
    rest = gamma.copies[len(bound) :]
    first = arithmetic.pack([value for _, value in bound], [binder.type for binder, _ in bound], b)
    with b.when(matches):
        for position, each_copy in values.nested(rest, size, inner):
            yield (
                first * terms.combinations(rest) + position,
                each_copy,
            )


def _arguments(gamma: model.Gamma, env: Env, settled: bool) -> None:
    for value in gamma.arguments:
        if (value.variable in env.unit.settled) == settled:
            blocks.initialise(value, env)
            if not settled:
                env.unit.note(Note("argument", gamma.name, gamma.span, value.variable))


def start(gamma: model.Gamma, env: Env) -> None:
    """Nothing of the last replicate may survive, even where it should not be read."""
    for variable in (gamma.last_choice, gamma.new_choice, *(v.variable for v in gamma.arguments)):
        if variable not in env.unit.settled:
            env.unit.wipe(env.unit.slot(variable))
    env.b.store(env.unit.cell(("told", gamma), "subject"), 0)
    _arguments(gamma, env, settled=True)
    forget(gamma, (), gamma.memory, True, env)


def _follow_parameters(gamma: model.Gamma, env: Env) -> None:
    """Between looks, bring up to date the arguments that depend only on parameters."""
    following = {*env.unit.model.inputs, *(value.variable for value in env.unit.model.computed)}
    for value in gamma.arguments:
        if all(read.variable in following for read in terms.reads(value.term)):
            following.add(value.variable)
            if value.variable not in env.unit.settled:
                blocks.initialise(value, env)


def forget(
    gamma: model.Gamma, whose: Terms, memory: Sequence[model.Value], everything: bool, env: Env
) -> None:
    _follow_parameters(gamma, env)
    for copy, inner in copies(gamma, env, whose):
        at = _indices(gamma, inner)
        for value in memory:
            own = at[: value.variable.instances] if value.variable.holding else at
            blocks.initialise(value, replace(inner, keys=env.keys), own)
        if gamma.in_python and everything:
            call(gamma, Event.START, copy, 0, inner)
    _noted(gamma, f"forget {gamma.name}", env.unit)


def told(gamma: model.Gamma, env: Env) -> Env:
    """Count a `forget` or `brief`, so that each has draws of its own."""
    parts = model.terms_in([gamma.memory, gamma.briefings])
    if not gamma.in_python and not terms.draws(*parts):
        return env
    env.b.add(count := env.unit.cell(("told", gamma), "subject"))
    return replace(env, keys=(env.b.load(count),))


def brief(statement: model.Brief, env: Env) -> None:
    gamma, briefing = statement.gamma, statement.briefing
    _follow_parameters(gamma, env)
    for variable, argument in zip(briefing.formals, statement.arguments, strict=True):
        values.write(cells.view_of(variable, env), argument, env)
        env.unit.note(Note("argument", f"briefing {briefing.name}", statement.span, variable))
    for copy, inner in copies(gamma, told(gamma, env), statement.instance):
        stage.run([briefing.body], inner)
        if gamma.in_python:
            call(gamma, Event.BRIEF, copy, gamma.briefings.index(briefing), inner)
    _noted(gamma, briefing.body.name, env.unit)


def _noted(gamma: model.Gamma, cause: str, unit: Unit) -> None:
    for value in gamma.memory:
        unit.note(Note("change", cause, gamma.span, value.variable))


def _indices(gamma: model.Gamma, env: Env) -> tuple[Value, ...]:
    return tuple(values.scalar(terms.local(binder, gamma.span), env) for binder in gamma.copies)


def call(gamma: model.Gamma, event: Event, copy: Value, detail: Operand, env: Env) -> None:
    unit, b = env.unit, env.b
    key = randomness.bits(f"{gamma.name}/{event.name}{detail if event == Event.BRIEF else ''}", env)
    context = b.load(unit.cell(("context", gamma), "scratch"))
    status = b.extern(unit.cell(("hook", gamma), "scratch"), context, int(event), copy, key, detail)

    def explain(shown: Sequence[int], machine: "Machine") -> Diagnostic:
        message, notes = machine.hooks[gamma].failure(shown[0])
        return Diagnostic(
            "mechanism-failed", f"`{gamma.mechanism}` failed: {message}", gamma.span, notes=notes
        )

    unit.stop(status.differs(DONE), explain, status)


def _is_on(gamma: model.Gamma, copy: Value, unit: Unit) -> Value:
    if not unit.build.driven:
        return unit.b.value(1)
    count = terms.combinations(gamma.copies)
    return ~unit.b.load(unit.flag(("off", gamma), "scratch", count), copy)


def think(gamma: model.Gamma, closing: Value, env: Env) -> None:
    """Learn, and leave the choice in `new_choice`. The motors do not move yet."""
    b, unit, clocks = env.b, env.unit, env.unit.model.clocks
    _arguments(gamma, env, settled=False)
    for copy, inner in copies(gamma, env):
        with b.when(_is_on(gamma, copy, unit)):
            first = b.load(unit.slot(clocks.first_look))
            frozen = values.scalar(terms.read(gamma.frozen, gamma.span, gamma.instance), inner)
            if gamma.in_python:
                _ask_python(gamma, copy, first, frozen, inner)
                _override(gamma, copy, inner)
                continue
            updates = {kind: [body] for kind, body in gamma.updates.items()}
            stage.run(updates.get("observe", ()), inner)
            with b.when(~(first | frozen)):
                stage.run(updates.get("update", ()), inner)
            with b.when(b.value(1) if "update after choosing" in updates else ~closing):
                if gamma.choose:
                    b.store(unit.slot(gamma.new_choice), values.scalar(gamma.choose, inner), copy)
                _override(gamma, copy, inner)
            with b.when(~(first | frozen)):
                stage.run(updates.get("update after choosing", ()), inner)
    if gamma.in_python:
        _noted(gamma, f"update of {gamma.name}", unit)


def _ask_python(gamma: model.Gamma, copy: Value, first: Value, frozen: Value, env: Env) -> None:
    b, unit, clocks = env.b, env.unit, env.unit.model.clocks
    last, new = (unit.cell((name, gamma), "scratch") for name in ("last_choice", "choice"))
    b.store(last, arithmetic.rank(b.load(unit.slot(gamma.last_choice), copy), gamma.choice))
    b.store(new, -1)
    ended, timed_out = (b.load(unit.slot(each)) for each in (clocks.ended, clocks.timed_out))
    flags = first * int(Look.FIRST) + ended * int(Look.ENDED) + timed_out * int(Look.TIMED_OUT)
    call(gamma, Event.LOOK, copy, flags + frozen * int(Look.FROZEN), env)
    with b.when(~(ended | timed_out)):
        commands, what = (
            types.Int(0, types.size(gamma.choice) - 1),
            f"the choice of `{gamma.mechanism}`",
        )
        position = arithmetic.fit(b.load(new), commands, what, "mechanism-failed", gamma.span, env)
        b.store(unit.slot(gamma.new_choice), arithmetic.at_rank(position, gamma.choice), copy)


def _cells(gamma: model.Gamma, env: Env) -> list[tuple[Variable, Value]]:
    """Each motor cell that one copy drives."""
    found = []
    for motor, indices in gamma.motors:
        start = blocks.target(motor, indices, env).at
        count = types.cells(values.result_type(motor.type, indices))
        found += [(motor, start + at) for at in range(count)]
    return found


def _parts(gamma: model.Gamma, copy: Value, count: int, unit: Unit) -> list[Value]:
    choice = unit.b.load(unit.slot(gamma.new_choice), copy)
    if count == 1 or not isinstance(gamma.choice, types.Joint):
        return [choice]
    return [arithmetic.part(choice, gamma.choice.parts, at) for at in range(count)]


def given(motor: Variable, unit: Unit) -> tuple[View, View]:
    """In a driven build: whether each cell of a motor has been given a value, and the value."""
    size, zero = types.cells(motor.type), unit.b.value(0)
    value = unit.cell(
        ("given value", motor), "scratch", size, is_real(motor.type), range_of(motor.type)
    )
    return View(unit.flag(("given", motor), "scratch", size), zero), View(value, zero)


def _or_given(motor: Variable, at: Value, chosen: Value, unit: Unit) -> Value:
    flag, value = (cells.load(view.plus(at), unit) for view in given(motor, unit))
    return unit.b.select(flag, value, chosen)


def _override(gamma: model.Gamma, copy: Value, env: Env) -> None:
    """A mechanism takes what its motors were given as its own choice."""
    if env.unit.build.driven and (driven := _cells(gamma, env)):
        chosen = _parts(gamma, copy, len(driven), env.unit)
        parts = [
            _or_given(*cell, part, env.unit) for cell, part in zip(driven, chosen, strict=True)
        ]
        if len(parts) > 1 and isinstance(gamma.choice, types.Joint):
            parts = [arithmetic.pack(parts, gamma.choice.parts, env.b)]
        env.b.store(env.unit.slot(gamma.new_choice), parts[0], copy)


def move(env: Env) -> None:
    """Set each motor to what was chosen or given, or else to rest."""
    b, unit, checked = env.b, env.unit, env.unit.model
    motors = [value for value in checked.initial if value.variable.kind == "motor"]
    for value in motors:
        if unit.build.driven or any(
            read.variable in unit.varied for read in terms.reads(value.term)
        ):
            blocks.initialise(value, env)
    for gamma in checked.gammas:
        for copy, inner in copies(gamma, env):
            with b.when(_is_on(gamma, copy, unit)):
                driven = _cells(gamma, inner)
                for (motor, at), part in zip(
                    driven, _parts(gamma, copy, len(driven), unit), strict=False
                ):
                    b.store(unit.slot(motor), part, at)
                b.store(
                    unit.slot(gamma.last_choice), b.load(unit.slot(gamma.new_choice), copy), copy
                )
    for value in motors if unit.build.driven else ():
        slot = unit.slot(value.variable)
        for at in b.count(slot.size, 4):
            b.store(slot, _or_given(value.variable, at, b.load(slot, at), unit), at)

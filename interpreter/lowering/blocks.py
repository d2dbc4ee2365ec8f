"""Lowers `let`, `if` and `for`, and statements that take effect at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ...dsl import model, terms, types
from ...dsl.terms import Binder, Terms, Variable
from ..native.builder import Value
from . import cells, memo, values
from .unit import Env, Note, View


@dataclass(frozen=True, eq=False)
class Path:
    """What stands around a statement."""

    arms: tuple[tuple[object, bool], ...] = ()
    """Each branch outside all loops, and which arm."""
    loops: tuple[tuple[Binder, Value], ...] = ()
    """Each loop that is not unrolled, and its position."""
    outside: frozenset[Binder] = frozenset()
    """The names that were bound before the first of those loops."""
    guarded: bool = False
    """Whether a branch stands inside those loops."""


Leaf = Callable[[model.Statement, Env, Path], None]


def lower(
    block: model.Block, env: Env, leaf: Leaf, path: Path | None = None, at_once: bool = False
) -> None:
    path = path or Path()
    for statement in block:
        match statement:
            case model.Bind(binder=binder, value=value):
                env = env.bind(binder, (values.detached if at_once else values.lower)(value, env))
            case model.Branch(condition=condition, then=then, otherwise=otherwise):
                test, branch, arms = values.scalar(condition, env), object(), []
                for side, arm in ((True, then), (False, otherwise)):
                    inner = (
                        replace(path, guarded=True)
                        if path.loops
                        else replace(path, arms=(*path.arms, (branch, side)))
                    )
                    arms.append(
                        partial(lower, arm, env, leaf, path if test.known else inner, at_once)
                    )
                env.b.branch(test, *arms)
            case model.Loop(binder=binder, body=body):
                for position, each in values.rounds(binder, weight(body), env):
                    outside = path.outside if path.loops else frozenset(env.bound)
                    inner = replace(path, loops=(*path.loops, (binder, position)), outside=outside)
                    lower(body, each, leaf, path if position.known else inner, at_once)
            case _:
                leaf(statement, env, path)


def weight(part: object) -> int:
    return sum(term.weight for term in model.terms_in(part))


def target(variable: Variable, indices: Terms, env: Env) -> View:
    at = [values.scalar(index, env) for index in indices]
    return values.indexed(cells.view_of(variable, env), variable.type, at)


def assign(statement: model.Set, env: Env, cause: str) -> None:
    view, count = (
        target(statement.variable, statement.indices, env),
        types.cells(statement.value.type),
    )
    values.put(view, values.detached(statement.value, env), count, env)
    env.unit.note(Note("change", cause, statement.span, statement.variable), view.at, count)


def initialise(value: model.Value, env: Env, at: tuple[Value, ...] = ()) -> None:
    """Give a variable, or its part at some indices, the value of a term that does not read it."""
    variable = value.variable
    view = values.indexed(cells.view_of(variable, env), variable.type, at)
    count = types.cells(values.result_type(variable.type, at))
    if variable.holding:
        cells.clear(view, count, env.unit)
    elif filling := terms.uniform_value(value.term):
        env.b.fill(view.slot, filling.value, view.at, count)
    else:
        values.put(view, memo.lower(value.term, env, at, view), count, env)

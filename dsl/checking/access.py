"""What code may read at each point of a step, and which writes are certain to collide."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .. import model, terms, types
from ..diagnostics import SpecError, error
from ..terms import Binder, Term, Variable
from .scope import Context

RULES, TRIGGERS, SIGNALS, MECHANISMS, ACTIONS, CLOSE = range(1, 7)
FIXED = frozenset(["param", "factor", "data"])
WORLD = FIXED | {"attribute", "timer", "motor", "clock", "formal"}
EVERYTHING = WORLD | {"signal", "memory", "argument"}


@dataclass(frozen=True)
class Place:
    """Where some code stands. `name` completes "... cannot read"."""

    name: str
    may_read: Callable[[Variable], bool]
    stage: int = 0
    """For `previous`, which needs an earlier stage to have written what it reads."""
    draws: bool = True
    hint: str = ""


def kinds(allowed: Iterable[str]) -> Callable[[Variable], bool]:
    return lambda variable: variable.kind in allowed


def police(part: object, place: Place, context: Context) -> None:
    """Report what the terms in any part of a model do that this place does not allow."""
    for root in model.terms_in(part):
        for term in terms.walk(root):
            with context.attempt():
                _police(term, root, place, context)


def _police(term: Term, root: Term, place: Place, context: Context) -> None:
    def refuse(code: str, message: str, hint: str) -> SpecError:
        inside = (
            root.span.source is term.span.source
            and root.span.start <= term.span.start < root.span.end
        )
        related = [] if inside else [(root.span, "reached from here")]
        return error(code, message, term.span, hint=hint, related=related)

    if isinstance(term, terms.Draw | terms.Pick) and not place.draws:
        hint = "draw in a rule, action or signal, and read the result here"
        raise refuse("misplaced-draw", f"{place.name} cannot draw at random", hint)
    if not isinstance(term, terms.Read):
        return
    variable, name = term.variable, term.variable.name
    if not place.may_read(variable):
        noun = {"argument": "mechanism's argument", "formal": "argument", "param": "parameter"}
        message = f"{place.name} cannot read the {noun.get(variable.kind, variable.kind)} `{name}`"
        hidden = variable.kind in ("memory", "argument") and place.stage not in (0, MECHANISMS)
        raise refuse(
            "cannot-read",
            message,
            "a mechanism acts on the world only through motors" if hidden else place.hint,
        )
    if term.previous and variable.kind == "argument" and place.stage == MECHANISMS:
        return
    if term.previous and context.written.get(name, CLOSE) >= place.stage:
        short = name.rpartition(".")[2]
        message = f"nothing can have changed `{name}` earlier in the step than {place.name}"
        hint = (
            f"to look a step back, declare an attribute `old_{short}` and add "
            f"`next old_{short} = {short}` where `{short}` changes"
        )
        raise refuse("no-previous", message, hint)


def police_writes(bodies: Iterable[model.Body], context: Context) -> None:
    """Report pairs of writes, in bodies that run in one stage, that must hit one cell."""
    _collide([each for body in bodies for each in body.statements], [], context)


_Pattern = tuple[Term | None, ...]
"""A write's indices. None is an index that a loop takes through its whole dimension."""
_Writes = dict[Variable, dict[Term | None, list[tuple[_Pattern, model.Write]]]]
"""By first index, so that a write is compared only with those that it could meet."""


def _collide(block: Iterable[model.Statement], certain: list[_Writes], context: Context) -> None:
    own: _Writes = defaultdict(dict)
    branches: list[model.Block] = []

    def visit(
        statements: Iterable[model.Statement], loops: list[Binder], inner: set[Binder]
    ) -> None:
        for statement in statements:
            match statement:
                case model.Branch(then=then, otherwise=otherwise):
                    branches.extend([then, otherwise])
                case model.Bind(binder=binder) if loops:
                    inner.add(binder)
                case model.Loop(binder=binder, body=body):
                    visit(body, [*loops, binder], inner)
                case model.Write():
                    with context.attempt():
                        _add(statement, loops, inner, own, certain)

    visit(block, [], set())
    for branch in filter(None, branches):
        _collide(branch, [*certain, own], context)


def _add(
    write: model.Write,
    loops: list[Binder],
    inner: set[Binder],
    own: _Writes,
    certain: list[_Writes],
) -> None:
    name = write.variable.name
    used = [binder for index in write.indices for binder in index.free]
    draws = terms.draws(*write.indices)
    for loop in loops if not draws and not inner.intersection(used) else ():
        if loop not in used and types.size(loop.type) > 1:
            message = f"`{name}` is written again for each `{loop.name}`"
            hint = "every `next` reads the old value; to add things up, use `sum(... for ...)`"
            raise error("double-write", message, write.span, hint=hint)
    pattern = tuple(
        None
        if isinstance(index, terms.Local)
        and index.binder in loops
        and used.count(index.binder) == 1
        else index
        for index in write.indices
    )
    key = pattern[0] if pattern else None
    rivals = [
        rival
        for earlier in (each.get(write.variable, {}) for each in (*certain, own))
        for near in (earlier if key is None else (key, None))
        for rival in earlier.get(near, ())
    ]
    for other, first in rivals:
        if all(a is None or b is None or a == b for a, b in zip(pattern, other, strict=False)):
            hint = "all writes of a stage take effect together, so combine these into one"
            related = [(first.span, "also written here")]
            message = f"`{name}` is written twice in one stage"
            raise error("double-write", message, write.span, hint=hint, related=related)
    own[write.variable].setdefault(key, []).append((pattern, write))

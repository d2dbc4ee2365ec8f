"""Checks blocks. `let`, `if` and `for` work anywhere; each kind of block adds its own."""

from collections.abc import Callable, Sequence

from .. import model, terms, tree, types
from ..diagnostics import SpecError, error
from ..terms import Binder, Term, Terms, Variable
from ..types import Type
from ..variants import duplicate
from . import domains
from .expressions import condition, fit, infer
from .scope import Lazy, Scope

Special = Callable[[tree.Node, Scope], Sequence[model.Statement] | None]
"""Checks a statement that only some blocks take; None if this block does not."""

_HOMES: dict[type, str] = {
    tree.Next: "`next` belongs in a rule, action, trigger, update or reset; elsewhere use `set`",
    tree.Set: "`set` belongs in a protocol or test; in a rule, action, trigger or reset use `next`",
    tree.Phase: "a phase belongs directly in the protocol, or in an `if` or `repeat` there",
    tree.Trial: "a trial belongs in a phase of trials, such as `phase test for 20 trials`",
    tree.InlineTrial: "a trial belongs in a phase of trials, such as `phase test for 20 trials`",
    tree.Reset: "`reset` belongs directly in a trial",
    tree.Step: "`step` belongs in a test",
    tree.Expect: "`expect` belongs in a test",
    tree.Let: "`let` belongs inside a phase or trial; use `define` here",
    tree.Repeat: "`repeat` belongs in a test, or around phases or trials",
}


def misplaced(node: tree.Node) -> SpecError:
    if isinstance(node, tree.Command):
        home = "a trial's `reset`" if node.verb == "keep" else "a protocol or test"
        return error("misplaced", f"`{node.verb}` belongs in {home}", node.span)
    return error("misplaced", _HOMES.get(type(node), "this does not belong here"), node.span)


def block(
    nodes: tree.Nodes | None, outer: Scope, special: Special, around: Sequence[Type] = ()
) -> model.Block:
    scope = outer.child()
    found: list[model.Statement] = []
    for node in nodes or ():
        with scope.context.attempt():
            found += _statement(node, scope, special, around)
    return tuple(found)


def _statement(
    node: tree.Node, scope: Scope, special: Special, around: Sequence[Type]
) -> Sequence[model.Statement]:
    match node:
        case tree.Let(name, value):
            if first := scope.names.get(name.text):
                hint = "a name from `let` keeps its value; give this one another name"
                raise duplicate(f"`{name.text}`", name.span, first.name.span, hint)
            lazy = Lazy(scope.context, name, lambda: infer(value, scope))
            try:
                term = lazy.get()
            except SpecError:
                scope.add(lazy)
                raise
            return [model.Bind(node.span, scope.bind(name, term.type), term)]
        case tree.If(test, then, otherwise):
            arms = [block(arm, scope, special, around) for arm in (then, otherwise)]
            return [model.Branch(node.span, condition(test, scope), *arms)]
        case tree.For(binders, body):
            inner = scope.child()
            bound = domains.bind(binders, inner)
            around = [*around, *(binder.type for binder in bound)]
            domains.within_limit(around, binders[-1].span, unit="rounds")
            return looped(bound, block(body, inner, special, around))
    found = special(node, scope)
    if found is None:
        raise misplaced(node)
    return found


def looped(binders: Sequence[Binder], body: model.Block) -> model.Block:
    for binder in reversed(binders) if body else ():
        body = (model.Loop(body[0].span, binder, body),)
    return body


def target(node: tree.Node, scope: Scope) -> tuple[Variable, Terms, Term]:
    """The variable and indices that a statement writes, and the term that reads them."""
    term = infer(node, scope)
    found = terms.place(term)
    if not found or found[0].previous:
        hint = "only attributes change; a name from `let` or `define` keeps its value"
        raise error("cannot-write", f"`{node.span.text}` cannot be changed", node.span, hint=hint)
    return found[0].variable, found[1], term


def writes(may_write: Callable[[Variable, Terms], bool], hint: str) -> Special:
    """The `next` statement, for a block that may write some variables."""

    def special(node: tree.Node, scope: Scope) -> list[model.Statement] | None:
        if not isinstance(node, tree.Next):
            return None
        variable, indices, term = target(node.target, scope)
        if not may_write(variable, indices):
            reason = {
                "motor": "a motor is chosen by the entity's mechanism",
                "signal": "a signal is worked out afresh at each step",
                "param": "a parameter changes only by `set`, in the protocol",
            }.get(variable.kind, hint)
            message = f"`{node.target.span.text}` cannot be changed here"
            raise error("cannot-write", message, node.target.span, hint=reason)
        if variable.holding and isinstance(term.type, types.Array):
            raise error("cannot-write", "a sparse array is written one cell at a time", node.span)
        value = fit(node.value, term.type, scope, f"`{variable.name}`")
        return [model.Write(node.span, variable, indices, value)]

    return special


def bind_formals(nodes: Sequence[tree.Formal], scope: Scope) -> tuple[Binder, ...]:
    found = [domains.full_type(node.dimensions, node.domain, scope) for node in nodes]
    return tuple(scope.bind(node.name, type) for node, type in zip(nodes, found, strict=True))


def stored_formals(nodes: Sequence[tree.Formal], scope: Scope, of: str) -> tuple[Variable, ...]:
    """Arguments that outlast a stage, and so are variables."""
    found = []
    for node in nodes:
        type = domains.full_type(node.dimensions, node.domain, scope)
        found.append(
            Variable(f"{of}.{node.name.text}", "formal", type, node.name.span, scope.owner)
        )
        scope.give(node.name, terms.read(found[-1], node.name.span))
    return tuple(found)

"""Checks inline tests."""

from collections.abc import Mapping

from .. import limits, model, terms, tree, types
from ..diagnostics import SpecError, error, unknown
from ..faults import FAULTS
from ..terms import Binder, Term, Variable
from ..types import REAL, Array
from . import access, domains, measures, statements
from .coercion import cellwise
from .commands import Commands
from .entities import Entity
from .expressions import arithmetic, compare, condition, fit, peers, reduction
from .scope import Scope

_PLACE = access.Place("a test", lambda _: True, access.CLOSE)
_MOST_SHOWN = 16


def test(
    node: tree.Test, outer: Scope, entities: Mapping[str, Entity], commands: Commands
) -> model.Test:
    using = {name.text for name in node.using or ()}
    learners = [name for name, entity in entities.items() if entity.bindings or entity.unbound]
    for name in node.using or ():
        if name.text not in ("protocol", *learners):
            if (lazy := outer.find(name.text)) and lazy.failed:
                raise SpecError
            message = f"`{name.text}` is neither `protocol` nor an entity with a mechanism"
            raise unknown(message, name.text, name.span, ["protocol", *learners])
    if node.fault and node.fault.text not in FAULTS:
        raise unknown("there is no such fault", node.fault.text, node.fault.span, FAULTS)
    protocol = "protocol" in using
    scope = measures.summarising(outer, measures.Summary()) if protocol else outer

    def special(each: tree.Node, inner: Scope) -> list[model.Statement] | None:
        match each:
            case tree.Step(givens, drawing) if not protocol:
                outcomes = tuple(domains.whole(n, inner, "an outcome", 0) for n in drawing or ())
                return [model.Step(each.span, tuple(_given(g, inner) for g in givens), outcomes)]
            case tree.Step():
                raise error(
                    "misplaced", "a test `with protocol` runs the protocol, not steps", each.span
                )
            case tree.Set():
                return [commands.set(each, inner, also="clock")]
            case tree.Expect():
                return list(_expect(each.condition, each.within, inner))
            case tree.Repeat(count, body):
                times = types.Int(1, domains.whole(count, inner, "the count", 1))
                domains.within_limit([times], count.span, limits.CELLS)
                return list(
                    statements.looped([Binder("_", times)], statements.block(body, inner, special))
                )
        return commands(each, inner)

    body = statements.block(node.body, scope, special)
    access.police(body, _PLACE, scope.context)
    if not protocol and not any(isinstance(n, tree.Step | tree.Expect) for n in tree.walk(node)):
        raise error(
            "missing-value", "this test neither steps nor expects anything", node.title.span
        )
    starts: dict[Variable, Term] = {}
    while body and isinstance(first := body[0], model.Set) and _is_start(first):
        starts[first.variable], body = first.value, body[1:]
    mechanisms = frozenset(learners if protocol else using)
    fault = node.fault.text if node.fault else None
    return model.Test(node.title.text, mechanisms, protocol, fault, starts, body, node.span)


def _is_start(statement: model.Set) -> bool:
    """A test's opening `set` of a parameter gives its starting value, as `--set` does."""
    constant = not terms.reads(statement.value)
    return statement.variable.kind == "param" and not statement.indices and constant


def _given(node: tree.Given, scope: Scope) -> model.Set:
    variable, indices, term = statements.target(node.target, scope)
    if variable.kind != "motor":
        hint = "change anything else with `set`, before the step"
        raise error("cannot-write", "`step` gives values to motors", node.target.span, hint=hint)
    return model.Set(
        node.span, variable, indices, fit(node.value, term.type, scope, f"`{variable.name}`")
    )


def _expect(node: tree.Node, within: tree.Node | None, scope: Scope) -> list[model.Expect]:
    """One expectation for each part of an `and`, so that a failure can show its two sides."""
    span = node.span
    match node:
        case tree.Binary(left, "and", right):
            return _expect(left, within, scope) + _expect(right, within, scope)
        case tree.Binary(left, "==" | "!=" | "<" | "<=" | ">" | ">=" as operator, right):
            sides = peers([left, right], scope, None)
            if within and operator == "==":
                margin = fit(within, REAL, scope, "the margin")
                gap = arithmetic("abs", [arithmetic("-", sides, span)], span)
                test = cellwise([gap], lambda cell: compare("<=", cell, margin, span=span), span)
                test = reduction("all", test) if isinstance(test.type, Array) else test
            else:
                test = compare(operator, *sides, span=span)
            shown = [
                s
                for s in sides
                if terms.uniform_value(s) is None and not isinstance(s, terms.Table)
            ]
            return [
                model.Expect(
                    span, test, tuple(s for s in shown if types.cells(s.type) <= _MOST_SHOWN)
                )
            ]
    if within:
        raise error("misplaced", "`within` goes with `==`", within.span)
    return [model.Expect(span, condition(node, scope), ())]

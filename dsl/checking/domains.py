"""Checks domains, dimensions, and declarations of the form `name[dimensions]: domain = value`."""

import math
from collections.abc import Iterable, Sequence

from .. import limits, terms, tree, types
from ..diagnostics import error, suggestion
from ..source import Span
from ..terms import Binder, Over, Term
from ..types import INT, Enum, Int, IntSet, Real, Type
from ..variants import duplicate
from . import constants, expressions
from .advice import OURS
from .coercion import coerce
from .scope import Lazy, Scope

_MOST_AXES = 8


def domain(node: tree.Node, scope: Scope) -> Type:
    match node:
        case tree.Name(text) if lazy := scope.find_domain(text):
            return scope.use(lazy, node.span)
        case tree.Name(text):
            known = [name for each in scope.chain() for name in each.domains]
            usual = {"float": "real", "double": "real", "number": "real", "numeric": "real"}
            near = suggestion(usual.get(text, text), known) or suggestion(text, known)
            label = f"did you mean `{usual[text]}`?" if text in usual else near
            raise error(
                "unknown-name", f"there is no type `{text}`", node.span, label, OURS.get(text, "")
            )
        case tree.Range():
            return _between(INT, node.low, node.high, node.span, scope)
        case tree.Bounded(base, ends):
            return _between(_bare(base, scope), ends.low, ends.high, node.span, scope)
        case tree.HalfBounded(base, operator, bound):
            low, high = (bound, None) if operator[0] == ">" else (None, bound)
            closed = _between(_bare(base, scope), low, high, node.span, scope)
            return closed if "=" in operator else _opened(closed, operator)
        case tree.SetOf():
            return _set(node, scope)
    hint = "a domain is `bool`, `int`, `real`, a range `0..9`, a set `{a, b}` or a type's name"
    if isinstance(node, tree.Call):
        hint = OURS.get(node.function.span.text, hint)
    raise error("type-mismatch", "this is not a domain", node.span, hint=hint)


def _opened(closed: Type, operator: str) -> Type:
    low, high = types.bounds(closed)
    if isinstance(closed, Int):
        return Int(int(low) + (operator == ">"), int(high) - (operator == "<"))
    if operator == ">":
        return Real(math.nextafter(low, math.inf), high)
    return Real(low, math.nextafter(high, -math.inf))


def _bare(node: tree.Node, scope: Scope) -> Type:
    if (base := domain(node, scope)) not in (INT, types.REAL):
        raise error("type-mismatch", "only `int` and `real` take bounds", node.span)
    return base


def _between(
    base: Type, low: tree.Node | None, high: tree.Node | None, span: Span, scope: Scope
) -> Type:
    def end(node: tree.Node | None, default: types.Number) -> types.Number:
        if node is None:
            return default
        term = expressions.infer(node, scope)
        if base == INT and isinstance(term.type, Real):
            hint = f"for real numbers, write `real in {span.text.removeprefix('int in ')}`"
            raise error("type-mismatch", "a range has whole ends", node.span, hint=hint)
        return constants.fixed(coerce(term, base, "a bound"), scope.context, "a bound")

    least, most = map(end, (low, high), types.bounds(base))
    if least > most:
        raise error(
            "empty-range",
            f"the range {least}..{most} is empty",
            span,
            hint="put the lower end first",
        )
    return Int(int(least), int(most)) if base == INT else Real(least, most)


def labels_of(node: tree.Node | None) -> tuple[str, ...]:
    """The labels of `{a, b}`; nothing if it is a set of numbers or no set."""
    if not isinstance(node, tree.SetOf):
        return ()
    names = [item.text for item in node.items if isinstance(item, tree.Name)]
    return tuple(names) if len(names) == len(node.items) else ()


def _set(node: tree.SetOf, scope: Scope) -> Type:
    if not node.items:
        raise error("empty-range", "this set is empty", node.span)
    members: Sequence[str | int] = labels_of(node)
    for item in node.items if not members else ():
        if isinstance(item, tree.Name) and not scope.find(item.text):
            raise error("type-mismatch", "a set holds labels or whole numbers, not both", item.span)
    members = members or [whole(item, scope, "a member of a set") for item in node.items]
    seen: dict[str | int, Span] = {}
    for member, item in zip(members, node.items, strict=True):
        if member in seen:
            raise duplicate(f"`{member}`", item.span, seen[member])
        seen[member] = item.span
    if labels := labels_of(node):
        return next((e for e in scope.context.enums[labels[0]] if e.labels == labels), Enum(labels))
    return IntSet(tuple(sorted(map(int, members))))


def whole(node: tree.Node, scope: Scope, what: str, least: int = INT.low) -> int:
    """A whole number that is known before the run."""
    return int(constants.fixed(expressions.fit(node, Int(least), scope, what), scope.context, what))


def finite(node: tree.Node, scope: Scope) -> Type:
    found = domain(node, scope)
    if not types.is_finite(found):
        message = f"`{types.describe(found)}` cannot be counted through"
        raise error("type-mismatch", message, node.span, hint="use a range or a set of labels")
    return found


def bind(nodes: Iterable[tree.Node], scope: Scope) -> list[Binder]:
    """A binder for each dimension. The named ones are added to the scope.

    A type of arrays, such as a position on a grid, stands for one dimension for each cell.
    """
    found = []
    for node in nodes:
        name, extent = (node.name, node.domain) if isinstance(node, tree.Binder) else (None, node)
        type = domain(extent, scope)
        if isinstance(type, types.Array) and types.is_finite(part := types.scalar(type)):
            within_limit(types.dimensions(type), extent.span, _MOST_AXES)
            parts = [Binder(name.text if name else "_", part) for _ in range(types.cells(type))]
            if name:
                scope.give(
                    name,
                    terms.Items(type, name.span, tuple(terms.local(p, name.span) for p in parts)),
                )
            found += parts
        else:
            type = finite(extent, scope)
            found.append(scope.bind(name, type) if name else Binder("_", type))
    return found


def run_through(nodes: Iterable[tree.Binder], scope: Scope) -> tuple[Over, ...]:
    """Like `bind`, but the ends of a range may be worked out during the run."""
    found = []
    for node in nodes:
        if isinstance(node.domain, tree.Range):
            low, high = ends(node.domain, scope)
            type = Int(int(types.bounds(low.type)[0]), int(types.bounds(high.type)[1]))
            if not isinstance(low, terms.Const) or not isinstance(high, terms.Const):
                wide = type if type.low <= type.high else INT
                found.append(Over(scope.bind(node.name, wide), (low, high)))
                continue
        found += map(Over, bind([node], scope))
    fixed = [over.binder.type for over in found if not over.ends]
    within_limit(fixed, node.span, unit="rounds")
    return tuple(found)


def ends(node: tree.Range, scope: Scope) -> tuple[Term, Term]:
    low, high = (expressions.infer(end, scope) for end in (node.low, node.high))
    for end in (low, high):
        coerce(end, INT, "the end of a range")
    return low, high


def within_limit(
    dimensions: Sequence[Type], span: Span, most: int = limits.CELLS, unit: str = "cells"
) -> None:
    if (count := math.prod(map(types.size, dimensions))) > most:
        raise error("limit", f"this has {count:,} {unit}, and the limit is {most:,}", span)


def full_type(dimensions: tree.Nodes, element: tree.Node, scope: Scope) -> Type:
    inner = scope.child()
    type = types.array([binder.type for binder in bind(dimensions, inner)], domain(element, scope))
    within_limit(types.dimensions(type), (dimensions[-1] if dimensions else element).span)
    return type


def bind_named(dimensions: tree.Nodes, scope: Scope) -> tuple[list[Binder], list[Type]]:
    """Binders up to the last named dimension, and the dimensions that the value must have."""
    named = max(
        (n + 1 for n, each in enumerate(dimensions) if isinstance(each, tree.Binder)), default=0
    )
    return bind(dimensions[:named], scope), [each.type for each in bind(dimensions[named:], scope)]


def valued(
    dimensions: tree.Nodes, element: tree.Node | None, value: tree.Node, scope: Scope, what: str
) -> Term:
    """The whole value of a declaration: cell by cell over its named dimensions."""
    inner = scope.child()
    binders, rest = bind_named(dimensions, inner)
    if element:
        term = expressions.fit(value, types.array(rest, domain(element, scope)), inner, what)
    else:
        term = expressions.infer(value, inner, types.array(rest, INT) if rest else None)
        term = coerce(term, types.array(rest, types.scalar(term.type)), what) if rest else term
    return terms.build(binders, term)


def declare_type(node: tree.TypeName, scope: Scope) -> None:
    def make() -> Type:
        if node.domain is None:
            hint = f"say what it holds, as in `type {node.name.text} = {{low, high}}`"
            raise error(
                "missing-value", f"type `{node.name.text}` has no domain", node.span, hint=hint
            )
        found = full_type(node.dimensions, node.domain, scope)
        return Enum(found.labels, node.name.text) if isinstance(found, Enum) else found

    scope.domains[node.name.text] = Lazy(scope.context, node.name, make)


def learn_labels(declarations: Iterable[tree.Node], scope: Scope) -> None:
    """Note every enumeration that is declared, so that labels can be used before their types."""
    nodes = list(tree.walk(*declarations))
    for node in sorted(nodes, key=lambda node: not isinstance(node, tree.TypeName)):
        name = node.name.text if isinstance(node, tree.TypeName) else ""
        dimensions = [getattr(each, "domain", each) for each in getattr(node, "dimensions", ())]
        declares = not isinstance(node, tree.Binder | tree.Membership)
        for each in [getattr(node, "domain", None), *dimensions] if declares else []:
            if labels := labels_of(each):
                scope.context.learn(Enum(labels, name))

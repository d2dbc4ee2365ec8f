"""Checks arrays, joint values and maps as they are written out."""

from .. import terms, tree, types
from ..diagnostics import error, listing, unknown
from ..source import Span
from ..terms import Term
from ..types import Array, Enum, Int, Joint, Type
from ..variants import duplicate
from . import constants, domains, expressions
from .coercion import coerce, common, flatten, mismatch
from .scope import Scope


def array(node: tree.Array, scope: Scope, hint: Type | None) -> Term:
    index, element = (hint.index, hint.element) if isinstance(hint, Array) else (None, hint)
    items = node.items
    if not items:
        raise error("empty-range", "this array is empty", node.span)
    if isinstance(items[0], tree.Generator):
        return _comprehension(items[0], scope, hint, node.span)
    if named := [item for item in items if isinstance(item, tree.Named)]:
        if len(named) < len(items):
            raise error("type-mismatch", "name every cell of an array, or none", node.span)
        index, items = _keyed(named, index, node.span)
    elif index is None or types.size(index) != len(items):
        index = Int(0, len(items) - 1)
    element, parts = common(expressions.peers(items, scope, element), "the cells of an array")
    type = Array(index, element)
    domains.within_limit(types.dimensions(type), node.span)
    return constants.items(type, parts, node.span)


def _keyed(items: list[tree.Named], index: Type | None, span: Span) -> tuple[Enum, tree.Nodes]:
    given: dict[str, tree.Named] = {}
    for item in items:
        if (first := given.setdefault(item.name.text, item)) is not item:
            raise duplicate(f"`{item.name.text}`", item.name.span, first.name.span)
    index = index if isinstance(index, Enum) else Enum(tuple(given))
    for label, item in given.items():
        if label not in index.labels:
            message = f"`{label}` is not a label of {types.describe(index)}"
            raise unknown(message, label, item.name.span, index.labels)
    if missing := [label for label in index.labels if label not in given]:
        raise error("missing-value", f"this array has no cell for {listing(missing)}", span)
    return index, tuple(given[label].value for label in index.labels)


def _comprehension(node: tree.Generator, scope: Scope, hint: Type | None, span: Span) -> Term:
    if node.condition:
        message = "an array has a fixed size, so `where` cannot leave cells out"
        raise error("misplaced", message, node.condition.span, hint="use `if ... then ... else`")
    inner = scope.child()
    binders = domains.bind(node.binders, inner)
    for _ in binders:
        hint = hint.element if isinstance(hint, Array) else hint
    built = terms.build(binders, expressions.infer(node.value, inner, hint))
    domains.within_limit(types.dimensions(built.type), span)
    return built


def joint(node: tree.Joint, scope: Scope, hint: Type | None) -> Term:
    hint = hint and types.scalar(hint)
    if isinstance(hint, Joint) and len(hint.parts) == len(node.parts):
        pairs = zip(node.parts, hint.parts, strict=True)
        parts = [expressions.fit(part, type, scope, "this part") for part, type in pairs]
        return constants.pack(hint, parts, node.span)
    return joined([expressions.infer(part, scope) for part in node.parts], node.span)


def joined(parts: list[Term], span: Span) -> Term:
    """The cells of all the parts as one value of a finite domain."""
    for part in parts:
        if not types.is_finite(types.scalar(part.type)):
            hint = "declare a finite domain for it, in a `sense` or `define`. Decimals take a point"
            raise mismatch(part, "of a finite domain", "each part of a joint value", hint)
        domains.within_limit(types.dimensions(part.type), part.span, 64)
    cells = [cell for part in parts for cell in flatten(part)]
    type = joint_type([cell.type for cell in cells], span)
    return constants.pack(type, cells, span)


def joint_type(parts: list[Type], span: Span) -> Joint:
    if types.size(type := Joint(tuple(parts))) > 2**62:
        raise error("limit", "these have more than 2^62 combinations", span)
    return type


def grid(node: tree.Map, scope: Scope, hint: Type | None) -> Term:
    """A map is indexed `[x, y]`, from its top left. Spaces in it are only layout."""
    element = hint and types.scalar(hint)
    found = expressions.peers([key.value for key in node.keys], scope, element)
    type, meanings = common(found, "the entries of a legend")
    legend: dict[str, types.Number] = {}
    for key, meaning in zip(node.keys, meanings, strict=True):
        if len(key.symbol.text) != 1 or key.symbol.text.isspace() or key.symbol.text in legend:
            message = "each entry of a legend has its own single character, which is not a space"
            raise error("bad-map", message, key.symbol.span)
        scalar = coerce(meaning, types.scalar(type), "an entry of a legend")
        legend[key.symbol.text] = constants.fixed(scalar, scope.context, "a legend")
    rows = ["".join(row.text[1:].split()) for row in node.rows]
    for row, cells in zip(node.rows, rows, strict=True):
        if len(cells) != len(rows[0]) or not cells:
            message = f"this row has {len(cells)} cells, and the first has {len(rows[0])}"
            raise error("bad-map", message, row.span)
        for symbol in cells:
            if symbol not in legend:
                start = row.span.start + row.text.index(symbol, 1)
                at = Span(row.span.source, start, start + 1)
                raise error("bad-map", f"`{symbol}` is not in the legend", at)
    sizes = (len(rows[0]), len(rows))
    declared = hint and types.shape(hint) == sizes and types.dimensions(hint)
    whole = types.array(declared or [Int(0, size - 1) for size in sizes], type)
    return terms.Table(whole, node.span, tuple(legend[r[x]] for x in range(sizes[0]) for r in rows))

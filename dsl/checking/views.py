"""Checks views, which say how `trace` draws the world."""

from .. import model, terms, tree, types
from ..diagnostics import error, unknown
from . import access, constants, domains
from .coercion import numbers
from .expressions import condition, infer
from .scope import Scope

COLOURS = ("black", "blue", "cyan", "green", "grey", "magenta", "orange", "red", "white", "yellow")
_MOST_CELLS = 100_000


def view(node: tree.View, outer: Scope) -> model.View:
    scope = outer.child()
    binders = domains.bind(node.dimensions, scope)
    dimensions = tuple(binder.type for binder in binders)
    if len(binders) not in (1, 2):
        hint = f"write `view {node.name.text}[x in 0..9, y in 0..9]`"
        raise error("bad-index", "a view has one or two dimensions", node.name.span, hint=hint)
    domains.within_limit(dimensions, node.name.span, _MOST_CELLS)
    layers = []
    for layer in node.layers:
        with scope.context.attempt():
            if isinstance(layer, tree.Shade):
                [darkness] = numbers([infer(layer.value, scope)], "a shade", as_real=True)
                layers.append(model.Layer("shade", "", "", terms.build(binders, darkness)))
                continue
            colour = layer.colour.text if layer.colour else ""
            if layer.colour and colour not in COLOURS:
                raise unknown(f"there is no colour `{colour}`", colour, layer.colour.span, COLOURS)
            where = (
                condition(layer.condition, scope)
                if layer.condition
                else constants.truth(True, layer.span)
            )
            for symbol, shown in _symbols(layer, scope):
                term = terms.build(binders, constants.both(where, shown, layer.span))
                layers.append(model.Layer(layer.kind, symbol, colour, term))
    access.police(
        layers, access.Place("a view", lambda _: True, access.CLOSE, False), scope.context
    )
    return model.View(node.name.text, dimensions, tuple(layers))


def _symbols(layer: tree.Layer, scope: Scope) -> list[tuple[str, terms.Term]]:
    """Each symbol of a layer, and when it is the one to draw."""
    text, span = layer.symbol.text, layer.symbol.span
    if not text.isprintable() or not (layer.by or 1 <= len(text) <= 2):
        raise error("bad-map", "a view draws one or two characters in a cell", span)
    if layer.by is None:
        return [(text, constants.truth(True, span))]
    value = infer(layer.by, scope)
    if not types.is_finite(value.type) or types.size(value.type) != len(text):
        message = f"give one character for each value of {types.describe(value.type)}"
        raise error("bad-map", message, span, hint="a space draws nothing")
    pairs = zip(text, types.values(value.type), strict=True)
    return [
        (symbol, constants.operate("==", [value, terms.Const(value.type, span, at)], span))
        for symbol, at in pairs
        if symbol != " "
    ]

"""Checks views, which say how `trace` draws the world."""

from .. import model, terms, tree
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
            if not 1 <= len(layer.symbol.text) <= 2 or not layer.symbol.text.isprintable():
                raise error(
                    "bad-map", "a view draws one or two characters in a cell", layer.symbol.span
                )
            where = (
                condition(layer.condition, scope)
                if layer.condition
                else constants.truth(True, layer.span)
            )
            layers.append(
                model.Layer(layer.kind, layer.symbol.text, colour, terms.build(binders, where))
            )
    access.police(
        layers, access.Place("a view", lambda _: True, access.CLOSE, False), scope.context
    )
    return model.View(node.name.text, dimensions, tuple(layers))

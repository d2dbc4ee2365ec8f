"""Draws a view as rows of characters. It can be read without its colours."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size

from ...dsl.excerpts import Piece
from ...interpreter.tracing.records import Picture

_STYLES = {"black": "bright_black", "grey": "grey58", "orange": "dark_orange"}
"""Where Rich has another name, or the colour would be lost on a dark background."""
_SHADES, _PLAIN_SHADES = " ░▒▓█", " :+*#"


def rows(picture: Picture, width: int | None = None, plain: bool = False) -> list[list[Piece]]:
    """Cells are two columns wide where that fits, so that they look square. If even one column
    each does not fit, a character stands for a square of cells. `plain` shades in ASCII."""
    layers = [cells.reshape(len(cells), -1) for cells in picture.layers]
    if not layers:
        return []
    across = len(layers[0])
    widest = max(cell_len(layer.symbol) for layer in picture.view.layers)
    columns = 2 if width is None or 2 * across <= width or widest > 1 else 1
    scale = -(-across // max(1, width // columns)) if width else 1
    palette: list[Piece] = [(" " * columns, "")]
    canvas = np.zeros_like(_shrunk(layers[0], scale), np.int64)
    for layer, cells in zip(picture.view.layers, layers, strict=True):
        cells = _shrunk(cells, scale)
        if layer.kind == "shade":
            marks = [(c * columns, "") for c in (_PLAIN_SHADES if plain else _SHADES)[1:]]
            low, high = min(cells.min(), 0), max(cells.max(), 1)
            cells = np.ceil((cells - low) / (high - low) * len(marks)).astype(np.int64)
        else:
            style = _STYLES.get(layer.colour, layer.colour)
            marks = [(set_cell_size(layer.symbol, columns), style)]
        canvas = np.where(cells > 0, len(palette) - 1 + cells, canvas)
        palette += marks
    return [
        [(palette[mark][0] * len(list(run)), palette[mark][1]) for mark, run in groupby(row)]
        for row in canvas.T.tolist()
    ]


def _shrunk(cells: NDArray[Any], scale: int) -> NDArray[Any]:
    """The greatest of each square, so that nothing drawn is lost."""
    for axis in (0, 1):
        cells = np.maximum.reduceat(cells, np.arange(0, cells.shape[axis], scale), axis)
    return cells

"""Writes values as short text: arrays on one line, and what has been learnt as tables and maps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dsl import types
from ...dsl.types import Number, Type
from .narration import Moved, Quantity

_CELLS_IN_A_LINE, _CHANGES, _ROWS, _EXTREMES = 12, 6, 40, 5


@dataclass(frozen=True)
class Writer:
    """With `full`, nothing is rounded or left out."""

    full: bool = False

    def scalar(self, type: Type, value: Number | None, digits: int = 6) -> str:
        type = types.scalar(type)
        if value is None:
            return "unset"
        if isinstance(type, types.Real):
            return repr(float(value)) if self.full else f"{value + 0.0:.{digits}g}"
        # A mechanism in Python can store a number that has no label.
        return types.show(type, value) if types.contains(type, value) else str(value)

    def line(self, quantity: Quantity, labelled: bool = False) -> str:
        type, value = quantity.type, quantity.value
        if isinstance(value, Mapping):
            return f"{len(value):,} of {types.cells(type):,} cells written"
        if self.full or value.size <= _CELLS_IN_A_LINE:
            return self._nested(type, value.tolist(), labelled)
        return self._summary(type, value.ravel())

    def _nested(self, type: Type, value: Any, labelled: bool) -> str:
        if not isinstance(type, types.Array):
            return self.scalar(type, value)
        parts = [self._nested(type.element, each, labelled) for each in value]
        if labelled and isinstance(type.index, types.Enum):
            parts = [f"{a}: {b}" for a, b in zip(type.index.labels, parts, strict=True)]
        return f"[{', '.join(parts)}]"

    def _summary(self, type: Type, cells: NDArray[Any]) -> str:
        size = f"{' x '.join(map(str, types.shape(type)))} cells"
        usual = _commonest(cells)
        others = np.flatnonzero(cells != usual).tolist()
        if not others:
            return f"{size}, all {self.scalar(type, usual)}"
        if len(others) <= _CHANGES:
            named = [
                f"{types.show_cell(type, at)} {self.scalar(type, cells[at], 4)}" for at in others
            ]
            return f"{', '.join(named)}, else {self.scalar(type, usual)}"
        if types.is_number(types.scalar(type)):
            low, high = (self.scalar(type, each, 4) for each in (cells.min(), cells.max()))
            return f"{size} from {low} to {high}, mean {cells.mean():.4g}"
        counts = Counter(cells.tolist()).most_common()
        shown = [f"{times} {self.scalar(type, each)}" for each, times in counts[:_CHANGES]]
        return f"{size}: {', '.join(shown + ['...'] * (len(counts) > _CHANGES))}"

    def changes(self, moved: Sequence[Moved]) -> Iterator[str]:
        for name in dict.fromkeys(each.name for each in moved):
            [type] = {each.type for each in moved if each.name == name}
            cells = [cell for each in moved if each.name == name for cell in each.cells]
            if (places := len({at for at, _, _ in cells})) > _CHANGES and not self.full:
                yield f"{name} in {places:,} of {types.cells(type):,} cells"
                continue
            for at, before, after in cells:
                old, new = (self.scalar(type, each) for each in (before, after))
                if old == new:
                    old, new = repr(before), repr(after)
                yield f"{name}{types.show_cell(type, at)} {old} -> {new}"

    def table(self, quantity: Quantity, width: int) -> list[str]:
        """A heading, which is all there is for a small value, and then indented lines."""
        type, value = quantity.type, quantity.value
        domains = types.dimensions(type)
        if isinstance(value, Mapping):
            heading = self.line(quantity)
            body = self._listed(type, list(value), np.array(list(value.values())))
        elif value.size > 1 and (value == value.flat[0]).all() and not self.full:
            heading, body = self._summary(type, value.ravel()), []
        elif value.ndim < 2 and value.size <= 2 * _CELLS_IN_A_LINE and not _is_joint(domains):
            heading, body = self._nested(type, value.tolist(), labelled=True), []
        elif value.ndim == 2 and all(map(types.is_whole, domains)) and _has_labels(type):
            heading, body = self._map(type, value)
        else:
            heading, body = self._rows(type, value)
        too_large = len(body) > _ROWS + 1 or any(len(each) + 2 > width for each in body)
        if too_large and not self.full and not isinstance(value, Mapping):
            cells = value.ravel()
            usual = _commonest(cells)
            unusual = np.flatnonzero(cells != usual)
            heading, body = self._summary(type, cells), []
            if len(cells) - len(unusual) == 1:
                body = self._listed(type, range(len(cells)), cells)
            elif len(unusual) > _CHANGES:
                body = self._listed(type, unusual.tolist(), cells[unusual])
                body.append(
                    f"the other {len(cells) - len(unusual):,} are {self.scalar(type, usual, 4)}"
                )
        return [f"{quantity.name} = {heading}", *(f"  {each}".rstrip() for each in body)]

    def _listed(self, type: Type, positions: Sequence[int], values: NDArray[Any]) -> list[str]:
        """Cells one to a line. Of many numbers, the greatest and the least."""

        def row(at: int) -> list[str]:
            return [types.show_cell(type, positions[at]), self.scalar(type, values[at], 4)]

        if self.full or len(values) <= 4 * _EXTREMES:
            return _aligned([row(at) for at in range(len(values))])
        order = np.arange(len(values)) if _has_labels(type) else np.argsort(-values, kind="stable")
        gap = [f"... {len(values) - 2 * _EXTREMES:,} more", ""]
        return _aligned([*map(row, order[:_EXTREMES]), gap, *map(row, order[-_EXTREMES:])])

    def _rows(self, type: Type, value: NDArray[Any]) -> tuple[str, list[str]]:
        """The last dimension runs across. Rows that hold only the commonest value are left out."""
        domains = types.dimensions(type)
        across = domains[-1:] if value.ndim > 1 else ()
        down = types.array(domains[: len(domains) - len(across)], types.BOOL)
        rows = value.reshape(types.cells(down), -1)
        usual, kept = _commonest(value.ravel()), np.arange(len(rows))
        if not self.full and len(rows) > _CELLS_IN_A_LINE:
            used = np.flatnonzero((rows != usual).any(1))
            kept = used if len(rows) - len(used) > 1 else kept
        heading = f"{' x '.join(map(str, value.shape))} cells"
        heading += f"; those not shown are {self.scalar(type, usual, 4)}" * (len(kept) < len(rows))
        # One row and column more than can be shown are enough to tell that it is too large.
        most = None if self.full else _ROWS + 2
        lines = [["", *types.cell_labels(across)[:most]]] * len(across)
        lines += [
            [types.show_cell(down, at)[1:-1], *(self._in_table(type, x) for x in rows[at, :most])]
            for at in kept[:most].tolist()
        ]
        return heading, _aligned(lines)

    def _in_table(self, type: Type, value: Number) -> str:
        is_false = types.scalar(type) == types.BOOL and not value
        return "." if is_false else self.scalar(type, value, 4)

    def _map(self, type: Type, value: NDArray[Any]) -> tuple[str, list[str]]:
        """Drawn as a spec draws a map, [x, y] from the top left, and cut down to what varies."""
        usual = _commonest(value.ravel())
        symbols = {usual: "."}
        for each in np.unique(value[value != usual]).tolist():
            letters = "#" if types.scalar(type) == types.BOOL else self.scalar(type, each)
            offered = chain(letters.strip("("), map(chr, count(ord("A"))))
            symbols[each] = next(
                c for c in offered if c.isprintable() and c not in symbols.values()
            )
        spans = [np.flatnonzero((value != usual).any(axis)) for axis in (1, 0)]
        xs, ys = (
            range(size) if self.full else range(used[0], used[-1] + 1)
            for used, size in zip(spans, value.shape, strict=True)
        )
        x_labels, y_labels = map(types.values, types.dimensions(type))
        key = ", ".join(f"{s} {self.scalar(type, each)}" for each, s in symbols.items())
        lines = [["", *(str(x_labels[x]) for x in xs)]]
        lines += [[str(y_labels[y]), *(symbols[value[x, y]] for x in xs)] for y in ys]
        return f"a map, first index across: {key}", _aligned(lines, " ")


def _is_joint(domains: Sequence[Type]) -> bool:
    return any(isinstance(each, types.Joint) for each in domains)


def _has_labels(type: Type) -> bool:
    return not types.is_number(types.scalar(type))


def _commonest(cells: NDArray[Any]) -> Number:
    found, counts = np.unique(cells, return_counts=True)
    value: Number = found[counts.argmax()].item()
    return value


def _aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        gap.join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in rows
    ]

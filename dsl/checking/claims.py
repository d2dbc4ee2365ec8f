"""Checks claims, and the `for LEVEL` that says which conditions a claim or test is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from .. import model, tree, types
from ..diagnostics import SpecError, error, listing, unknown
from ..model import Selection
from ..terms import Term, Variable
from ..types import REAL, Real
from . import constants, domains, measures
from .coercion import flatten, numbers
from .expressions import fit, infer
from .scope import Scope

_MOST_CELLS = 1000
_METHODS: dict[str | None, Literal["means", "medians", "t", "rank", "every"]] = {
    None: "means",
    "medians": "medians",
    "t test": "t",
    "rank test": "rank",
    "every replicate": "every",
}


@dataclass
class Claims:
    scope: Scope
    factors: Sequence[tree.Factor]
    levels: Selection
    sweeps: Mapping[str, model.Sweep]
    overridden: Mapping[str, Variable]
    """Parameters that the spec sweeps, but the caller has set or swept otherwise."""
    quantities: dict[Term, int] = field(default_factory=dict)

    def selection(self, conditions: Sequence[tree.Condition]) -> dict[str, str]:
        found: dict[str, str] = {}
        for node in conditions:
            name, value = self._condition(node)
            if found.setdefault(name, value) != value:
                message = f"`{name}` cannot be both `{found[name]}` and `{value}`"
                raise error("bad-claim", message, node.span)
        return found

    def _condition(self, node: tree.Condition) -> tuple[str, str]:
        name = node.name.text
        levels = {f.name.text: [level.name.text for level in f.levels] for f in self.factors}
        if node.value is None:
            having = [factor for factor in levels if name in levels[factor]]
            if len(having) > 1:
                hint = f"write {listing((f'{each} = {name}' for each in having), 'or')}"
                raise error(
                    "ambiguous-name", f"several factors have `{name}`", node.span, hint=hint
                )
            if not having:
                known = [level for some in levels.values() for level in some]
                raise unknown(f"no factor has a level `{name}`", name, node.span, known)
            return having[0], name
        if name in levels:
            type: types.Type = types.Enum(tuple(levels[name]), name)
        elif name in self.overridden:
            type = self.overridden[name].type
        elif name in self.sweeps:
            type = self.sweeps[name].variable.type
        else:
            message = f"`{name}` is neither a factor nor swept"
            raise unknown(message, name, node.name.span, [*levels, *self.sweeps])
        value = constants.fixed(
            fit(node.value, type, self.scope, f"`{name}`"), self.scope.context, "this"
        )
        if name not in (*levels, *self.overridden) and value not in self.sweeps[name].values:
            raise error(
                "bad-claim", f"the sweep of `{name}` does not have this value", node.value.span
            )
        return name, types.show(type, value)

    def applies(self, selection: Selection) -> bool:
        return all(self.levels.get(name, value) == value for name, value in selection.items())

    def claim(self, node: tree.Claim) -> model.Claim:
        selection = self.selection(node.conditions)
        relations = [each for each in node.relations if isinstance(each, tree.Relation)]
        ranges = [each.range for each in node.relations if isinstance(each, tree.Between)]
        if ranges and len(node.relations) > 1:
            raise error("bad-claim", "a claim with `in` has no other comparison", ranges[0].span)
        nodes = [node.first, *(each.side for each in relations)]
        sides = [self._contrast(each, node.conditions) for each in nodes]
        between = (self._number(ranges[0].low), self._number(ranges[0].high)) if ranges else None
        if between and between[0] > between[1]:
            raise error("empty-range", "this range is empty", ranges[0].span)
        paired = (node.method or "").startswith("paired")
        claim = model.Claim(
            title=node.title.text,
            published=node.kind == "published",
            selection=selection,
            sides=tuple(sides),
            operators=tuple(each.operator for each in relations),
            between=between,
            within=self._number(node.within, Real(0)) if node.within else None,
            method=_METHODS[node.method and node.method.removeprefix("paired ")],
            paired=paired,
            level=self._level(node.level) if node.level else 0.05,
            reproduced=not node.not_reproduced,
            span=node.span,
        )
        self._check_sense(claim, node)
        return claim

    def _number(self, node: tree.Node, type: Real = REAL) -> float:
        return constants.fixed(fit(node, type, self.scope, "this"), self.scope.context, "this")

    def _level(self, node: tree.Node) -> float:
        if not 0 < (level := self._number(node)) <= 0.5:
            message = "a significance level lies above 0, and is at most 0.5"
            raise error("out-of-domain", message, node.span, hint="for 5%, write `at 0.05`")
        return level

    def _contrast(self, node: tree.Side, shared: tuple[tree.Condition, ...]) -> model.Side:
        if not _has_parts(node):
            return self._side(node, shared)
        shared += node.conditions
        parts = tuple(
            (weight, self._side(part, shared)) for weight, part in self._weighted(node.value, 1)
        )
        labels = max((part.labels for _, part in parts), key=len)
        return model.Side(
            " ".join(node.span.text.split()), self.selection(shared), labels, parts=parts
        )

    def _weighted(self, node: tree.Node, weight: float) -> list[tuple[float, tree.Among]]:
        match node:
            case tree.Among():
                return [(weight, node)]
            case tree.Unary("-", operand):
                return self._weighted(operand, -weight)
            case tree.Binary(left, "+" | "-" as sign, right):
                return self._weighted(left, weight) + self._weighted(
                    right, weight * float(f"{sign}1")
                )
            case tree.Binary(left, "*", right) if not _has_parts(left):
                return self._weighted(right, weight * self._number(left))
            case tree.Binary(left, "*", right) if not _has_parts(right):
                return self._weighted(left, weight * self._number(right))
            case tree.Binary(left, "/", right) if not _has_parts(right) and self._number(right):
                return self._weighted(left, weight / self._number(right))
        if isinstance(node, tree.Number):
            message = "a constant cannot be added to parts from different conditions"
            raise error("bad-claim", message, node.span, hint="move it to the other side")
        message = "parts from different conditions can only be added, subtracted and scaled"
        hint = (
            "give each part its own `(... for LEVEL)`; for a ratio, write `a for x > 2 * b for y`"
        )
        raise error("bad-claim", message, node.span, hint=hint)

    def _side(self, node: tree.Side | tree.Among, shared: tuple[tree.Condition, ...]) -> model.Side:
        selection, text = self.selection(shared + node.conditions), " ".join(node.span.text.split())
        context = self.scope.context
        before = len(context.problems)
        try:
            term = infer(node.value, measures.summarising(self.scope, measures.Summary()))
            measures.police_summary(term, [], self.scope)
            domains.within_limit(types.dimensions(term.type), node.span, _MOST_CELLS)
            cells = [
                numbers([cell], "a side of a claim", as_real=True)[0] for cell in flatten(term)
            ]
        except SpecError:
            if self.applies(selection):
                raise
            del context.problems[before:]
            return model.Side(text, selection)
        labels = tuple(types.cell_labels(types.dimensions(term.type)))
        known = [each for cell in cells for each in constants.cells_of(cell) or ()]
        if len(known) == len(cells):
            return model.Side(text, selection, labels, constants=tuple(known))
        # Even a side about other conditions gets columns, so that conditions share compiled code.
        columns = [self.quantities.setdefault(cell, len(self.quantities)) for cell in cells]
        return model.Side(text, selection, labels, tuple(columns))

    def _check_sense(self, claim: model.Claim, node: tree.Claim) -> None:
        def refuse(message: str, hint: str = "") -> SpecError:
            return error("bad-claim", message, node.first.span, hint=hint)

        equates = "==" in claim.operators
        if claim.within is not None and not equates:
            raise refuse("`within` goes with `==`")
        exact = claim.method in ("every", "medians") or not claim.reproduced
        if equates and claim.within is None and not (exact and claim.method not in ("t", "rank")):
            raise refuse("say how near is equal", "add `within MARGIN`, or `by every replicate`")
        if all(side.constants for side in claim.sides):
            raise refuse("this claim reads no measure")
        parts = [part for side in claim.sides for _, part in side.weighted]
        if len({len(part.labels) for part in parts} - {0, 1}) > 1:
            raise refuse("the sides of this claim have different numbers of cells")
        if any(part.constants for side in claim.sides for _, part in side.parts):
            raise refuse("each part with its own `for` must read a measure")
        unmatched = [factor.name.text for factor in self.factors if not factor.matched]
        pairs: list[tuple[model.Side, ...]] = list(pairwise(claim.sides))
        for pair in pairs or [claim.sides]:
            if all(side.constants for side in pair):
                raise refuse("this claim compares two constants")
            drawn = [
                [part.selection for _, part in side.weighted] for side in pair if not side.constants
            ]
            every = [selection for side in drawn for selection in side]
            if any(selection.keys() != every[0].keys() for selection in every):
                raise refuse("both sides must name levels of the same factors")
            apart = [name for name in unmatched if len({each.get(name) for each in every}) > 1]
            if apart and (claim.paired or claim.method == "every"):
                hint = f"use an unpaired test, or declare `factor {apart[0]} matched`"
                raise refuse(
                    f"the levels of `{apart[0]}` have different subjects, who cannot be paired",
                    hint,
                )
            if not apart and len(drawn) > 1 and claim.method in ("t", "rank") and not claim.paired:
                hint = f"write `by paired {claim.method} test`"
                raise refuse(
                    "both sides come from the same subjects, so they are not independent", hint
                )
            mixed = any(
                len({each.get(name) for each in side}) > 1 for side in drawn for name in apart
            )
            if mixed and claim.method in ("rank", "medians"):
                raise refuse(
                    "a sum over different subjects has a mean, but no ranks", "use `by t test`"
                )


def _has_parts(node: tree.Node) -> bool:
    return any(isinstance(each, tree.Among) for each in tree.walk(node))

"""Compares two experiments, condition by condition, and lists the declarations that changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Literal

from .. import tree as t
from .. import types
from ..experiment import Experiment
from ..source import Span
from ..variants import name_of
from .differences import Difference, described_edits, retied, shown
from .edits import edits
from .normal_form import unordered
from .outline import Key, Outline, Part
from .pairing import Design, Pair, described, pairs
from .reach import GROUPS, Group, Reach
from .renames import Rename, changes_draws, find_renames, streams

Kind = Literal["changed", "added", "removed", "renamed", "reordered"]


@dataclass(frozen=True)
class Change:
    """What became of one declaration. `before` and `after` are where it stands on each side."""

    kind: Kind
    key: Key
    summary: str
    before: Span | None
    after: Span | None
    differences: tuple[Difference, ...]
    group: Group = "world"
    measures: tuple[str, ...] = ()
    """The measures that it can reach."""
    draws: bool = False
    """Whether, by a name or a position, it gives the same subjects other random numbers."""
    where: str = ""
    """The conditions that have it, unless all do."""
    pairs: tuple[Pair, ...] = ()
    touches: frozenset[str] = frozenset()
    """The attributes, signals and motors at which it could first show; `protocol`; `learner`."""

    @property
    def in_world(self) -> bool:
        """Whether it is confined to the world and its measures."""
        inside = self.group == "world" or (self.key.kind, self.kind) == ("measure", "changed")
        return inside and not self.touches & {"protocol", "learner"}


def compare(first: Experiment, second: Experiment) -> list[Change]:
    """The changes from one valid experiment to another, by group. None means the same results."""

    @cache
    def between(old: Outline, new: Outline) -> list[Change]:
        return ConditionChanges(old, new).changes()

    before, after = _outlines(first), _outlines(second)
    every = pairs(design(first), design(second))
    merged: dict[object, Change] = {}
    places: dict[object, list[Pair]] = defaultdict(list)
    for pair in every:
        sides = before[frozenset(pair.first.items())], after[frozenset(pair.second.items())]
        for change in between(*sides):
            same = change.key, change.summary, change.before, change.after
            earlier = merged.get(same, change)
            merged[same] = replace(
                earlier,
                measures=tuple(dict.fromkeys(earlier.measures + change.measures)),
                draws=earlier.draws or change.draws,
                touches=earlier.touches | change.touches,
            )
            places[same].append(pair)
    found = [
        replace(each, where=described(places[same], every), pairs=tuple(places[same]))
        for same, each in merged.items()
    ]
    return sorted(found, key=lambda change: GROUPS.index(change.group))


def _outlines(experiment: Experiment) -> dict[frozenset[tuple[str, str]], Outline]:
    """By the levels of each condition. Levels that hold no declarations need none of their own."""
    holding = {
        (factor.name.text, level.name.text)
        for factor in experiment.factors
        for level in factor.levels
        if level.declarations
    }
    alike = defaultdict(list)
    for levels in experiment.crossing:
        alike[frozenset(levels.items() & holding)].append(levels)
    outlines = [Outline(experiment, conditions) for conditions in alike.values()]
    return {frozenset(levels.items()): each for each in outlines for levels in each.conditions}


def design(experiment: Experiment) -> Design:
    """The levels that are kept of each factor."""
    crossing = experiment.crossing
    return {name: list(dict.fromkeys(each[name] for each in crossing)) for name in crossing[0]}


class ConditionChanges:
    """Two conditions, the first with the second's names."""

    def __init__(self, first: Outline, second: Outline) -> None:
        self.first, self.second = first, second
        self.renames, self.old = find_renames(first, second)
        self.new = second.parts
        self.former = dict(zip(self.old, first.parts, strict=True))

    @cached_property
    def reach(self) -> tuple[Reach, Reach]:
        return Reach(self.first), Reach(self.second)

    def changes(self) -> list[Change]:
        found = [*map(self._renamed, self.renames)]
        for key in dict.fromkeys([*self.new, *self.old]):
            old, new = self.old.get(key), self.new.get(key)
            found += self._changed(old, new) if old and new else self._one_sided(key, old, new)
        return [self._placed(each) for each in (*found, *self._orders(), *self._selections())]

    def _placed(self, change: Change) -> Change:
        key, (before, after) = change.key, self.reach
        group = after.group(key) if key in self.new else before.group(self.former[key])
        if change.kind == "renamed" and not change.draws:
            return replace(change, group=group)
        reached, touched = set[Key](), set[Key]()
        if key in self.new:
            reached, touched = after.downstream(key), after.touched(key, self.old)
        if key in self.old:
            later = {was: now for now, was in self.former.items()}
            shared = [was for was, now in later.items() if now in self.new]
            reached |= {later[each] for each in before.downstream(self.former[key])}
            touched |= {later.get(each, each) for each in before.touched(self.former[key], shared)}
        keys = dict.fromkeys([*self.new, *self.old])
        measures = tuple(each.name for each in keys if each.kind == "measure" and each in reached)
        touches = frozenset(each.subject for each in touched)
        return replace(change, group=group, measures=measures, touches=touches)

    def _renamed(self, rename: Rename) -> Change:
        was, now, key = rename.before, rename.after, rename.key
        called = f"{key}: {rename.noun} {was.text}" if rename.inner else replace(key, name=was.text)
        difference = Difference(rename.noun, was.text, now.text, was.span, now.span)
        summary = f"{called} renamed to {shown(now)}"
        draws = changes_draws(rename, *self._streams)
        return Change("renamed", key, summary, was.span, now.span, (difference,), draws=draws)

    @cached_property
    def _streams(self) -> tuple[set[str], set[str]]:
        return streams(self.first), streams(self.second)

    def _one_sided(self, key: Key, old: Part | None, new: Part | None) -> Iterator[Change]:
        part, side, other = (old, self.first, self.new) if old else (new, self.second, self.old)
        assert part
        if part.origin == "registered" or (key.owner and key.owner not in other):
            return
        if side.idle(part):
            return
        span, text = part.written.span, shown(part.written)
        if old:
            difference = Difference("", text, None, span, None)
            yield Change("removed", key, f"{key} removed", span, None, (difference,))
        else:
            difference = Difference("", None, text, None, span)
            yield Change("added", key, f"{key} added", None, span, (difference,))

    def _changed(self, old: Part, new: Part) -> Iterator[Change]:
        # Code that a condition does not use is not checked there, so its normal form is cruder.
        if old.written == new.written and not self.renames and new.key.kind != "data":
            return
        if new.key.kind == "define" and (self.first.idle(old) or self.second.idle(new)):
            return
        key, nodes = new.key, self._with_defaults(old.node, new.node)
        swept = self.former[key].name in self.first.swept or key.name in self.second.swept
        if (
            swept
            and not key.owner
            and isinstance(old.node, t.Param)
            and isinstance(new.node, t.Param)
        ):
            # A sweep replaces the value, and is compared itself.
            nodes = replace(old.node, value=None), replace(new.node, value=None)
        found = list(described_edits(edits(*nodes), self.first, self.second))
        if isinstance(old.node, t.Data):
            found += self._cells(self.former[key].name, key.name)
        draws = not found and self._keys(old.node, self.first) != self._keys(new.node, self.second)
        if found or draws:
            stored = key.kind in ("attribute", "motor", "timer", "param")
            listed = [*map(str, found[:3]), *[f"and {len(found) - 3} more"] * (len(found) > 3)]
            summary = f"{key.subject if stored else key}: {'; '.join(listed)}"
            summary = retied(*nodes, (part.alone for part in self.new.values())) or summary
            summary += "the same, but for the order or naming of what draws" * draws
            kind: Kind = "reordered" if all(each.order for each in found) else "changed"
            spans = old.written.span, new.written.span
            yield Change(kind, key, summary, *spans, tuple(found), draws=draws)

    def _with_defaults(self, old: t.Node, new: t.Node) -> tuple[t.Node, t.Node]:
        """An argument that only one `gamma` gives is compared with the other's default."""
        if not isinstance(old, t.Gamma) or not isinstance(new, t.Gamma):
            return old, new
        if old.mechanism != new.mechanism:
            return old, new
        given = {name_of(each) for node in (old, new) for each in node.arguments or ()}

        def filled(node: t.Gamma, side: Outline) -> t.Node:
            missing = given - set(map(name_of, node.arguments or ()))
            more = [value for name, value in side.defaults(node).items() if name in missing]
            return replace(node, arguments=unordered([*(node.arguments or ()), *more]))

        return filled(old, self.first), filled(new, self.second)

    def _keys(self, node: t.Node, side: Outline) -> list[str]:
        """The names of its draws; only their positions, if a rename answers for the rest."""
        calls = [each.span for each in t.walk(node) if isinstance(each, t.Call)]
        keys = [side.draws[span] for span in calls if span in side.draws]
        return [key.rpartition("#")[2] for key in keys] if self.renames else keys

    def _cells(self, was: str, now: str) -> Iterator[Difference]:
        old, new = (
            {
                variable.name.rpartition(".")[2]: (variable, cells)
                for variable, cells in side.model.inputs.items()
                if variable.kind == "data" and variable.name.rpartition(".")[0] == name
            }
            for side, name in ((self.first, was), (self.second, now))
        )
        spelt = {each.before.text: each.after.text for each in self.renames}
        for name, (variable, before) in old.items():
            if found := new.get(name) or new.get(spelt.get(name, name)):
                yield from _column(name, (variable.type, before), (found[0].type, found[1]))

    def _orders(self) -> Iterator[Change]:
        """Declarations may come in any order, but for those that `_ranked` lists."""
        old, new = _ranked(self.old), _ranked(self.new)
        for what in (what for what in new if what in old):
            before, after = (
                [k for k in a[what] if k in b[what]] for a, b in ((old, new), (new, old))
            )
            if before != after:
                was, now = next(
                    pair for pair in zip(before, after, strict=True) if len(set(pair)) > 1
                )
                spans = self.old[was].written.span, self.new[now].written.span
                one, two = (", ".join(key.name for key in keys) for keys in (before, after))
                difference = Difference(f"order of {what}", one, two, *spans, order=True)
                yield Change("reordered", now, str(difference), *spans, (difference,))

    def _selections(self) -> Iterator[Change]:
        """The levels and swept values that a side is restricted to."""
        first, second = self.first.experiment, self.second.experiment
        for key in (key for key in self.new if key.kind in ("factor", "sweep") and key in self.old):
            names = self.former[key].name, key.name
            if names[0] in first.only or names[1] in second.only:
                before, after = (
                    ", ".join({**design(side), **side.axes}[name])
                    for side, name in zip((first, second), names, strict=True)
                )
                if before != after:
                    spans = self.old[key].written.span, self.new[key].written.span
                    difference = Difference("chosen", before, after)
                    yield Change("changed", key, f"{key}: {difference}", *spans, (difference,))


_Column = tuple[types.Type, Sequence[types.Number]]


def _column(name: str, first: _Column, second: _Column) -> Iterator[Difference]:
    (_, before), (_, after) = first, second
    if len(before) != len(after):
        yield Difference(f"rows of {name}", str(len(before)), str(len(after)))
    rows = [row for row, (a, b) in enumerate(zip(before, after, strict=False)) if a != b]
    for row in rows[:1]:
        was, now = (types.show(types.scalar(type), cells[row]) for type, cells in (first, second))
        note = f" (and {len(rows) - 1:,} more of its rows)" * (len(rows) > 1)
        yield Difference(f"{name}[{row}]", was, now, note=note)


def _ranked(parts: dict[Key, Part]) -> dict[str, list[Key]]:
    found = defaultdict(list)
    gammas = {key.name.partition("[")[0] for key in parts if key.kind == "gamma"}
    for key, part in parts.items():
        owner = key.owner.name if key.owner else ""
        match part.node if key.kind in ("link", "motor", "param") else None:
            case t.Link(target=target):
                while isinstance(target, t.Call | t.Field | t.Index):
                    target = next(t.children(target))
                found[f"links onto {name_of(target)}"].append(key)
            case t.Attribute("motor") if owner in gammas:
                found[f"motors of {owner}"].append(key)
            case t.Param(_, dimensions, domain) if owner:
                # An inferred type is taken from the first parameter that has it.
                for name in {name_of(getattr(n, "domain", n)) for n in (*dimensions, domain)}:
                    inferred = parts.get(Key("type", name, key.owner))
                    if inferred and vars(inferred.alone)["domain"] is None:
                        found[f"parameters with the type {owner}.{name}"].append(key)
    return found

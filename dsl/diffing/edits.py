"""Finds the smallest parts in which two trees differ. It knows no kind of node, only fields."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from difflib import SequenceMatcher
from itertools import zip_longest

from .. import tree
from .normal_form import Unordered

Value = tree.Node | tree.Nodes | str | None
_MOST_TRIED = 2500
"""Beyond so many pairs of unequal items, they are paired by position and not by likeness."""


@dataclass(frozen=True)
class Turn:
    """A field of two nodes of one kind."""

    before: tree.Node
    after: tree.Node
    field: str


@dataclass(frozen=True)
class Edit:
    """One side is None for an addition or removal. Tuples hold the same nodes in another order."""

    path: tuple[Turn, ...]
    before: Value
    after: Value


def edits(before: Value, after: Value, path: tuple[Turn, ...] = ()) -> Iterator[Edit]:
    """There is at least one unless the two are equal."""
    if before == after:
        return
    if isinstance(before, tuple) and isinstance(after, tuple):
        if Counter(before) == Counter(after):
            yield Edit(path, before, after)
            return
        for old, new in _aligned(before, after):
            yield from edits(old, new, path)
    elif isinstance(before, tree.Node) and isinstance(after, tree.Node) and _akin(before, after):
        for name in (each.name for each in fields(before) if each.compare):
            turn = Turn(before, after, name)
            yield from edits(getattr(before, name), getattr(after, name), (*path, turn))
    else:
        yield Edit(path, before, after)


def _akin(before: tree.Node, after: tree.Node) -> bool:
    """Whether it says more to compare their parts than to show them whole."""
    return (
        type(before) is type(after)
        and any(tree.children(before))
        and getattr(before, "operator", None) == getattr(after, "operator", None)
    )


def _aligned(before: tree.Nodes, after: tree.Nodes) -> Iterator[tuple[Value, Value]]:
    if isinstance(before, Unordered) and isinstance(after, Unordered):
        old, new = Counter(before), Counter(after)
        yield from _likest(list((old - new).elements()), list((new - old).elements()))
    elif len(before) == len(after) and (
        len(before) ** 2 > _MOST_TRIED or sum(map(_differ, before, after)) == 1
    ):
        yield from zip(before, after, strict=True)
    else:
        for tag, i, j, k, n in SequenceMatcher(None, before, after).get_opcodes():
            if tag != "equal":
                yield from zip_longest(before[i:j], after[k:n])


def _differ(before: tree.Node, after: tree.Node) -> bool:
    return before != after


def _likest(before: list[tree.Node], after: list[tree.Node]) -> Iterator[tuple[Value, Value]]:
    if len(before) * len(after) > _MOST_TRIED:
        yield from zip_longest(before, after)
        return
    old, new = dict(enumerate(map(tokens, before))), dict(enumerate(map(tokens, after)))
    scores = [
        (-likeness(old[i], new[j]), i, j)
        for i in old
        for j in new
        if _may_pair(before[i], after[j])
    ]
    for _, i, j in sorted(scores):
        if i in old and j in new:
            del old[i], new[j]
            yield before[i], after[j]
    yield from ((before[i], None) for i in old)
    yield from ((None, after[j]) for j in new)


def _may_pair(before: tree.Node, after: tree.Node) -> bool:
    if isinstance(before, tree.Named) and isinstance(after, tree.Named):
        return before.name == after.name or before.value == after.value
    return type(before) is type(after)


def tokens(node: tree.Node, blank: Collection[str] = ()) -> Counter[tuple[object, ...]]:
    """The kinds and words of a tree's nodes, leaving out some words."""
    return Counter(
        (type(each), *(v for v in vars(each).values() if isinstance(v, str) and v not in blank))
        for each in tree.walk(node)
    )


def likeness(first: Counter[tuple[object, ...]], second: Counter[tuple[object, ...]]) -> float:
    return 2 * (first & second).total() / (first.total() + second.total())

"""Finds what one condition calls by another name than the other does."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from .. import model, terms
from .. import tree as t
from ..variants import kind_of
from .edits import Edit, edits, likeness, tokens
from .outline import Key, Outline, Part, Spellings, own_name

_ALIKE = 0.9
"""How alike two declarations must be to count as one, when no use of the name says so."""
_LOCAL_NOUNS = {t.Let: "local", t.Binder: "index", t.Formal: "argument"}
_LOOSE_NOUNS = {t.Phase: "phase", t.Level: "level", t.InlineTrial: "trial"}


@dataclass(frozen=True)
class Rename:
    noun: str
    before: t.Name | t.Text
    after: t.Name | t.Text
    key: Key
    """The declaration that has the name or holds it, as the second side calls it."""
    inner: bool


def find_renames(first: Outline, second: Outline) -> tuple[list[Rename], dict[Key, Part]]:
    """The renames, and the first side's declarations with the second's names."""
    found: list[Rename] = []
    parts, spellings = first.parts, Spellings()
    words = cache(lambda: _words(first) ^ _words(second))
    loose = cache(_loose)
    taken: set[object] = set()
    while True:
        count = len(found)
        for rename in _candidates(parts, second.parts, words):
            was, now, home = (
                rename.before.text,
                rename.after.text,
                first.homes.get(rename.before.span),
            )
            everywhere = was not in loose(second) and now not in loose(first)
            marks = {(0, home or was), (1, rename.after.span if home else now)}
            if marks & taken or (_captures(rename, parts, first) if home else not everywhere):
                continue
            taken |= marks
            found.append(rename)
            if home:
                spellings.declared[home, was] = now
            if everywhere:
                spellings.loose[was] = now
        if len(found) == count:
            return found, parts
        parts = first.respelt(spellings)


def _words(outline: Outline) -> set[str]:
    return {node.text for node in outline.nodes if isinstance(node, t.Name | t.Text)}


def _loose(outline: Outline) -> set[str]:
    nodes = t.walk(*(each.alone for each in outline.parts.values() if each.origin != "registered"))
    return {n.text for n in nodes if isinstance(n, t.Name) and n.span not in outline.homes}


def _captures(rename: Rename, parts: dict[Key, Part], first: Outline) -> bool:
    """Whether the new name already means something there, so that uses may have changed sense."""
    key = rename.key
    if key.kind in ("rule", "action", "link", "trigger", "trial") and not rename.inner:
        return False
    for part in parts.values():
        scope = part.key == key if rename.inner else key.owner in (None, part.key.owner)
        if scope and part.origin == "own":
            nodes = list(t.walk(part.node))
            dotted = {id(node.name) for node in nodes if isinstance(node, t.Field)}
            uses = (n for n in nodes if n == rename.after and id(n) not in dotted)
            if any(each.span in first.references for each in uses):
                return True
    return False


def _candidates(
    first: dict[Key, Part], second: dict[Key, Part], blank: Callable[[], set[str]]
) -> Iterator[Rename]:
    swaps: Counter[tuple[t.Node, t.Node]] = Counter()
    for key in (key for key in first if key in second and first[key].alone != second[key].alone):
        for edit in edits(first[key].node, second[key].node):
            if isinstance(edit.before, t.Name) and isinstance(edit.after, t.Name):
                swaps[edit.before, edit.after] += 1
                if noun := _declares(edit):
                    yield Rename(noun, edit.before, edit.after, key, True)
    kinds = {k.kind for k in first if k not in second} & {k.kind for k in second if k not in first}
    kinds -= {"rate", "sweep", "senses"}
    gone, come = (
        [
            (part, name, tokens(part.written, blank() | {name.text}))
            for key, part in own.items()
            if key not in other and part.origin != "registered"
            if key.kind in kinds and (name := own_name(part.node))
        ]
        for own, other in ((first, second), (second, first))
    )
    scored = [
        (likeness(a, b), swaps[was, now], Rename(kind_of(new.node), was, now, new.key, False))
        for old, was, a in gone
        for new, now, b in come
        if (old.key.kind, old.key.owner) == (new.key.kind, new.key.owner) and was != now
    ]
    for alike, votes, rename in sorted(scored, key=lambda each: (-each[0], -each[1])):
        if votes or alike >= _ALIKE:
            yield rename


def _declares(edit: Edit) -> str | None:
    """What a changed name is, if this is where it is declared."""
    turn = edit.path[-1]
    if turn.field == "name":
        return (_LOCAL_NOUNS | _LOOSE_NOUNS).get(type(turn.before))
    if turn.field == "modality":
        return "modality"
    if isinstance(turn.before, t.SetOf):
        outer = edit.path[-2]
        if outer.field in ("domain", "dimensions") and not isinstance(outer.before, t.Membership):
            return "label"
    return None


def streams(outline: Outline) -> set[str]:
    """The names from which a condition's random numbers are made."""
    checked = outline.model

    def keys(part: object) -> set[str]:
        found = terms.walk(*model.terms_in(part))
        return {each.key for each in found if isinstance(each, terms.Draw | terms.Pick)}

    found = keys([v for name, v in vars(checked).items() if name not in ("tests", "inputs")])
    found |= {f"{link.name}/{key}" for link in checked.links for key in keys(link.trigger)}
    found |= {rate.variable.name for rate in checked.rates if rate.noise}
    found |= {gamma.name for gamma in checked.gammas if gamma.in_python}
    if found or any(phase.shuffled for phase in checked.phases):
        factors = [each.name.text for each in outline.experiment.factors if not each.matched]
        found |= {f"{name}={each[name]}" for name in factors for each in outline.conditions}
    return found


def changes_draws(rename: Rename, first: set[str], second: set[str]) -> bool:
    """Whether the old name is in streams that only the first has, and the new in the second's."""
    return all(
        any(name.text in re.findall(r"\w+", each) for each in own - other)
        for name, own, other in ((rename.before, first, second), (rename.after, second, first))
    )

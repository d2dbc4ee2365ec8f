"""Says which condition of one experiment is to be compared with which of another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from ..model import Selection

Design = Mapping[str, Sequence[str]]
"""The levels of each factor, or the values of each swept parameter."""
_Match = tuple[Selection, Selection, Selection]


@dataclass(frozen=True)
class Pair:
    first: Selection
    second: Selection
    labels: Selection
    """What sets this pair apart from the others."""


def pairs(first: Design, second: Design) -> list[Pair]:
    """Every condition of either design is in a pair. Levels go by name, or else by position, and
    one with no counterpart meets the other side's first."""
    axes = [list(_levels(a, first, b, second)) for a, b in _factors(first, second)]
    return [
        Pair(*({k: v for match in matches for k, v in match[at].items()} for at in range(3)))
        for matches in product(*axes)
    ]


def _factors(first: Design, second: Design) -> Iterator[tuple[str | None, str | None]]:
    """Factors that only one side has are paired too, or their levels would multiply."""
    extra = [name for name in second if name not in first]
    lone = []
    for name in first:
        twin = name if name in second else None
        twin = twin or next((each for each in extra if second[each] == first[name]), None)
        if twin in extra:
            extra.remove(twin)
        if twin:
            yield name, twin
        else:
            lone.append(name)
    yield from ((name, extra.pop(0) if extra else None) for name in lone)
    yield from ((None, name) for name in extra)


def _levels(a: str | None, first: Design, b: str | None, second: Design) -> Iterator[_Match]:
    if a is None or b is None:
        name = a or b or ""
        for level in (first if a else second)[name]:
            own = {name: level}
            yield own if a else {}, own if b else {}, own
        return
    old, new = first[a], second[b]
    shared = set(old) & set(new)
    gone, come = ([level for level in side if level not in shared] for side in (old, new))
    twins = dict(zip(gone, come, strict=False)) | {level: level for level in shared}
    found = [(level, twins.get(level, new[0])) for level in old]
    for x, y in found + [(old[0], level) for level in come[len(gone) :]]:
        labels = {a: x, b: y} if a != b else {a: x if x == y else f"{x} -> {y}"}
        yield {a: x}, {b: y}, labels


def described(some: Sequence[Pair], every: Sequence[Pair]) -> str:
    """Which pairs these are, as in `learner = causal`; nothing if they are all."""
    if len(some) == len(every):
        return ""
    levels = {
        name: list(dict.fromkeys(pair.labels[name] for pair in some)) for name in every[0].labels
    }
    telling = {n: v for n, v in levels.items() if len(v) < len({p.labels[n] for p in every})}
    if len(some) == sum(all(p.labels[n] in v for n, v in telling.items()) for p in every):
        return " and ".join(f"{name} = {' or '.join(v)}" for name, v in telling.items())
    return "; ".join(" and ".join(f"{n} = {v}" for n, v in p.labels.items()) for p in some)

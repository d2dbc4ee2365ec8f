"""What to say about a name that is unknown: ours for one from Python, R or NetLogo, and no more
than once for a name that is used many times."""

from collections.abc import Iterable
from dataclasses import replace

from ..diagnostics import Diagnostic

_OURS = {
    "T": "write `true`",
    "F": "write `false`",
    "NA None NULL NaN nobody": "there is no missing value; use a label such as `none`, or a `bool`",
    "self this myself": "write an entity's own attributes by their bare names",
    "np numpy math": "functions need no prefix: write `exp(x)`",
    "ticks tick": "the number of steps so far is `step`",
    "ifelse": "write `if CONDITION then A else B`",
    "c list array": "an array goes in square brackets: `[1, 2, 3]`",
    "len nrow": "write `size(...)`",
    "random rand runif": "write `uniform(0, 1)` for a number, or `chance(0.5)` for true or false",
    "rnorm gauss randn": "write `normal(MEAN, SD)`",
    "rbinom bernoulli": "write `chance(P)`",
    "sample choice randint": "write `uniform(1..6)`, `uniform(TYPE)` or `weighted(WEIGHTS)`",
    "sd std var": "for a variance, write `mean(x ^ 2) - mean(x) ^ 2`",
    "pow": "write `x ^ y`",
    "ln": "write `log(x)`",
    "int": "make a number whole with `round`, `floor` or `ceil`",
    "clip": "write `clamp(x, LOW, HIGH)`",
    "range seq": "a range is written `0..9`, and includes both ends",
    "str string character": "there is no text; list labels, as in `{left, right}`",
    "Heading Axis north east south west forward_of left_of right_of": "add `use compass`",
}
OURS = {name: advice for names, advice in _OURS.items() for name in names.split()}
_MOST_LINES = 8


def once_each(problems: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """A declaration that is misspelt or missing is one mistake, however often it is used."""
    groups: dict[object, list[Diagnostic]] = {}
    for at, each in enumerate(problems):
        key = (each.span.source.path, each.span.text) if each.code == "unknown-name" else at
        groups.setdefault(key, []).append(each)
    return tuple(_with_others(*group) for group in groups.values())


def _with_others(first: Diagnostic, *others: Diagnostic) -> Diagnostic:
    lines = sorted({each.span.line for each in others} - {first.span.line})
    if not lines:
        return first
    shown = ", ".join(map(str, lines[:_MOST_LINES])) + ", ..." * (len(lines) > _MOST_LINES)
    note = f"`{first.span.text}` is also used on line{'s' * (len(lines) > 1)} {shown}"
    return replace(first, notes=(*first.notes, note))

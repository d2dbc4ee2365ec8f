"""Puts the edits within one declaration into the language's words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from .. import tree as t
from ..formatting.printer import unparse
from ..source import Span
from ..variants import kind_of, name_of
from .edits import Edit, Turn, Value, edits
from .outline import Outline

_SHORT = 40
"""A value this short is quoted whole, and not just the part of it that changed."""
_QUOTED = 70
_EXPRESSIONS = (
    *(t.Field, t.Index, t.Call, t.During, t.Unary, t.Binary, t.Membership, t.Conditional, t.Match),
    *(t.Arm, t.Joint, t.Array, t.Sampled, t.Binder, t.Generator, t.Key, t.Map, t.Range, t.SetOf),
    *(t.Bounded, t.HalfBounded, t.Side, t.Relation, t.Between, t.Condition, t.Period, t.Formal),
)
_FIELDS = {
    (t.Attribute, "value"): "initial value", (t.Memory, "value"): "initial value",
    (t.Limit, "count"): "length", (t.Claim, "first"): "left side",
    (t.Claim, "relations"): "relation", (t.Claim, "within"): "margin",
    (t.Test, "using"): "with", (t.Replicates, "count"): "",
}  # fmt: skip
_SILENT = ("body", "then", "otherwise", "limit", "arguments", "layers", "shuffled", "matched")


@dataclass(frozen=True)
class Difference:
    """`before` and `after` are text, or None where there is nothing. The spans mark the least
    part of it that changed."""

    what: str
    before: str | None
    after: str | None
    before_span: Span | None = None
    after_span: Span | None = None
    order: bool = False
    note: str = ""
    quoted: Span | None = None
    """Where `before` is, if that is more than the marked part."""

    def __str__(self) -> str:
        before, after = (clipped(each or "") for each in (self.before, self.after))
        if self.before is None or self.after is None:
            said = f"`{after}` added" if self.before is None else f"`{before}` removed"
        else:
            said = f"{before} -> {after}"
        return f"{self.what} {said}{self.note}".strip()


def clipped(text: str) -> str:
    return text if len(text) <= _QUOTED else text[: _QUOTED - 3] + "..."


def shown(node: t.Node) -> str:
    return " ".join(line.strip() for line in unparse(node).split("\n") if line)


def described_edits(found: Iterable[Edit], first: Outline, second: Outline) -> Iterator[Difference]:
    said = set()
    for edit in _whole_mechanism(list(found)):
        difference = _described(edit, first, second)
        # Two edits of one short value are one difference.
        if (same := (str(difference), _slot(edit).before.span if edit.path else None)) not in said:
            said.add(same)
            yield difference


def _whole_mechanism(found: list[Edit]) -> list[Edit]:
    """The arguments of two different mechanisms have nothing to do with each other."""
    return [each for each in found if each.path and each.path[0].field == "mechanism"] or found


def _slot(edit: Edit) -> Turn:
    """The field of a statement or declaration whose expression holds the edit."""
    holders = [turn for turn in edit.path if not isinstance(turn.before, _EXPRESSIONS)]
    return holders[-1] if holders else edit.path[0]


def _described(edit: Edit, first: Outline, second: Outline) -> Difference:
    def texts(before: Value, after: Value) -> tuple[str | None, str | None]:
        return _text(before, first), _text(after, second)

    before, after = texts(edit.before, edit.after)
    order = isinstance(edit.before, tuple) and isinstance(edit.after, tuple)
    if not edit.path:
        return Difference("", before, after, _span(edit.before), _span(edit.after))
    slot, last = _slot(edit), edit.path[-1]
    whole = getattr(slot.before, slot.field), getattr(slot.after, slot.field)
    if (
        isinstance(last.before, t.Named)
        and isinstance(last.after, t.Named)
        and last.field == "name"
    ):
        return Difference("argument", before, after, last.before.span, last.after.span)
    quoted = None
    if all(isinstance(each, t.Node) for each in whole):
        wider = texts(*whole)
        if all(len(each or "") <= _SHORT for each in wider):
            (before, after), quoted = wider, whole[0].span
            if len(list(edits(*whole))) > 1:
                edit, order = replace(edit, before=whole[0], after=whole[1]), False
    was, now = (
        holder.span if isinstance(value, str) else _span(value)
        for value, holder in ((edit.before, last.before), (edit.after, last.after))
    )
    if isinstance(edit.before, t.Row) and isinstance(edit.after, t.Row):
        was, now = _narrowed(edit.before.span, edit.after.span)
        return Difference("row", f"`{before}`", f"`{after}`", was, now, quoted=edit.before.span)
    what = _what(edit.path[: edit.path.index(slot) + 1])
    what = f"{what} order".strip() if order else what
    return Difference(what, before, after, was, now, order=order, quoted=quoted)


def _narrowed(first: Span, second: Span) -> tuple[Span, Span]:
    """Two texts without the start and the end that they share."""

    def shared(one: str, other: str) -> int:
        return sum(takewhile(bool, map(str.__eq__, one, other)))

    start = shared(first.text, second.text)
    end = shared(first.text[start:][::-1], second.text[start:][::-1])
    was, now = (Span(each.source, each.start + start, each.end - end) for each in (first, second))
    return was, now


def _what(path: tuple[Turn, ...]) -> str:
    """As in `domain`, `next speed =` or `phase reversal: set tied =`."""
    words = []
    for at, turn in enumerate(path):
        node, innermost = turn.after, at == len(path) - 1
        match node:
            case t.Next(target) | t.Set(target) | t.Let(target) if turn.field == "value":
                words.append(f"{kind_of(node)} {shown(target)} =")
            case t.Given(target) if turn.field == "value":
                words.append(f"step {shown(target)} =")
            case t.Named(name):
                words.append(name.text)
            case _:
                if at and isinstance(node, t.Phase | t.Trial | t.InlineTrial):
                    kind = getattr(node, "kind", "phase")
                    words.append(f"{kind} {name_of(node)}".strip() + ":")
                elif (
                    at and innermost and not isinstance(node, t.Limit) and turn.field not in _SILENT
                ):
                    words.append(kind_of(node))
                if innermost and turn.field not in _SILENT:
                    words.append(_field(node, turn.field))
    return " ".join(filter(None, words))


def _field(node: t.Node, field: str) -> str:
    if isinstance(node, t.Attribute) and (node.kind, field) == ("motor", "value"):
        return "resting value"
    return _FIELDS.get((type(node), field), field.replace("_", " "))


def _text(value: Value, side: Outline) -> str | None:
    if isinstance(value, tuple):
        names = [name_of(each) if not isinstance(each, t.Set) else "" for each in value]
        if len(set(filter(None, names))) == len(value):
            return ", ".join(names)
        return ", ".join(_text(each, side) or "" for each in value)
    if isinstance(value, t.Node):
        return shown(side.as_written.get((value.span, type(value)), value))
    return value


def _span(value: Value) -> Span | None:
    if isinstance(value, tuple) and value:
        ends = [(each.span.start, each.span.end) for each in value]
        return Span(value[0].span.source, min(ends)[0], max(ends)[1])
    return value.span if isinstance(value, t.Node) else None


def retied(before: t.Node, after: t.Node, declarations: Iterable[t.Node]) -> str | None:
    """The words for a change that only ties a link to something else."""
    found = list(edits(before, after))
    if len(found) != 1 or not found[0].path:
        return None
    [edit] = found
    field = edit.path[0].field
    if not isinstance(edit.before, t.Node) or not isinstance(edit.after, t.Node):
        return None
    if isinstance(after, t.Link) and field in ("source", "target"):
        if edit.path[-1].field == "indices":
            return f"{after.name.text} retied from {shown(edit.before)} to {shown(edit.after)}"
        if all(turn.field not in ("arguments", "value") for turn in edit.path):
            ends = [shown(getattr(each, field)) for each in (before, after)]
            return f"{after.name.text} retied from {ends[0]} to {ends[1]}"
    if isinstance(after, t.Param) and field == "value" and len(edit.path) == 1:
        links = [
            link.name.text
            for link in declarations
            if isinstance(link, t.Link)
            for node in t.walk(*filter(None, [link.source, link.target]))
            if isinstance(node, t.Index) and after.name in node.indices
        ]
        if links:
            ends = [shown(edit.before), shown(edit.after)]
            names = " and ".join(dict.fromkeys(links))
            return f"{after.name.text}: {names} retied from {ends[0]} to {ends[1]}"
    return None

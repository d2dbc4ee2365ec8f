"""Lays out a trace as lines of styled text: a step, an entity, a cause and what it did."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments

from ..analysis.traces import pictures
from ..analysis.traces.abridging import Writer
from ..analysis.traces.narration import Fact, Moved, Quantity, merged
from ..dsl import model, types
from ..dsl.excerpts import Piece, printable
from ..interpreter.machine import Moment
from ..interpreter.tracing.records import Picture, Record

Line = list[Piece]
_STYLES = {
    "sensed": "green", "emitted": "green", "given": "green", "chosen": "yellow",
    "fired": "magenta", "told": "magenta", "change": "cyan",
}  # fmt: skip
_VERBS = {"sensed": "senses", "emitted": "emits", "given": "is given", "chosen": "chooses"}
_BREAKS = (r"(?<=,) (?![^\[(]*[\])])", r"(?<=\]) ", "(?<=,) ", " ")
"""At commas outside brackets, after an index, at any comma, and at any space."""
_MOST_INSTANCES, _STEP_COLUMNS, _MOST_COLUMNS = 4, 5, 18


class Page:
    def __init__(self, screen: Console, checked: model.Model, full: bool) -> None:
        self.screen, self.writer, self.width = screen, Writer(full), screen.width
        self.plain = screen.options.ascii_only
        self.margin = _STEP_COLUMNS
        self.dash = "-" if self.plain else "─"
        names = [
            each.name + types.show_cell(type, types.cells(type) - 1)
            for each in checked.entities
            for type in [types.array(each.dimensions, types.BOOL)]
        ]
        causes = [_cause(body.name) for body in (*checked.rules, *checked.actions)]
        causes += [_cause(link.trigger.name) for link in checked.links]
        causes += [f"link {link.name}" for link in checked.links]
        self.columns = [
            min(max(map(cell_len, texts), default=0), _MOST_COLUMNS)
            for texts in (names, [*causes, *_VERBS.values()])
        ]

    def segments(self, lines: Sequence[Line]) -> Segments:
        style = self.screen.get_style
        return Segments(
            Segment(text if text.isprintable() else printable(text), style(name or "none"))
            if text != "\n"
            else Segment.line()
            for line in lines
            for text, name in (*line, ("\n", ""))
        )

    def show(self, lines: Sequence[Line]) -> None:
        self.screen.print(self.segments(lines), crop=False)

    def rule(self, title: str, style: str = "bold") -> Line:
        rest = self.dash * max(0, min(self.width, 100) - cell_len(title) - 4)
        return [(self.dash * 2, "dim"), (f" {title} ", style), (rest, "dim")]

    def record(self, record: Record, facts: Sequence[Fact]) -> list[Line]:
        moment = record.moment
        self.margin = max(self.margin, len(f"({moment.step})"))
        rows = list(self._rows([f for f in facts if f.kind != "argument"]))
        match record.event:
            case "step":
                return self._table(str(moment.step), rows)
            case "closing look":
                return self._table(
                    f"({moment.step})", [("", f"closing look: {record.name}", "bold", []), *rows]
                )
            case "state":
                title = f"before step {moment.step}" if moment.step else "start"
                return [self.rule(title), *self._table("", rows)]
            case "phase":
                return [self.rule(f"phase {record.name}"), *self._table("", rows)]
            case "trial":
                given = self._arguments([f for f in facts if f.kind == "argument"])
                title = f"{period(moment)}: {record.name}"
                if cell_len(title + given) + 4 <= self.width:
                    title += given
                elif given:
                    rows.insert(0, ("", "with", "", [given[1:-1]]))
                return [self.rule(title), *self._table("", rows)]
            case "restored":
                return self._table(
                    "", [("", "end of the probe: all is as it was before", "dim", [])]
                )
        return self._table("", rows or [("", "reset", "cyan", [])] * (record.event == "reset"))

    def _arguments(self, facts: Sequence[Fact]) -> str:
        given = [each for fact in facts for each in fact.about if isinstance(each, Quantity)]
        parts = [f"{each.name.rpartition('.')[2]}: {self.writer.line(each)}" for each in given]
        return f"({', '.join(parts)})" * bool(parts)

    def _rows(self, facts: Sequence[Fact]) -> Iterator[tuple[str, str, str, list[str]]]:
        """Who, the cause and its style, and the things to say. Of a crowd, only the first few."""
        facts = merged(facts)

        def crowd(fact: Fact) -> object:
            return fact.entity, fact.kind, fact.cause.partition("[")[0]

        sizes, seen = Counter(map(crowd, facts)), Counter[object]()
        for fact in facts:
            seen[key := crowd(fact)] += 1
            style = _STYLES.get(fact.kind, "")
            if (
                self.writer.full
                or sizes[key] <= _MOST_INSTANCES + 1
                or seen[key] <= _MOST_INSTANCES
            ):
                cause, items = self._said(fact)
                yield fact.who, cause, style, items
            elif seen[key] == _MOST_INSTANCES + 1:
                more = f"... and {sizes[key] - _MOST_INSTANCES:,} more"
                yield fact.entity, self._said(fact)[0].partition("[")[0], style, [more]

    def _said(self, fact: Fact) -> tuple[str, list[str]]:
        match fact.kind:
            case "change":
                moved = [each for each in fact.about if isinstance(each, Moved)]
                items = list(self.writer.changes(moved))
                if link := fact.cause.partition(", by link ")[2]:
                    items[-1] += f"  (link {link})"
                return _cause(fact.cause), items
            case "fired":
                later = f" after {fact.delay} steps" * (fact.delay > 1)
                return f"link {fact.cause}", [
                    f"fires {fact.target}{self._arguments([fact])}{later}"
                ]
            case "told":
                verb, _, what = fact.cause.partition(" ")
                return verb, [what + self._arguments([fact])]
        given = [each for each in fact.about if isinstance(each, Quantity)]
        items = [f"{each.name} = {self.writer.line(each, fact.kind == 'state')}" for each in given]
        return _VERBS.get(fact.kind, "has"), items

    def _table(self, label: str, rows: Sequence[tuple[str, str, str, list[str]]]) -> list[Line]:
        lines: list[Line] = []
        last, margin = None, self.margin
        for who, cause, style, items in rows or [("", "", "", [])] * bool(label):
            head = [(f"{label:>{margin}} ", "bold")]
            if who or items:
                head.append((_padded(who * (who != last), self.columns[0]) + "  ", "bold"))
            head.append((_padded(cause, self.columns[1]) + "  " if items else cause, style))
            indent = margin + sum(self.columns) + 5
            first, *rest = self._wrapped(items, sum(cell_len(text) for text, _ in head), indent)
            lines += [[*head, (first, "")], *([(" " * indent + each, "")] for each in rest)]
            label, last = "", who
        return lines

    def _wrapped(self, items: Sequence[str], used: int, indent: int) -> list[str]:
        """Breaks between items, and inside one only if it is too long for a line."""
        room, lines = self.width - indent, [""]
        for number, item in enumerate(items, 1):
            item += "," * (number < len(items))
            for word in _unbroken(item, room):
                gap = " " * bool(lines[-1])
                if used + cell_len(lines[-1] + gap + word) > self.width and (gap or used > indent):
                    lines.append(word)
                    used = indent
                else:
                    lines[-1] += gap + word
        return lines

    def picture(self, picture: Picture, moment: Moment) -> list[Line]:
        rows = pictures.rows(picture, self.width - 2, self.plain)
        across = sum(cell_len(text) for text, _ in rows[0]) if rows else 0
        a, b, c, d, side = "++++|" if self.plain else "┌┐└┘│"
        caption = f" {picture.view.name}, step {moment.step}"
        inside = caption + " " if cell_len(caption) < across else ""
        beside = "" if inside else caption
        return [
            [(a + inside + self.dash * (across - cell_len(inside)) + b + beside, "dim")],
            *([(side, "dim"), *row, (side, "dim")] for row in rows),
            [(c + self.dash * across + d, "dim")],
        ]

    def learnt(self, record: Record, facts: Sequence[Fact]) -> list[Line]:
        where = period(record.moment)
        lines = [self.rule(f"learnt by step {record.moment.step}, in {where}")]
        for fact in merged(facts):
            lines.append([(fact.who, "bold")])
            for each in fact.about:
                if isinstance(each, Quantity):
                    heading, *body = self.writer.table(each, self.width - 2)
                    first, *rest = self._wrapped([heading], 2, 6)
                    name, equals, value = first.partition(" =")
                    lines.append([(f"  {name}", "cyan"), (equals + value, "")])
                    lines += [[(f"      {text}", "")] for text in rest]
                    lines += [[(f"  {text}", "")] for text in body]
        return lines


def period(moment: Moment) -> str:
    if moment.trial is None:
        return f"phase {moment.phase}"
    return f"{moment.phase}, {'probe' if moment.probing else 'trial'} {moment.trial}"


def _cause(name: str) -> str:
    """Without the entity, which has its own column: `rule mobile.swing` is `rule swing`."""
    name = re.sub(r", by link .*| of .*|^(reset|forget) .*", r"\1", name)
    kind, _, whose = name.partition(" ")
    return (
        f"{kind} {whose.rpartition('.')[2]}" if "." in whose else kind if kind == "action" else name
    )


def _unbroken(text: str, room: int, breaks: Sequence[str] = _BREAKS) -> list[str]:
    """Parts that fit the room, by the most natural breaks that will do."""
    if cell_len(text) <= room or not breaks:
        return [text]
    return [
        part for each in re.split(breaks[0], text) for part in _unbroken(each, room, breaks[1:])
    ]


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))

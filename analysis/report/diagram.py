"""Draws entities, mechanisms, links and signals as SVG.

Entities stand in one column. Every arrow has rows of its own at both ends and a lane of its own,
so no label can cover another, however many there are.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from ...dsl import model, terms, types
from .markup import tag

_LINE, _LETTER, _LANE, _GAP, _MOST_LETTERS = 18, 7.3, 14, 24, 30


@dataclass(frozen=True)
class Arrow:
    """`kind` is `link`, `signal`, or `reads` for state that another entity's code reads."""

    kind: str
    source: str
    target: str
    label: str


@dataclass
class _Box:
    title: str
    lines: dict[str, None] = field(default_factory=dict)
    mechanisms: dict[str, None] = field(default_factory=dict)


def _short(variable: terms.Variable) -> str:
    return variable.name.removeprefix(f"{variable.owner}.")


def arrows(checked: model.Model) -> Iterator[Arrow]:
    names = [entity.name for entity in checked.entities]
    for link in checked.links:
        read = (each.variable.owner for each in terms.reads(link.condition))
        trigger = link.trigger.name.rpartition(".")[2]
        for source in dict.fromkeys(owner for owner in read if owner in names) or [link.entity]:
            yield Arrow("link", source, link.entity, f"{link.name} → {trigger}")
    for entity in checked.entities:
        for signal in sorted(entity.sensed, key=lambda each: each.name):
            if signal.owner != entity.name:
                yield Arrow("signal", signal.owner, entity.name, _short(signal))
        triggers = [link.trigger for link in checked.links]
        bodies = [*checked.rules, *checked.actions, *triggers]
        own: list[object] = [
            body for body in bodies if body.name.split()[-1].partition(".")[0] == entity.name
        ]
        own += [each for each in checked.signals if each.variable.owner == entity.name]
        own += [each for each in checked.rates if each.variable.owner == entity.name]
        found: dict[str, dict[str, None]] = {}
        for each in terms.reads(*model.terms_in(own)):
            variable = each.variable
            if variable.owner != entity.name and variable.kind in ("attribute", "timer", "motor"):
                found.setdefault(variable.owner, {})[_short(variable)] = None
        for owner, state in found.items():
            yield Arrow("reads", owner, entity.name, ", ".join(state))


def _boxes(models: Sequence[model.Model]) -> dict[str, _Box]:
    found: dict[str, _Box] = {}
    for checked in models:
        for entity in checked.entities:
            count = types.cells(types.array(entity.dimensions, types.BOOL))
            box = found.setdefault(entity.name, _Box(entity.name + f" × {count:,}" * (count > 1)))
            signals = [v.variable for v in checked.signals if v.variable.owner == entity.name]
            for each in (*entity.variables, *signals):
                if each.kind in ("attribute", "timer", "motor", "signal"):
                    size = "×".join(map(str, types.shape(each.type)[each.instances :]))
                    box.lines[f"{each.kind} {_short(each)}" + f"[{size}]" * bool(size)] = None
        for gamma in checked.gammas:
            found[gamma.entity].mechanisms[gamma.mechanism] = None
    return found


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 1] + "…"


def _text(x: float, y: float, text: str, kind: str = "") -> Element:
    kind_word, _, rest = text.partition(" ")
    parts = (tag("tspan", kind_word, class_="kind"), f" {rest}") if kind == "member" else (text,)
    return tag("text", *parts, x=round(x), y=round(y), class_=kind)


def _arrow(path: str, tip: tuple[float, float], way: int, kind: str) -> Element:
    head = tag("path", d=f"M{tip[0]:.0f} {tip[1]:.0f}l{-8 * way} -4v8z", class_="head")
    return tag("g", tag("path", d=path, class_="shaft"), head, class_=kind)


def _room(texts: Sequence[str]) -> int:
    return round(max((len(_cut(text)) for text in texts), default=0) * _LETTER) + 24


def diagram(models: Sequence[model.Model]) -> Element:
    """All that any of the models has."""
    boxes = _boxes(models)
    edges = list(dict.fromkeys(arrow for checked in models for arrow in arrows(checked)))
    learners = _room(["mechanism", *(f"or {n}" for box in boxes.values() for n in box.mechanisms)])
    left = learners + 80 if any(box.mechanisms for box in boxes.values()) else 1
    right = left + _room([text for box in boxes.values() for text in (box.title, *box.lines)])
    lanes = right + _room([edge.label for edge in edges]) + 8
    parts: list[Element] = []
    ports: dict[tuple[Arrow, bool], float] = {}
    top = 1
    for name, box in boxes.items():
        row = top + 4
        for edge in edges:
            if edge.source == name:
                for line in textwrap.wrap(edge.label, _MOST_LETTERS):
                    row += _LINE
                    parts.append(_text(right + 10, row - 5, line, f"label {edge.kind}"))
                ports[edge, True], row = row, row + 6
            if edge.target == name:
                ports[edge, False], row = row + 12, row + 16
        rows = max(len(box.lines), len(box.mechanisms), 2)
        height = max(_LINE * rows + 34, row - top + 8)
        parts.append(tag("rect", x=left, y=top, width=right - left, height=height, rx=6))
        parts.append(_text(left + 12, top + 21, _cut(box.title), "name"))
        for at, line in enumerate(box.lines, 1):
            parts.append(_text(left + 12, top + 23 + at * _LINE, _cut(line), "member"))
        if box.mechanisms:
            parts += _learner(list(box.mechanisms), top, learners, left)
        top += height + _GAP
    # Short arrows take the inner lanes, so that few cross.
    edges.sort(key=lambda edge: abs(ports[edge, True] - ports[edge, False]))
    for lane, edge in enumerate(edges):
        start, end = ports[edge, True], ports[edge, False]
        path = f"M{right} {start}H{lanes + lane * _LANE}V{end}H{right + 6}"
        parts.append(_arrow(path, (right, end), -1, edge.kind))
    width, height = (lanes + len(edges) * _LANE if edges else right + 1), max(1, top - _GAP + 1)
    label = "The entities, with their mechanisms, links and signals"
    return tag(
        "svg", *parts, viewBox=f"0 0 {width} {height}", width=width, role="img", aria_label=label,
        style=f"min-width: {width // 2}px",
    )  # fmt: skip


def _learner(names: list[str], top: int, width: int, entity: int) -> Iterator[Element]:
    height = _LINE * max(2, len(names)) + 34
    yield tag("rect", x=1, y=top, width=width, height=height, rx=14, class_="learner")
    yield _text(13, top + 21, "mechanism", "kind")
    for at, name in enumerate(names):
        yield _text(13, top + 41 + at * _LINE, _cut("or " * bool(at) + name), "name")
    edge = width + 1
    yield _text(edge + 12, top + 17, "observes", "label")
    yield _arrow(f"M{entity} {top + 23}H{edge + 6}", (edge, top + 23), -1, "control")
    yield _text(edge + 12, top + 47, "chooses", "label")
    yield _arrow(f"M{edge} {top + 53}H{entity - 6}", (entity, top + 53), 1, "control")

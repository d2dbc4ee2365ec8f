"""Builds HTML as a tree, so that text is only ever text."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from ...dsl.excerpts import printable

Content = Element | str


def tag(name: str, /, *children: Content, **attributes: object) -> Element:
    """`class_` stands for `class`, and `aria_label` for `aria-label`."""
    given = {k.strip("_").replace("_", "-"): printable(str(v)) for k, v in attributes.items()}
    element = Element(name, given)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
            continue
        text = "\n".join(map(printable, child.split("\n")))
        if len(element):
            element[-1].tail = (element[-1].tail or "") + text
        else:
            element.text = (element.text or "") + text
    return element


def prose(text: str) -> list[Content]:
    """What stands between backticks is set as code."""
    return [tag("code", part) if at % 2 else part for at, part in enumerate(text.split("`"))]


def table(headers: Sequence[str], rows: Iterable[Sequence[Content]], labels: int) -> Element:
    """The first `labels` columns are text, and the others numbers. Empty ones are left out."""
    body = list(rows)
    used = [at for at in range(len(headers)) if any(row[at] != "" for row in body)]

    def line(kind: str, cells: Sequence[Content]) -> Element:
        own = (tag(kind, cells[at], **{"class": "n"} if at >= labels else {}) for at in used)
        return tag("tr", *own)

    parts = tag("thead", line("th", headers)), tag("tbody", *(line("td", row) for row in body))
    return tag("div", tag("table", *parts), class_="wide")


def folded(summary: str, *content: Content) -> Element:
    return tag("details", tag("summary", summary), *content)

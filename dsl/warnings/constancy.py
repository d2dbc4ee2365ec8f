"""Warns of what looks as if it could go either way and cannot: a reward that never occurs, a link
that never fires, an ending that is never met, a comparison that always gives the same answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .. import model, terms, tree, types
from ..diagnostics import Diagnostic, listing
from ..source import NOWHERE, Span
from ..terms import Term
from .possibilities import Possibilities, Possible

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_CHANGING = ("attribute", "timer", "signal")


@dataclass
class _Site:
    """A place in the text, with what it and its operands can be in any condition. `never` and
    `always` are its messages; without one, that is no cause for a warning."""

    never: str
    always: str
    shown: set[str] = field(default_factory=set)
    varies: bool = False
    operands: dict[Span, tuple[types.Type, Possible]] = field(default_factory=dict)

    def add(self, term: Term, known: Possibilities) -> None:
        _, value = known.found[id(term)]
        self.shown.add(types.show(types.scalar(term.type), value.low) if value.single else "")
        self.varies |= not value.single or len(self.shown) > 1
        for part in terms.walk(term) if not self.varies else ():
            if isinstance(part, terms.Read) and id(part) in known.found:
                new, old = known.found[id(part)][1], self.operands.get(part.variable.span)
                type = types.scalar(part.type)
                self.varies |= old is not None and old[0] != type
                self.operands[part.variable.span] = type, old[1] | new if old else new


def constant(
    models: Sequence[model.Model], nodes: Sequence[tree.Node], comparisons: bool = True
) -> Iterator[Diagnostic]:
    """`nodes` are the ones to report on. What is reported hides any warning within it.

    A trigger that never runs leaves much else constant, so plain `comparisons` are then left out.
    """
    written = dict(_comparisons(nodes)) if comparisons else {}
    # The terms of `x in 1..3` have the span of the domain.
    wider = {node.domain.span: node.span for node in nodes if isinstance(node, tree.Membership)}
    sites: dict[Span, _Site] = {}
    for checked in models:
        known = Possibilities(checked)
        # Terms are listed from the inside out, so the last with a span is the whole of it.
        outermost = {
            wider.get(term.span, term.span): term
            for term, _ in known.found.values()
            if term.type == types.BOOL
        }
        compared = [(term, *written[span]) for span, term in outermost.items() if span in written]
        for term, never, always in [*_roles(checked), *compared]:
            if id(term) in known.found and not terms.uniform_value(term):
                span = wider.get(term.span, term.span)
                sites.setdefault(span, _Site(never, always)).add(term, known)
    conditions = [wider.get(k.condition.span, k.condition.span) for m in models for k in m.links]
    if comparisons and any(sites[span].shown == {"false"} for span in conditions if span in sites):
        yield from constant(models, nodes, comparisons=False)
        return
    reported = NOWHERE
    for span in sorted(sites, key=lambda each: (each.source.path, each.start, -each.end)):
        site = sites[span]
        message = site.never if site.shown == {"false"} else site.always
        if message and not site.varies and not _inside(span, reported):
            reported = span
            related = tuple(
                (at, f"this can only be {_described(*values)}")
                for at, values in list(site.operands.items())[:2]
                if not isinstance(values[0], types.Joint) and _described(*values)
            )
            message = message.replace("VALUE", min(site.shown))
            yield Diagnostic("constant", message, span, related=related, severity="warning")


def _inside(span: Span, outer: Span) -> bool:
    return span.source == outer.source and outer.start <= span.start and span.end <= outer.end


def _comparisons(nodes: Sequence[tree.Node]) -> Iterator[tuple[Span, tuple[str, str]]]:
    """A bound that always holds, as in `x >= 0 and x <= 5`, is a matter of style."""
    for node in nodes:
        if isinstance(node, tree.Membership) or (
            isinstance(node, tree.Binary) and node.operator in _COMPARISONS
        ):
            style = isinstance(node, tree.Membership) or node.operator in ("<=", ">=")
            yield node.span, ("this is never true", "" if style else "this is always true")


def _roles(checked: model.Model) -> Iterator[tuple[Term, str, str]]:
    """Terms that are there to vary."""
    for link in checked.links:
        yield link.condition, f"link `{link.name}` can never fire", ""
    endings = [("phase", each.name, each.until) for each in checked.phases]
    endings += [("trial", "", each.until) for each in checked.trials.values()]
    for kind, name, until in endings:
        called = f"{kind} `{name}`" if name else f"the {kind}"
        if until:
            yield until, f"this never holds, so {called} always runs to its cap", (
                f"this always holds, so {called} ends at once"
            )  # fmt: skip
    for gamma in checked.gammas:
        for value in gamma.arguments:
            changing = any(each.variable.kind in _CHANGING for each in terms.reads(value.term))
            if changing and _inside(value.term.span, gamma.span):
                name = f"the `{value.variable.name.rpartition('.')[2]}` of `{gamma.entity}`"
                yield value.term, f"{name} is never true", f"{name} is always VALUE"


def _described(type: types.Type, values: Possible) -> str:
    if values.members:
        return listing((types.show(type, each) for each in sorted(values.members)), "or")
    if isinstance(type, types.Real):
        domain: types.Type = types.Real(values.low, values.high)
    elif types.is_whole(type):
        domain = types.Int(int(values.low), int(values.high))
    else:
        return ""
    return "" if domain in (types.INT, types.REAL) else f"`{types.describe(domain)}`"

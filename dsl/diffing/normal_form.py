"""Rewrites a declaration so that spellings with one meaning become one tree.

Every rewriting keeps the meaning, and a node that none applies to is copied field by field. So two
declarations with equal normal forms mean the same, whatever kinds of node they hold.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from .. import tree as t
from ..variants import name_of

N = TypeVar("N", bound=t.Node)
_SIMULTANEOUS = t.Rule | t.Action | t.Trigger | t.Update | t.Briefing | t.Reset
_ANY_ORDER: dict[type, str] = {
    t.Match: "arms", t.Map: "keys", t.Senses: "sources", t.Data: "columns", t.Period: "phases",
    t.Claim: "conditions", t.Side: "conditions", t.Test: "conditions",
}  # fmt: skip
_DEFAULTS: dict[type, tuple[str, str]] = {
    t.Link: ("delay", "1"), t.Limit: ("every", "1"),
    t.Claim: ("level", "0.05"),
}  # fmt: skip


class Unordered(tuple[t.Node, ...]):
    """Nodes whose order has no meaning, and which have been sorted."""


def unordered(nodes: Iterable[t.Node]) -> Unordered:
    return Unordered(sorted(nodes, key=repr))


def names_in(*nodes: t.Node) -> set[str]:
    return {each.text for each in t.walk(*nodes) if isinstance(each, t.Name)}


@dataclass(frozen=True)
class Normaliser:
    spelling: Callable[[t.Name | t.Text], str]
    """What a name or title is to be called."""
    signature: Callable[[t.Node], Sequence[t.Formal | t.Param] | None]
    """The arguments that something takes, if they can be given by name."""

    def __call__(self, node: N, simultaneous: bool = False) -> N:
        if isinstance(node, t.Name | t.Text):
            text = self.spelling(node)
            return node if text == node.text else replace(node, text=text)
        simultaneous |= isinstance(node, _SIMULTANEOUS)
        parts: dict[str, Any] = dict(vars(self._by_name(node)))
        for field, value in parts.items():
            if isinstance(value, t.Node):
                parts[field] = self(value, simultaneous)
            elif isinstance(value, tuple):
                found = tuple(self(each, simultaneous) for each in value)
                if field == _ANY_ORDER.get(type(node)) or _all_named(field, found):
                    found = unordered(found)
                elif simultaneous and field in ("body", "then", "otherwise"):
                    found = _statements(found)
                parts[field] = found
            elif value is None and field in ("body", "otherwise", "arguments"):
                parts[field] = ()
        field, default = _DEFAULTS.get(type(node), ("", ""))
        if field and parts[field] == t.Number(default, span=node.span):
            parts[field] = None
        return _respelt(type(node)(**parts))  # type: ignore[return-value]

    def _by_name(self, node: t.Node) -> t.Node:
        """Arguments that were given in order, with their names."""
        match node:
            case t.Call(function=called) | t.Trial(name=called) | t.Gamma(mechanism=called):
                if not (formals := self.signature(called)):
                    return node
            case _:
                return node
        by_name = {each.name.text: each for each in formals}
        found: list[t.Node] = []
        for at, given in enumerate(node.arguments or ()):
            named = isinstance(given, t.Named)
            formal = by_name.get(name_of(given)) if named else next(iter(formals[at:]), None)
            if formal is None:
                return node
            value = given.value if isinstance(given, t.Named) else given
            found.append(t.Named(formal.name, as_declared(value, formal.domain), span=given.span))
        return replace(node, arguments=tuple(found))


def _all_named(field: str, nodes: t.Nodes) -> bool:
    return field == "arguments" and all(isinstance(each, t.Named) for each in nodes)


def _respelt(node: t.Node) -> t.Node:
    match node:
        case t.Number(text):
            return replace(node, text=text.lstrip("0") or "0") if text.isdigit() else _real(node)
        case t.Row(text):
            return replace(node, text="".join(text.split()))
        case t.Period(t.Number("1"), "trial" | "trials"):
            # Not so with steps: only `per step` can do without a summary.
            return replace(node, count=None, unit="trial")
        case t.Limit(unit=unit) | t.Period(unit=unit):
            return replace(node, unit=unit.removesuffix("s"))
        case t.Bounded(t.Name("int"), ends):
            return ends
        case t.Bounded(t.Name("real"), ends):
            return replace(node, range=replace(ends, low=_real(ends.low), high=_real(ends.high)))
        case t.HalfBounded(t.Name("real"), _, bound):
            return replace(node, bound=_real(bound))
        case t.Membership(domain=t.SetOf(items) as members):
            return replace(node, domain=replace(members, items=unordered(items)))
        case t.Arm(t.SetOf(items) as members):
            return replace(node, pattern=replace(members, items=unordered(items)))
        case t.SetOf(items) if not names_in(node):
            return replace(node, items=unordered(items))
        case t.Command(verb, targets) if verb != "brief":
            return replace(node, targets=unordered(targets))
        case t.Test(using=tuple(using)):
            return replace(node, using=unordered(using))  # type: ignore[arg-type]
        case t.Param() | t.Attribute() | t.Memory() | t.Define() | t.Emit() | t.Sense():
            value = node.value and as_declared(node.value, node.domain)
            indexed = node.dimensions and not any(isinstance(d, t.Binder) for d in node.dimensions)
            if indexed and isinstance(value, t.Array) and _all_named("arguments", value.items):
                value = replace(value, items=unordered(value.items))
            return replace(node, value=value)  # type: ignore[arg-type]
    return node


def as_declared(value: t.Node, domain: t.Node | None) -> t.Node:
    """Where a real is needed, `1` is `1.0`."""
    base = getattr(domain, "base", domain)
    return _real(value) if isinstance(base, t.Name) and base.text == "real" else value


def _real(node: t.Node) -> t.Node:
    match node:
        case t.Number(text):
            return replace(node, text=repr(float(text)))
        case t.Unary("-", t.Number(text) as operand) if float(text):
            return replace(node, operand=_real(operand))
    return node


def _statements(block: t.Nodes) -> t.Nodes:
    """The `let`s, each after those that it reads, and then the rest."""
    depths: dict[str, int] = {}
    for at, each in enumerate(block):
        if isinstance(each, t.Let):
            if each.name.text in names_in(*block[:at]):
                # What stands above means something else by this name, so the place matters.
                return block
            read = names_in(each.value) & depths.keys()
            depths[each.name.text] = max((depths[name] + 1 for name in read), default=0)

    def place(node: t.Node) -> tuple[int, str]:
        return depths[node.name.text] if isinstance(node, t.Let) else len(block), repr(node)

    return Unordered(sorted(block, key=place))

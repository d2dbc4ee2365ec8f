"""Puts domains, expressions and statements into English. What has no plain reading stays as it is
written, between backticks."""

import re
from collections.abc import Iterable

from ...dsl import tree as t
from ...dsl.formatting.printer import unparse

_RELATIONS = {
    "==": "is", "!=": "is not", "<": "is below", "<=": "is at most", ">": "is above",
    ">=": "is at least",
}  # fmt: skip
_VERBS = {
    "cut": "the link {} was cut",
    "tie": "the link {} was tied",
    "freeze": "{} stopped learning",
    "thaw": "{} resumed learning",
    "forget": "the memory of {} was cleared",
    "keep": "{} was left as it was",
    "brief": "the learner was told {}",
}
_SUMMARIES = {
    "sum": "the sum of {}",
    "mean": "the mean of {}",
    "min": "the least value of {}",
    "max": "the greatest value of {}",
    "first": "the first value of {}",
    "last": "the last value of {}",
}
_OF_CONDITIONS = {
    "count": "the number of steps at which {}",
    "any": "whether, at any step, {}",
    "all": "whether, at every step, {}",
    "latency": "the number of steps before {}",
}


def series(parts: Iterable[str], joint: str = "and") -> str:
    """Parts that hold lists of their own are set apart more firmly."""
    found = [part for part in parts if part]
    if len(found) < 2:
        return "".join(found)
    if any(re.search(", | and ", re.sub(r"`[^`]*`|\([^)]*\)", "", part)) for part in found):
        return f"{'; '.join(found[:-1])}; {joint} {found[-1]}"
    return f"{', '.join(found[:-1])} {joint} {found[-1]}"


def sentence(text: str) -> str:
    return text and f"{text[0].upper()}{text[1:]}."


def code(node: t.Node) -> str:
    if any(isinstance(part, t.Map) for part in t.walk(node)):
        return "a map given in the spec"
    text = " ".join(re.sub(r"(?<=[\[(])\n *|,?\n *(?=[\])])", "", unparse(node)).split())
    text = text.replace(", }", " }")
    return text if re.fullmatch(r"-?[\d.]*\d", text) and ".." not in text else f"`{text}`"


def domain(node: t.Node) -> str:
    match node:
        case t.Name("bool"):
            return "true or false"
        case t.Name("int" | "real" as kind):
            return "a whole number" if kind == "int" else "a real number"
        case t.Range(low, high):
            return f"{code(low)} to {code(high)}"
        case t.SetOf(items):
            return series(map(code, items), "or")
        case t.Bounded(base, limits):
            return f"{domain(base)} from {domain(limits)}"
        case t.HalfBounded(base, operator, bound):
            return f"{domain(base)} that {_RELATIONS[operator]} {code(bound)}"
    return f"of type {code(node)}"


def each(dimensions: Iterable[t.Node]) -> str:
    """As in ` for each limb in Limb`."""

    def one(node: t.Node) -> str:
        if isinstance(node, t.Binder):
            inner = node.domain
            joint = f"from {domain(inner)}" if isinstance(inner, t.Range) else f"in {code(inner)}"
            return f"{code(node.name)} {joint}"
        return code(node) if isinstance(node, t.Name) else f"of {code(node)}"

    found = " and ".join(map(one, dimensions))
    return found and f" for each {found}"


def condition(node: t.Node) -> str:
    match node:
        case t.Binary(left, "and" | "or" as joint, right):
            # English has no brackets, so a mixture of the two stays as it is written.
            other = {"and", "or"} - {joint}
            if not any(isinstance(p, t.Binary) and p.operator in other for p in (left, right)):
                return f"{condition(left)} {joint} {condition(right)}"
        case t.Binary(left, operator, right) if operator in _RELATIONS:
            return f"{value(left)} {_RELATIONS[operator]} {value(right)}"
        case t.Unary("not", t.Name() | t.Field() | t.Index() as inner):
            return f"{code(inner)} does not hold"
        case t.Call(t.Name("changed"), (inner,)):
            return f"{code(inner)} changes"
        case t.Membership(inner, "in", t.Range(low, high)):
            return f"{code(inner)} is from {code(low)} to {code(high)}"
        case t.Call(t.Name("reached"), (phase,)):
            return f"the criterion of {code(phase)} was reached"
        case t.Unary("not", t.Call(t.Name("reached"), (phase,))):
            return f"the criterion of {code(phase)} was not reached"
    return f"{code(node)} holds"


def value(node: t.Node) -> str:
    match node:
        case t.Conditional(test, then, otherwise) if not isinstance(then, t.Conditional):
            last = "and otherwise " * (not isinstance(otherwise, t.Conditional))
            return f"{value(then)} if {condition(test)}, {last}{value(otherwise)}"
        case t.Match(subject, arms) if all(isinstance(arm.pattern, t.Name) for arm in arms):
            cases = [
                (code(a.value), code(a.pattern)) for a in arms if isinstance(a.pattern, t.Name)
            ]
            listed = series((f"{result} for {label}" for result, label in cases), "or")
            return f"what {code(subject)} selects ({listed})"
        case t.Call(t.Name("outcome"), (inner,)):
            return f"{code(inner)} after each action"
        case t.Call(t.Name("seen"), (inner,)):
            return f"{code(inner)} at each choice"
        case t.Unary("not", t.Call(t.Name("reached"))) | t.Call(t.Name("reached")):
            return f"whether {condition(node)}"
        case t.Call(t.Name("chance"), (p,)):
            return f"true with probability {code(p)}"
        case t.Call(t.Name("mean"), (t.Call(t.Name("first" | "last" as end), (what, count)),)):
            return f"the mean of the {end} {code(count)} values of {code(what)}"
        case t.Call(t.Name("probe"), (trial, measure)):
            return f"{code(measure)} in a probe {code(trial)}"
        case t.Call(t.Name("length"), (phase,)):
            return f"the length of the phase {code(phase)}"
    return code(node)


def summary(node: t.Node) -> str:
    """The value of a measure that has periods."""
    match node:
        case t.Call(t.Name(name), (inner,)) if not isinstance(inner, t.Generator):
            only = ""
            if isinstance(inner, t.Sampled):
                only = f", over the steps when {condition(inner.condition)},"
                inner = inner.value
            match name, inner:
                case "count", t.Boolean("true"):
                    return f"the number of steps{only}"
                case "sum", t.Call(t.Name("changed"), (what,)):
                    return f"the number of changes in {code(what)}{only}"
            if name in _SUMMARIES:
                return (
                    _SUMMARIES[name].format(
                        code(inner) if isinstance(inner, t.Conditional) else value(inner)
                    )
                    + only
                )
            if name in _OF_CONDITIONS:
                return _OF_CONDITIONS[name].format(condition(inner)) + only
    return value(node)


def amount(count: t.Node, unit: str) -> str:
    return f"{code(count)} {unit.rstrip('s')}{'s' * (code(count) != '1')}"


def effects(body: t.Nodes | None) -> str:
    return series(map(_effect, body or ()))


def _effect(node: t.Node) -> str:
    match node:
        case t.Let(name, new):
            return f"{code(name)} stands for {value(new)}"
        case t.Next(target, new):
            return f"{code(target)} becomes {value(new)}"
        case t.Set(target, new):
            return f"{code(target)} was set to {value(new)}"
        case t.Command(verb, targets):
            return series(_VERBS[verb].format(code(target)) for target in targets)
        case t.If(test, then, otherwise):
            other = f", and otherwise {_inner(otherwise)}" if otherwise else ""
            return f"if {condition(test)}, {_inner(then)}{other}"
        case t.For(binders, body):
            return f"{each(binders).strip()}, {_inner(body)}"
        case t.Repeat(count, body):
            return f"{code(count)} times over, {_inner(body)}"
        case t.Trial(kind, name, arguments):
            given = f" with {series(map(code, arguments))}" if arguments else ""
            return f"a {kind} of type {code(name)}{given}"
        case t.InlineTrial(kind, name):
            return f"the {kind} {code(name)}" if name else f"a {kind} written in place"
    return code(node)


def _inner(body: t.Nodes) -> str:
    """In brackets, unless it is plain where it ends."""
    simple = len(body) == 1 and not isinstance(body[0], t.If)
    return effects(body) if simple else f"({effects(body) or 'nothing happens'})"

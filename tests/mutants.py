"""Copies of specs that mean the same, and seeded mutants that may not."""

import random
from dataclasses import dataclass, replace

from worldspec.dsl import tree as t
from worldspec.dsl.formatting.printer import unparse
from worldspec.dsl.loading import load
from worldspec.dsl.parser import parse
from worldspec.dsl.source import NOWHERE, Source
from worldspec.dsl.variants import key_of
from worldspec.mechanisms import registry

OPERATORS = [
    ["+", "-", "*"], ["<", "<=", ">", ">=", "==", "!="], ["and", "or"], ["div", "mod"], ["/", "*"],
]  # fmt: skip
SIMULTANEOUS = t.Rule | t.Action | t.Trigger | t.Update


def flattened(spec, mechanisms=False):
    """One file with no `extends` or `use`, and if asked with its mechanisms written out."""
    document = load(spec)
    found = {key_of(node): node for node in (*document.borrowed, *document.declarations)}
    gammas = [node for node in t.walk(*found.values()) if isinstance(node, t.Gamma)]
    for source in (registry.declaration(each.mechanism.text) for each in gammas * mechanisms):
        for node in parse(source).declarations if source else ():
            if not node.in_python:
                found.setdefault(key_of(node), node)
    return Source("flat.world", unparse(t.Spec(None, tuple(found.values()), span=NOWHERE)))


def disguised(source, seed):
    """With other layout and comments, and in another order wherever order has no meaning."""
    rng = random.Random(seed)

    def shuffled(nodes, fixed):
        """The nodes that `fixed` picks keep their order among themselves."""
        kept = iter([node for node in nodes if fixed(node)])
        return tuple(next(kept) if fixed(n) else n for n in rng.sample(nodes, len(nodes)))

    def ranked(node):
        motor = isinstance(node, t.Attribute) and node.kind == "motor"
        return motor or isinstance(node, t.Link)

    def visit(node, simultaneous):
        simultaneous |= isinstance(node, SIMULTANEOUS)
        parts = {}
        for name, value in vars(node).items():
            if isinstance(value, t.Node):
                parts[name] = visit(value, simultaneous)
            elif isinstance(value, tuple):
                items = [visit(each, simultaneous) for each in value]
                if name in ("declarations", "members"):
                    items = shuffled(items, ranked)
                elif name == "arms":
                    last = [arm for arm in items if arm.pattern == "else"]
                    items = [*shuffled(items[: len(items) - len(last)], ranked), *last]
                elif simultaneous and name in ("body", "then", "otherwise"):
                    ends = [at + 1 for at, each in enumerate(items) if isinstance(each, t.Let)]
                    start = max(ends, default=0)
                    items = [*items[:start], *shuffled(items[start:], ranked)]
                parts[name] = tuple(items)
        return replace(node, **parts)

    lines = unparse(visit(parse(source), False)).split("\n")
    noted = [line if "|" in line else f"\t{line.strip()}  # {rng.random()}\n" for line in lines]
    return Source(source.path, "\n".join(noted))


@dataclass(frozen=True)
class Mutant:
    source: Source
    declaration: tuple[int, int]
    """Where the mutated declaration, or two that were swapped, stood in the original."""
    note: str


def mutants(source, seed):
    """Without end. Many are not valid specs."""
    rng, spec = random.Random(seed), parse(source)
    sites = list(_sites(spec, spec, list(spec.declarations)))
    words = sorted({node.text for node in t.walk(spec) if isinstance(node, t.Name)})
    while True:
        node, home = rng.choice(sites)
        if not (options := list(_rewritings(node, home, words, rng))):
            continue
        start, end, text = rng.choice(options)
        if text != source.text[start:end]:
            mutated = Source(source.path, source.text[:start] + text + source.text[end:])
            place = (start, end) if _members(node) else (home.span.start, home.span.end)
            yield Mutant(mutated, place, f"{source.text[start:end]!r} -> {text!r} at {start}")


def _members(node):
    names = ("declarations", "members", "parts")
    holds = not isinstance(node, t.Joint)
    return next((getattr(node, n) or () for n in names if holds and hasattr(node, n)), ())


def _sites(node, home, members):
    if not isinstance(home, t.Test | t.View | t.Claim):
        yield node, home
    for child in t.children(node):
        inner = child if any(child is each for each in members) else home
        yield from _sites(child, inner, _members(child))


def _rewritings(node, home, words, rng):
    start, end, text = node.span.start, node.span.end, node.span.source.text
    match node:
        case t.Number(digits):
            yield start, end, str(int(digits) + 1) if digits.isdigit() else repr(float(digits) / 2)
        case t.Boolean(word):
            yield start, end, "true" if word == "false" else "false"
        case t.Name():
            near = [each.text for each in t.walk(home) if isinstance(each, t.Name)]
            yield start, end, rng.choice(near if rng.random() < 0.5 else words)
        case t.Binary(operator=operator):
            for group in (group for group in OPERATORS if operator in group):
                yield start, end, f"({unparse(replace(node, operator=rng.choice(group)))})"
        case t.Conditional(_, then, otherwise):
            yield start, end, f"({unparse(replace(node, then=otherwise, otherwise=then))})"
    for items in (each for each in vars(node).values() if isinstance(each, tuple) and each):
        at = rng.randrange(len(items))
        a, b = items[at - 1].span, items[at].span
        yield b.start, b.end, ""
        if at:
            yield a.start, b.end, b.text + text[a.end : b.start] + a.text

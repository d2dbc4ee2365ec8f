"""Lays the declarations of a variant, a factor's level or a `--set` over those of its base."""

from collections.abc import Iterable
from dataclasses import replace

from . import tree
from .diagnostics import Diagnostic, SpecError, error, unknown
from .source import Span

Key = tuple[str, str]
_KINDS = {tree.TypeName: "type", tree.TrialType: "trial", tree.TimeStep: "time step"}


def kind_of(node: tree.Node) -> str:
    """The word that starts a declaration."""
    if isinstance(node, tree.Attribute | tree.Claim | tree.Update):
        return node.kind
    return _KINDS.get(type(node), type(node).__name__.lower())


def name_of(node: tree.Node) -> str:
    """What a declaration is called. Some, such as the protocol, have no name."""
    match node:
        case tree.Name(text) | tree.Text(text) | tree.Number(text):
            return text
        case tree.Claim(title=name) | tree.Test(title=name):
            return name.text
        case tree.Gamma(entity=inner) | tree.Set(target=inner) | tree.Use(inner):
            return name_of(inner)
        case tree.Index(inner, indices):
            return f"{name_of(inner)}[{', '.join(map(name_of, indices))}]"
        case tree.Unary(operator, inner):
            return operator + name_of(inner)
    inner_name = getattr(node, "name", None)
    return name_of(inner_name) if inner_name else ""


def key_of(node: tree.Node) -> Key:
    """A later declaration replaces an earlier one with the same key."""
    return kind_of(node), name_of(node)


def name_span(node: tree.Node) -> Span:
    name = getattr(node, "name", None) or getattr(node, "title", None)
    return (name or node).span


def duplicate(name: str, span: Span, first: Span, hint: str = "") -> SpecError:
    related = [(first, "first declared here")]
    return error("duplicate-name", f"{name} is declared twice", span, hint=hint, related=related)


def overlay(
    base: Iterable[tree.Node], changes: Iterable[tree.Node], problems: list[Diagnostic]
) -> tree.Nodes:
    """Add, replace, `set` and `remove`. An entity is changed member by member."""
    result = {key_of(node): node for node in base}
    seen: dict[Key, tree.Node] = {}
    order = {tree.Remove: 0, tree.Set: 2}
    for node in sorted(changes, key=lambda node: order.get(type(node), 1)):
        try:
            if isinstance(node, tree.Remove):
                _remove(node, result)
                continue
            kind, name = key = key_of(node)
            if key in seen:
                called = f"{kind} `{name}`" if name else f"the {kind}"
                raise duplicate(called, name_span(node), name_span(seen[key]))
            seen[key] = node
            if isinstance(node, tree.Set):
                _set(node, result)
            elif isinstance(node, tree.Entity):
                old = result.get(key)
                old = old if isinstance(old, tree.Entity) else replace(node, members=())
                members = overlay(old.members, node.members, problems)
                dimensions = node.dimensions or old.dimensions
                result[key] = replace(node, dimensions=dimensions, members=members)
            else:
                result[key] = node
        except SpecError as problem:
            problems += problem.diagnostics
    return tuple(result.values())


def _set(node: tree.Set, result: dict[Key, tree.Node]) -> None:
    name = name_of(node.target)
    param = result.get(("param", name))
    if not isinstance(node.target, tree.Name):
        hint = "declare the attribute again with another initial value, or use `set` in a phase"
        raise error(
            "misplaced", "here `set` changes a whole parameter", node.target.span, hint=hint
        )
    if not isinstance(param, tree.Param):
        known = [name for kind, name in result if kind == "param"]
        raise unknown(f"there is no parameter `{name}` to set", name, node.target.span, known)
    result["param", name] = replace(param, value=node.value)


def _remove(node: tree.Remove, result: dict[Key, tree.Node]) -> None:
    kind, name = node.kind.text, node.name.text
    every = kind == "every"
    kind, span = (name, node.name.span) if every else (kind, node.kind.span)
    keys = [key for key in result if key[0] == kind]
    entities = [each for each in result.values() if isinstance(each, tree.Entity)]
    owner = next((e for e in entities if (kind, name) in map(key_of, e.members)), None)
    if owner and (kind, name) not in keys:
        hint = f"write `entity {owner.name.text} {{ remove {kind} {name} }}`"
        raise error("misplaced", f"{kind} `{name}` is part of an entity", node.span, hint=hint)
    if not keys:
        raise unknown(f"there is no {kind} to remove", kind, span, {key[0] for key in result})
    if not every and (kind, name) not in keys:
        message = f"there is no {kind} `{name}` to remove"
        raise unknown(message, name, node.name.span, [key[1] for key in keys])
    for key in keys if every else [(kind, name)]:
        del result[key]

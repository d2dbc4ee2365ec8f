"""Names each random draw by what it is for, so that its numbers do not depend on source order."""

from collections import defaultdict
from collections.abc import Iterable

from . import tree
from .variants import kind_of, name_of

DRAWS = frozenset(["chance", "uniform", "normal", "exponential", "weighted", "softmax", "greedy"])
_UNNAMED = (tree.Protocol, tree.Action, tree.Update, tree.Choose, tree.Reset, tree.InlineTrial)


def name_draws(declarations: Iterable[tree.Node]) -> dict[int, str]:
    """A name for each call that draws, by the `id` of its node.

    It is the path of declarations, then the statement's target, then the call's position in the
    statement. Statements that share a path and a target are told apart by their sorted text.
    """
    found: dict[str, dict[int, tuple[tree.Nodes, list[tree.Node]]]] = defaultdict(dict)

    def visit(node: tree.Node, path: str, around: tree.Nodes) -> None:
        if isinstance(node, tree.If):
            targets = {_label(each) or "" for each in tree.walk(node) if each is not node}
            visit(
                node.condition, f"{path}/if{'+'.join(sorted(targets))}", (*around, node.condition)
            )
            negated = tree.Unary("not", node.condition, span=node.span)
            for branch, mark in ((node.then, node.condition), (node.otherwise or (), negated)):
                for each in branch:
                    visit(each, path, (*around, mark))
            return
        if isinstance(node, tree.For):
            around += node.binders
        elif label := _label(node):
            path, around = f"{path}/{label}", (*around, node)
        elif isinstance(node, tree.Call) and name_of(node.function) in DRAWS:
            found[path].setdefault(id(around[-1]), (around, []))[1].append(node)
        for child in tree.children(node):
            visit(child, path, around)

    for declaration in declarations:
        visit(declaration, "", (declaration,))
    names: dict[int, str] = {}
    for path, statements in found.items():
        rivals = list(statements.values())
        if len(rivals) > 1:
            rivals.sort(key=lambda rival: repr([n for n in reversed(rival[0]) if _is_local(n)]))
        for number, (_, calls) in enumerate(rivals):
            names |= {id(call): f"{path}#{number}.{at}" for at, call in enumerate(calls)}
    return names


def _is_local(node: tree.Node) -> bool:
    """Whether a node's text can order statements: that of a whole block depends on their order."""
    return not isinstance(node, tree.Entity | tree.Mechanism) and not hasattr(node, "body")


def _label(node: tree.Node) -> str | None:
    match node:
        case tree.Next(target) | tree.Set(target) | tree.Given(target):
            return _target(target)
        case tree.Arm(pattern):
            return f"arm {pattern!r}"
        case tree.Field() | tree.Binder() | tree.Named():
            return None
    if isinstance(node, _UNNAMED) or hasattr(node, "name") or isinstance(node, tree.Test):
        return f"{kind_of(node)} {name_of(node)}"
    return None


def _target(node: tree.Node) -> str:
    match node:
        case tree.Index(array):
            return _target(array)
        case tree.Field(owner, name):
            return f"{_target(owner)}.{name.text}"
    return name_of(node)

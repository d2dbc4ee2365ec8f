"""Resolves references: names, labels, parts of entities, indices and calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import terms, tree, types
from ..diagnostics import SpecError, error, listing, suggestion, unknown
from ..source import Span
from ..terms import Binder, Const, Definition, Term, Terms, Variable
from ..types import Array, Enum, Type
from . import expressions
from .advice import OURS
from .coercion import coerce, flatten
from .scope import Lazy, Scope, Symbol

_OF_MEASURES = ("earlier", "latency", "missing", "otherwise", "outcome", "reached", "seen")


def resolve(node: tree.Node, scope: Scope, hint: Type | None = None) -> Symbol | Term:
    match node:
        case tree.Name():
            return _name(node, scope, hint and types.scalar(hint))
        case tree.Field(owner, name):
            found = resolve(owner, scope)
            if isinstance(found, Symbol):
                return found.field(node, scope)
            if (held := terms.place(found)) and held[0].variable in scope.context.per_motor:
                return scope.context.per_motor[held[0].variable](node, held[1], scope)
            message = f"`{owner.span.text}` is {types.noun(found.type)}, and has no `.{name.text}`"
            raise error("type-mismatch", message, name.span)
        case tree.Index(array, indices):
            found = resolve(array, scope)
            if isinstance(found, Symbol):
                return found.index(node, scope)
            at = index_terms(indices, types.dimensions(found.type), scope, array)
            return terms.index(found, at, node.span)
        case tree.Call():
            return _call(node, scope, hint)
        case tree.During(measure):
            found = resolve(measure, scope)
            return (found if isinstance(found, Symbol) else Symbol()).during(node, scope)
    return expressions.infer(node, scope, hint)


def is_label(node: tree.Node, scope: Scope) -> bool:
    return isinstance(node, tree.Name) and not scope.find(node.text)


def _name(node: tree.Name, scope: Scope, hint: Type | None) -> Symbol | Term:
    text, lazy = node.text, scope.find(node.text)
    if isinstance(hint, Enum) and text in hint.labels and not (lazy and scope.borrowed):
        if lazy and lazy.declared() == hint:
            message = f"`{text}` is both a label of {types.describe(hint)} and a value of that type"
            related = [(lazy.name.span, "rename this")]
            raise error("ambiguous-name", message, node.span, related=related)
        return Const(hint, node.span, hint.labels.index(text))
    if lazy:
        found = scope.use(lazy, node.span)
        return respan(found, node.span) if isinstance(found, Term) else found
    if isinstance(hint, Enum):
        near = suggestion(text, [*hint.labels, *_visible(scope)])
        message = f"`{text}` is not a label of {types.describe(hint)}"
        raise error("unknown-name", message, node.span, near, f"it has {listing(hint.labels)}")
    enum = enum_of([node], scope)
    return Const(enum, node.span, enum.labels.index(text))


def respan(term: Term, span: Span) -> Term:
    """A name's term, as used at another place."""
    if isinstance(term, terms.Index):
        return replace(term, span=span, array=respan(term.array, span))
    return replace(term, span=span)


def enum_of(labels: Sequence[tree.Name], scope: Scope) -> Enum:
    """The one enumeration that has these labels, where nothing else says which is meant."""
    for label in labels:
        if not scope.context.enums[label.text]:
            raise _unknown(label, scope)
    texts = {label.text for label in labels}
    found = [each for each in scope.context.enums[labels[0].text] if texts <= set(each.labels)]
    widest = [e for e in found if all(set(other.labels) <= set(e.labels) for other in found)]
    if len(widest) == 1:
        return widest[0]
    if not found:
        raise error("type-mismatch", f"no type has all of {listing(sorted(texts))}", labels[0].span)
    message = f"`{labels[0].text}` could be a label of {listing(map(types.describe, found), 'or')}"
    hint = "declare a domain for this value, or compare it with one that has a domain"
    raise error("ambiguous-name", message, labels[0].span, hint=hint)


def _visible(scope: Scope) -> list[str]:
    return [name for each in scope.chain() for name in each.names]


def _unknown(node: tree.Name, scope: Scope) -> SpecError:
    text = node.text
    if scope.find_domain(text):
        return error("type-mismatch", f"`{text}` is a type, not a value", node.span)
    if text in scope.functions:
        hint = f"give it something to work on, as in `{text}(x)`"
        return error("type-mismatch", f"`{text}` is a function, not a value", node.span, hint=hint)
    holders = [
        lazy.name.text
        for each in scope.chain()
        for lazy in each.names.values()
        if lazy.made and text in getattr(lazy.made[0], "members", ())
    ]
    if scope.unsensed and (problem := scope.unsensed(node)):
        return problem
    labels = [label for label, enums in scope.context.enums.items() if enums]
    near = suggestion(text, [*_visible(scope), *labels, "true", "false"])
    label = f"did you mean `{holders[0]}.{text}`?" if holders else near
    subject = f"entity `{scope.owner}` has no attribute" if scope.entity else "nothing is called"
    if text in OURS and not label:
        return error("unknown-name", f"nothing is called `{text}`", node.span, hint=OURS[text])
    return error("unknown-name", f"{subject} `{text}`", node.span, label)


def _call(node: tree.Call, scope: Scope, hint: Type | None) -> Symbol | Term:
    if isinstance(node.function, tree.Name):
        text, lazy = node.function.text, scope.find(node.function.text)
        if text in scope.functions and not (lazy and lazy.takes_arguments):
            return scope.functions[text](node, scope, hint)
        if not lazy and text in _OF_MEASURES:
            message = f"`{text}` belongs in a measure, a criterion or a claim"
            raise error("misplaced", message, node.function.span)
        if not lazy:
            known = [*scope.functions, *_visible(scope)]
            message = f"there is no function `{text}`"
            if text in OURS:
                raise error("unknown-name", message, node.function.span, hint=OURS[text])
            raise unknown(message, text, node.function.span, known)
    found = resolve(node.function, scope)
    if isinstance(found, Symbol):
        return found.call(node, scope)
    advice = "indices go in square brackets" if isinstance(found.type, Array) else ""
    message = f"`{node.function.span.text}` takes no arguments"
    raise error("wrong-arguments", message, node.span, hint=advice)


def index_terms(
    nodes: tree.Nodes, domains: Sequence[Type], scope: Scope, array: tree.Node
) -> list[Term]:
    """Indices for the first few of these dimensions. A position counts as one for each cell."""
    found: list[Term] = []
    for node in nodes:
        domain = domains[len(found)] if len(found) < len(domains) else None
        term = expressions.infer(node, scope, domain)
        spread = isinstance(term.type, Array) and not isinstance(domain, types.Joint)
        if spread and types.cells(term.type) > len(domains):
            coerce(term, domain or types.INT, f"an index of `{array.span.text}`")
        for part in flatten(term) if spread else [term]:
            if len(found) == len(domains):
                count = {0: "no index", 1: "one index"}.get(len(domains), f"{len(domains)} indices")
                raise error("bad-index", f"`{array.span.text}` takes {count}", node.span)
            what = f"the index of `{array.span.text}`"
            found.append(coerce(part, domains[len(found)], what, "bad-index"))
    if not found:
        raise error("bad-index", f"`{array.span.text}` has empty brackets", array.span)
    return found


def split_call(node: tree.Node) -> tuple[tree.Node, tree.Nodes]:
    """What is called and its arguments, where the brackets may be left out."""
    return (node.function, node.arguments) if isinstance(node, tree.Call) else (node, ())


def match_arguments(nodes: tree.Nodes, names: Sequence[str], called: str) -> dict[str, tree.Node]:
    """Arguments by name, whether given in order or as `name: value`."""
    given: dict[str, tree.Node] = {}
    for position, node in enumerate(nodes):
        if isinstance(node, tree.Named):
            name = node.name.text
            if name not in names:
                raise unknown(f"{called} has no argument `{name}`", name, node.name.span, names)
        elif position >= len(names):
            takes = f"takes only {listing(names)}" if names else "takes no arguments"
            raise error("wrong-arguments", f"{called} {takes}", node.span)
        else:
            name = names[position]
        if name in given:
            raise error("wrong-arguments", f"`{name}` is given twice", node.span)
        given[name] = node.value if isinstance(node, tree.Named) else node
    return given


def arguments(
    nodes: tree.Nodes, formals: Sequence[tuple[str, Type]], scope: Scope, called: str, span: Span
) -> Terms:
    given = match_arguments(nodes, [name for name, _ in formals], called)
    if missing := [name for name, _ in formals if name not in given]:
        raise error("wrong-arguments", f"{called} needs {listing(missing)}", span)
    return tuple(
        expressions.fit(given[name], type, scope, f"`{name}` of {called}") for name, type in formals
    )


@dataclass(frozen=True)
class Member:
    """Part of an entity or mechanism, whose first `leading` dimensions or formals say whose."""

    held: Variable | Definition
    leading: int = 0

    def of(self, whose: Sequence[Term], span: Span) -> Symbol | Term:
        """With some of those unsaid, it is an array over them."""
        given = tuple(whose[: self.leading])
        if isinstance(self.held, Variable):
            return terms.read(self.held, span, given)
        if len(self.held.formals) > self.leading:
            return Callable(self.held, given)
        rest = [Binder("_", formal.type) for formal in self.held.formals[len(given) :]]
        return terms.build(
            rest, call(self.held, (*given, *(terms.local(b, span) for b in rest)), span)
        )


def call(definition: Definition, given: Terms, span: Span) -> Term:
    if isinstance(definition.body, Const | terms.Table) and not given:
        return replace(definition.body, span=span)
    return terms.Call(definition.body.type, span, definition, given)


@dataclass(frozen=True)
class Callable(Symbol):
    definition: Definition
    given: Terms
    noun = "a definition with arguments"

    def call(self, node: tree.Call, scope: Scope) -> Term:
        formals = [(each.name, each.type) for each in self.definition.formals[len(self.given) :]]
        rest = arguments(node.arguments, formals, scope, f"`{self.definition.name}`", node.span)
        return call(self.definition, self.given + rest, node.span)


def add_member(scope: Scope, member: Lazy[Member], whose: Sequence[Binder]) -> None:
    """Let code of the same entity or mechanism call a member by its bare name."""
    span = member.name.span
    at = [terms.local(binder, span) for binder in whose]
    lazy = Lazy(scope.context, member.name, lambda: member.get().of(at, span), member.declared)
    lazy.takes_arguments = member.takes_arguments
    scope.add(lazy)

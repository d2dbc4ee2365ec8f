"""Declares what specs, entities and mechanisms all have: definitions and variables."""

from collections.abc import Callable, Sequence

from .. import terms, tree, types
from ..diagnostics import SpecError
from ..terms import Binder, Definition, Kind, Variable
from ..types import Type
from . import access, domains
from .names import Member
from .scope import Lazy, Scope
from .statements import bind_formals

_DEFINITION = access.Place("a definition", lambda _: True, access.CLOSE, draws=False)


def qualified(name: tree.Name, scope: Scope) -> str:
    return f"{scope.owner}.{name.text}" if scope.owner else name.text


def declared_type(node: tree.Node, scope: Scope) -> Callable[[], Type | None]:
    """The domain of a declaration, found without checking its value."""

    def find() -> Type | None:
        element = getattr(node, "domain", None)
        if not isinstance(element, tree.Name | tree.SetOf) or vars(node)["dimensions"]:
            return None
        try:
            return domains.domain(element, scope)
        except SpecError:
            return None

    return find


def definition(node: tree.Define, scope: Scope, whose: Sequence[Binder] = ()) -> Lazy[Member]:
    def make() -> Member:
        inner, name = scope.child(), qualified(node.name, scope)
        formals = bind_formals(node.formals, inner)
        body = domains.valued(node.dimensions, node.domain, node.value, inner, f"`{name}`")
        domains.within_limit(types.dimensions(body.type), node.name.span)
        for term in terms.walk(body, definitions=False):
            if isinstance(term, terms.Draw | terms.Pick):
                access.police(term, _DEFINITION, scope.context)
                raise SpecError
        return Member(Definition(name, (*whose, *formals), body, node.span), len(whose))

    lazy = Lazy(scope.context, node.name, make, declared_type(node, scope))
    lazy.takes_arguments = bool(node.formals)
    return lazy


def variable(
    name: tree.Name, kind: Kind, type: Type, scope: Scope, whose: Sequence[Binder] = ()
) -> Variable:
    """A variable of the scope's owner, with a leading dimension for each binder."""
    whole = types.array([binder.type for binder in whose], type)
    domains.within_limit(types.dimensions(whole), name.span)
    return Variable(qualified(name, scope), kind, whole, name.span, scope.owner, len(whose))

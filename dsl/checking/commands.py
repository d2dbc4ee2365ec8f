"""Checks the commands of protocols and tests: set, cut, tie, freeze, thaw, forget and brief."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import model, terms, tree, types
from ..diagnostics import SpecError, error, unknown
from ..terms import Terms, Variable
from ..variants import name_of
from . import access, constants, names
from .coercion import coerce
from .entities import Instance, instance
from .expressions import fit
from .scope import Lazy, Scope
from .statements import target

PLACE = access.Place(
    "the protocol",
    access.kinds(access.WORLD | {"memory"}),
    hint="it acts between steps; keep what it needs in an attribute",
)


@dataclass(frozen=True)
class Commands:
    links: Mapping[str, Lazy[model.Link]]
    gammas: Sequence[model.Gamma]

    def __call__(self, node: tree.Node, scope: Scope) -> list[model.Statement] | None:
        match node:
            case tree.Set():
                return [self.set(node, scope)]
            case tree.Command(verb, targets) if verb != "keep":
                check = {
                    "cut": self._switch,
                    "tie": self._switch,
                    "forget": self._forget,
                    "brief": self._brief,
                }
                return [s for t in targets for s in check.get(verb, self._freeze)(verb, t, scope)]
        return None

    def set(self, node: tree.Set, scope: Scope, also: str = "") -> model.Set:
        variable, indices, term = target(node.target, scope)
        if variable.kind not in ("param", "attribute", "timer", "memory", also) or variable.holding:
            hint = "`set` changes a parameter, an attribute or a mechanism's memory"
            message = f"the {variable.kind} `{variable.name}` cannot be set"
            raise error("cannot-write", message, node.target.span, hint=hint)
        value = fit(node.value, term.type, scope, f"`{variable.name}`")
        return model.Set(node.span, variable, indices, value)

    def _switch(self, verb: str, node: tree.Node, scope: Scope) -> list[model.Statement]:
        root = node.array if isinstance(node, tree.Index) else node
        if not isinstance(root, tree.Name) or root.text not in self.links:
            raise unknown(
                f"there is no link `{root.span.text}`", name_of(root), root.span, self.links
            )
        tied = scope.use(self.links[root.text], root.span).tied
        at = []
        if isinstance(node, tree.Index):
            at = names.index_terms(node.indices, types.dimensions(tied.type), scope, root)
        return [_switched(tied, tuple(at), verb == "tie", node)]

    def _freeze(self, verb: str, node: tree.Node, scope: Scope) -> list[model.Statement]:
        named = instance(node, scope)
        self._bound(named, node)
        return [_switched(named.entity.frozen, named.whose, verb == "freeze", node)]

    def _bound(self, named: Instance, node: tree.Node) -> list[model.Gamma]:
        bindings = named.bindings()
        if not bindings:
            raise error("misplaced", f"`{node.span.text}` has no mechanism", node.span)
        found = [gamma for gamma in self.gammas if gamma.name in [each.name for each in bindings]]
        if len(found) < len(bindings):
            raise SpecError
        return found

    def _forget(self, verb: str, node: tree.Node, scope: Scope) -> list[model.Statement]:
        named = instance(node.owner if isinstance(node, tree.Field) else node, scope)
        gammas = self._bound(named, node)
        if not isinstance(node, tree.Field):
            return [
                model.Forget(node.span, gamma, named.whose, gamma.memory, True) for gamma in gammas
            ]
        memory = [
            (value.variable.name.rpartition(".")[2], g, value) for g in gammas for value in g.memory
        ]
        wanted, known = node.name.text, [name for name, _, _ in memory]
        if wanted not in known:
            raise unknown(f"its mechanism has no memory `{wanted}`", wanted, node.name.span, known)
        return [
            model.Forget(node.span, g, named.whose, (v,)) for name, g, v in memory if name == wanted
        ]

    def _brief(self, verb: str, node: tree.Node, scope: Scope) -> list[model.Statement]:
        called, given = names.split_call(node)
        if not isinstance(called, tree.Field):
            message = (
                "name an entity and one of its mechanism's briefings, as in `agent.moved(...)`"
            )
            raise error("type-mismatch", message, called.span)
        named, wanted = instance(called.owner, scope), called.name.text
        known = [
            (gamma, each) for gamma in self._bound(named, called.owner) for each in gamma.briefings
        ]
        found: list[model.Statement] = []
        for gamma, briefing in known:
            if briefing.name == wanted:
                formals = [(each.name.rpartition(".")[2], each.type) for each in briefing.formals]
                arguments = names.arguments(given, formals, scope, f"`{wanted}`", node.span)
                found.append(model.Brief(node.span, gamma, named.whose, briefing, arguments))
        if not found:
            message = f"its mechanism has no briefing `{wanted}`"
            raise unknown(message, wanted, called.name.span, [each.name for _, each in known])
        return found


def _switched(switch: Variable, indices: Terms, on: bool, node: tree.Node) -> model.Set:
    type = terms.read(switch, node.span, indices).type
    return model.Set(node.span, switch, indices, coerce(constants.truth(on, node.span), type, ""))

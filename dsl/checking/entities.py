"""Checks entities: their attributes, what they sense, and their rules, triggers and actions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, cast

from .. import model, terms, tree, types
from ..diagnostics import SpecError, error, listing, unknown
from ..source import Span
from ..terms import Kind, Term, Terms, Variable
from ..variants import kind_of, name_of
from . import access, definitions, domains, names, statements
from .access import Place, kinds, police
from .coercion import coerce
from .names import Member
from .scope import Lazy, Scope, Symbol

if TYPE_CHECKING:
    from .mechanisms import Binding

_STAGES = {
    tree.Rule: access.RULES,
    tree.Rate: access.RULES,
    tree.Trigger: access.TRIGGERS,
    tree.Action: access.ACTIONS,
}
_TOO_EARLY = "signals come later in the step; read it in an `action`, or read what it is made from"


class Entity:
    """An entity while it is being checked."""

    def __init__(self, node: tree.Entity, outer: Scope) -> None:
        self.node, self.name, self.context = node, node.name.text, outer.context
        self.scope = outer.child()
        self.scope.owner = self.name
        self.binders = tuple(domains.bind(node.dimensions, self.scope))
        domains.within_limit([binder.type for binder in self.binders], node.name.span)
        self.own = tuple(terms.local(binder, node.name.span) for binder in self.binders)
        self.members: dict[str, Lazy[Member]] = {}
        self.triggers: dict[str, Lazy[model.Body]] = {}
        self.bindings: list[Binding] = []
        self.unbound = False
        """Whether a gamma of it was wrong, so that the names of its memory are unknown."""
        self.deaf = False
        """Whether a `senses` of it was wrong, so that the names of its signals are unknown."""
        self.others: Mapping[str, Entity] = {}
        self.signals: dict[str, Term] = {}
        self.sensed: dict[Variable, list[Terms]] = {}
        """Each signal that it senses, with the instances named as its sources."""
        self.scope.entity, self.scope.unsensed = True, self._unsensed
        self.sensing = self.scope.child()
        self.frozen = definitions.variable(
            replace(node.name, text="frozen"), "switch", types.BOOL, self.scope, self.binders
        )
        for member in node.members:
            self._declare(member)

    def _declare(self, node: tree.Node) -> None:
        context, scope = self.context, self.scope
        for each in tree.walk(node) if type(node) in _STAGES else ():
            if isinstance(each, tree.Next | tree.Rate):
                written = _root(each.target if isinstance(each, tree.Next) else each.name)
                self._written(written, _STAGES[type(node)])
        match node:
            case tree.Trigger(name):
                self.triggers[name.text] = Lazy(context, name, partial(self._body, node))
                return
            case tree.Define():
                member = definitions.definition(node, scope, self.binders)
            case tree.Attribute(kind, name):
                if kind != "attribute":
                    self._written(name.text, access.RULES if kind == "timer" else access.MECHANISMS)
                member = Lazy(context, name, partial(self._attribute, node))
            case tree.Emit(name=name) | tree.Sense(name):
                member = Lazy(context, name, partial(self._signal, node))
            case _:
                return
        member.declared = definitions.declared_type(node, scope)
        self.members.setdefault(member.name.text, member)
        names.add_member(scope, member, self.binders)

    def _written(self, name: str, stage: int) -> None:
        key = f"{self.name}.{name}"
        self.context.written[key] = min(stage, self.context.written.get(key, stage))

    def _member(self, name: tree.Name, kind: Kind, type: types.Type) -> Member:
        return Member(
            definitions.variable(name, kind, type, self.scope, self.binders), len(self.own)
        )

    def _attribute(self, node: tree.Attribute) -> Member:
        type = domains.full_type(node.dimensions, node.domain, self.scope)
        element = types.scalar(type)
        if node.kind == "timer" and not (isinstance(element, types.Int) and element.low == 0):
            message = "a timer counts down to 0, so its domain is a range from 0"
            raise error("type-mismatch", message, node.domain.span)
        return self._member(node.name, cast(Kind, node.kind), type)

    def _signal(self, node: tree.Emit | tree.Sense) -> Member:
        what = f"`{self.name}.{node.name.text}`"
        term = domains.valued(node.dimensions, node.domain, node.value, self.scope, what)
        hint = "a signal is worked out from the state; share a part with `define`"
        police(
            term, Place("a signal", kinds(access.WORLD), access.SIGNALS, hint=hint), self.context
        )
        self.signals[node.name.text] = terms.build(self.binders, term)
        return self._member(node.name, "signal", term.type)

    def variable(self, name: str) -> Variable:
        return cast(Variable, self.members[name].get().held)

    def variables(self, *wanted: str) -> list[Variable]:
        held = [lazy.made[0].held for lazy in self.members.values() if lazy.made]
        return [each for each in held if isinstance(each, Variable) and each.kind in wanted]

    def connect(self, entities: Mapping[str, "Entity"]) -> None:
        """Find the signals that this entity senses, and let its actions and gamma name them."""
        sources: dict[str, list[tuple[Entity, Terms]]] = {}
        self.others = entities
        for node in self.node.members:
            if isinstance(node, tree.Senses):
                was_deaf, self.deaf = self.deaf, True
                with self.context.attempt():
                    for emitter, whose in self._emitters(node, entities):
                        for signal in emitter.emitted(node.name.text):
                            sources.setdefault(signal, []).append((emitter, whose))
                    self.deaf = was_deaf
        for signal, found in sources.items():
            name = found[0][0].members[signal].name
            self.sensing.add(Lazy(self.context, name, partial(self._sensed, signal, found)))
            for emitter, whose in found:
                with self.context.attempt():
                    self.sensed.setdefault(emitter.variable(signal), []).append(whose)

    def _unsensed(self, name: tree.Name) -> SpecError | None:
        for other in self.others.values():
            for emit in other.node.members:
                if isinstance(emit, tree.Emit) and emit.name.text == name.text:
                    message = f"the signal `{other.name}.{name.text}` cannot be read here"
                    hint = f"add `senses {emit.modality.text}` to `{self.name}`"
                    hint = _TOO_EARLY if name.text in self.sensing.names else hint
                    told = error("cannot-read", message, name.span, hint=hint)
                    return SpecError() if self.deaf else told
        return None

    def emitted(self, modality: str) -> list[str]:
        emits = [each for each in self.node.members if isinstance(each, tree.Emit)]
        return [each.name.text for each in emits if each.modality.text == modality]

    def _emitters(
        self, node: tree.Senses, entities: Mapping[str, "Entity"]
    ) -> list[tuple["Entity", Terms]]:
        modality = node.name.text
        if node.sources is None:
            if not any(entity.emitted(modality) for entity in entities.values()):
                emits = [
                    n for e in entities.values() for n in e.node.members if isinstance(n, tree.Emit)
                ]
                known = {each.modality.text for each in emits}
                raise unknown(f"nothing emits in `{modality}`", modality, node.name.span, known)
            return [(each, ()) for each in entities.values() if each is not self or self.binders]
        found = []
        for source in node.sources:
            named = instance(source, self.scope)
            if not named.entity.emitted(modality):
                message = f"`{named.entity.name}` emits nothing in `{modality}`"
                raise error("unknown-name", message, source.span)
            police(named.whose, Place("a source", kinds(access.WORLD), draws=False), self.context)
            found.append((named.entity, named.whose))
        return found

    def _sensed(self, signal: str, found: list[tuple["Entity", Terms]]) -> Symbol | Term:
        own = f"[{', '.join(binder.name for binder in self.binders)}]" * bool(self.binders)
        options = [f"{e.name}{'[...]' * bool(e.binders)}.{signal}" for e, _ in found]
        emits = [each.name.text for each in self.node.members if isinstance(each, tree.Emit)]
        if signal in self.members and signal not in emits:
            options.append(f"{self.name}{own}.{signal}")
        emitter, whose = found[0]
        if len(options) > 1 or len(whose) < len(emitter.binders):
            return Ambiguous(signal, options)
        return emitter.members[signal].get().of(whose, emitter.members[signal].name.span)

    def may_sense(self, variable: Variable) -> bool:
        private = [each.name.text for each in self.node.members if isinstance(each, tree.Sense)]
        return variable in self.sensed or variable.name in [f"{self.name}.{n}" for n in private]

    def _body(self, node: tree.Rule | tree.Action | tree.Trigger) -> model.Body:
        acts = isinstance(node, tree.Action)
        scope = (self.sensing if acts else self.scope).child()
        formals = (
            statements.bind_formals(node.formals, scope) if isinstance(node, tree.Trigger) else ()
        )

        def may_write(variable: Variable, indices: Terms) -> bool:
            own = variable.owner == self.name and indices[: len(self.own)] == self.own
            return own and variable.kind in ("attribute", "timer")

        def may_read(variable: Variable) -> bool:
            own = variable.kind == "signal" and variable.owner == self.name
            return variable.kind in access.WORLD or (acts and (own or variable in self.sensed))

        special = statements.writes(
            may_write, "an entity changes only itself; reach another by a link"
        )
        body = statements.block(node.body, scope, special, [binder.type for binder in self.binders])
        hint = "an action reads only the signals that its entity senses" if acts else _TOO_EARLY
        called = f"{'an' if acts else 'a'} {kind_of(node)}"
        police(body, Place(called, may_read, _STAGES[type(node)], hint=hint), self.context)
        name = f"{kind_of(node)} {self.name}" + f".{name_of(node)}" * bool(node.name)
        if isinstance(node, tree.Trigger):
            found = model.Body(name, body, node.span, (*self.binders, *formals))
            access.police_writes([found], self.context)
            return found
        return model.Body(name, statements.looped(self.binders, body), node.span)

    def bodies(self, kind: type[tree.Rule | tree.Action]) -> list[model.Body]:
        return [self._body(node) for node in self.node.members if isinstance(node, kind)]

    def initial(self, node: tree.Attribute) -> model.Value:
        variable = self.variable(node.name.text)
        what = f"`{variable.name}`"
        term = domains.valued(node.dimensions, node.domain, node.value, self.scope, what)
        hint = "it may use parameters; to place things, use `set` in the protocol"
        called = "a resting value" if node.kind == "motor" else "an initial value"
        police(
            term, Place(called, kinds(access.FIXED), 0, node.kind != "motor", hint), self.context
        )
        return model.Value(variable, terms.build(self.binders, term))

    def rate(self, node: tree.Rate) -> model.Rate:
        name = node.name.text
        if name not in self.members:
            message = f"entity `{self.name}` has no attribute `{name}`"
            raise unknown(message, name, node.name.span, self.members)
        variable = self.members[name].get().held
        if not (
            isinstance(variable, Variable)
            and variable.kind == "attribute"
            and isinstance(types.scalar(variable.type), types.Real)
        ):
            raise error("type-mismatch", "only a real attribute has a rate", node.name.span)
        wanted = types.array(types.dimensions(variable.type)[len(self.own) :], types.REAL)

        def whole(value: tree.Node) -> Term:
            term = domains.valued(node.dimensions, None, value, self.scope, "a rate")
            hint = "for noise, add `noise SIZE` after the rate"
            police(term, Place("a rate", kinds(access.WORLD), 0, False, hint), self.context)
            return terms.build(self.binders, coerce(term, wanted, "a rate"))

        noise = whole(node.noise) if node.noise else None
        return model.Rate(variable, whole(node.value), noise, node.span)


def _root(target: tree.Node) -> str:
    return _root(target.array) if isinstance(target, tree.Index) else name_of(target)


@dataclass(frozen=True)
class Ambiguous(Symbol):
    name: str
    options: list[str]
    noun = "a signal with several sources"

    def value(self, span: Span, scope: Scope) -> Term:
        hint = f"write {listing(self.options, 'or')}, or name one source with `senses ... from`"
        raise error(
            "ambiguous-name", f"`{self.name}` has several possible sources", span, hint=hint
        )

    def index(self, node: tree.Index, scope: Scope) -> Term:
        return self.value(node.array.span, scope)


@dataclass(frozen=True)
class Instance(Symbol):
    """An entity, with as many of its indices as have been given."""

    entity: Entity
    whose: Terms = ()
    noun = "an entity"

    @property
    def members(self) -> Mapping[str, object]:
        return self.entity.members

    def index(self, node: tree.Index, scope: Scope) -> Symbol:
        left = [binder.type for binder in self.entity.binders[len(self.whose) :]]
        more = names.index_terms(node.indices, left, scope, node.array)
        return Instance(self.entity, (*self.whose, *more))

    def field(self, node: tree.Field, scope: Scope) -> Symbol | Term:
        entity, name = self.entity, node.name.text
        if name in entity.members:
            return scope.use(entity.members[name], node.name.span).of(self.whose, node.span)
        holders = [each for each in self.bindings() if name in each.members]
        if len(holders) == 1:
            return holders[0].member(node, self.whose, scope)
        if holders:
            hint = f"say which: {listing((f'{each.name}.{name}' for each in holders), 'or')}"
            raise error("ambiguous-name", f"several mechanisms have `{name}`", node.span, hint=hint)
        if name in entity.triggers:
            raise error("type-mismatch", f"`{name}` is a trigger, not a value", node.name.span)
        known = [*entity.members, *(each for bound in self.bindings() for each in bound.members)]
        message = f"entity `{entity.name}` has no attribute `{name}`"
        raise unknown(message, name, node.name.span, known)

    def bindings(self) -> list["Binding"]:
        """The mechanisms that this instance may have."""
        if self.entity.unbound:
            raise SpecError
        known = all(isinstance(each, terms.Const) for each in self.whose)
        return [
            each
            for each in self.entity.bindings
            if not (each.only and self.whose and known) or each.only == self.whose
        ]


def instance(node: tree.Node, scope: Scope) -> Instance:
    if isinstance(node, tree.Name) and not scope.find(node.text):
        lazies = [lazy for each in scope.chain() for lazy in each.names.values()]
        known = [
            lazy.name.text for lazy in lazies if lazy.made and isinstance(lazy.made[0], Instance)
        ]
        raise unknown(f"there is no entity `{node.text}`", node.text, node.span, known)
    found = names.resolve(node, scope)
    if not isinstance(found, Instance):
        raise error("type-mismatch", f"`{node.span.text}` is not an entity", node.span)
    return found

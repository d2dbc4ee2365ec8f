"""Checks `gamma`. A mechanism is a template, checked afresh for the motors that it is bound to."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import cast

from ...mechanisms import registry
from .. import model, terms, tree, types
from ..diagnostics import SpecError, error, listing, suggestion, unknown
from ..draws import name_draws
from ..parser import parse
from ..source import Source
from ..terms import Binder, Term, Terms, Variable
from ..types import BOOL, Array, Int, Type
from ..variants import key_of, name_of, overlay
from . import access, constants, definitions, domains, literals, names, statements
from .access import Place, police
from .coercion import coerce, counted, mismatch
from .entities import Entity, instance
from .expressions import fit, infer
from .names import Member
from .scope import Lazy, Scope, Symbol

Templates = Mapping[str, tuple[tree.Mechanism, Scope]]
_ANY_INDEX = Int(0, -1)


@cache
def registered(source: Source) -> tree.Mechanism:
    """The mechanism that a registered declaration holds."""
    found = [node for node in parse(source).declarations if isinstance(node, tree.Mechanism)]
    if len(found) != 1:
        raise error("misplaced", "this must declare one mechanism", parse(source).span)
    return found[0]


def bind(node: tree.Gamma, scope: Scope, templates: Templates, clocks: model.Clocks) -> None:
    """Add the bindings of one `gamma` to its entity."""
    chosen, name = instance(node.entity, scope), node.mechanism.text
    entity = chosen.entity
    was_unbound, entity.unbound = entity.unbound, True
    if chosen.whose and len(chosen.whose) < len(entity.binders):
        raise error("bad-index", "name one instance, or all of them", node.entity.span)
    only = tuple(
        terms.Const(each.type, each.span, constants.fixed(each, scope.context, "the instance"))
        for each in chosen.whose
    )
    for other in entity.bindings:
        if not only or not other.only or only == other.only:
            related = [(other.node.span, "already bound here")]
            message = f"`{node.entity.span.text}` has two mechanisms"
            raise error("duplicate-name", message, node.entity.span, related=related)
    if name in templates:
        template, home = templates[name]
        if template.in_python:
            message = "a mechanism in Python is declared in its plug-in, not in a spec"
            hint = "remove this, and load it with `--plugin FILE`"
            raise error("misplaced", message, template.name.span, hint=hint)
    elif source := registry.declaration(name):
        template, home = registered(source), list(scope.chain())[-1]
        scope.context.draws |= name_draws([template])
        domains.learn_labels([template], home)
    else:
        known = [*templates, *registry.names()]
        near = suggestion(name, known)
        hint = "" if near else f"there is {listing(known)}; load one in Python with `--plugin FILE`"
        raise error(
            "unknown-name", f"there is no mechanism `{name}`", node.mechanism.span, near, hint
        )
    scope.use(Lazy(scope.context, template.name, lambda: template), node.mechanism.span)
    motors = [each for each in entity.node.members if isinstance(each, tree.Attribute)]
    variables = [entity.variable(each.name.text) for each in motors if each.kind == "motor"]
    if node.per_motor and not variables:
        raise error("misplaced", f"`{entity.name}` has no motors", node.entity.span)
    for group in [[each] for each in variables] if node.per_motor else [variables]:
        binding = Binding(
            node, entity, only, group, len(group) < len(variables), template, home, clocks
        )
        entity.bindings.append(binding)
        if node.per_motor:
            scope.context.per_motor[group[0]] = binding.member
    entity.unbound = was_unbound


class Binding:
    """A mechanism bound to some of an entity's motors, while it is being checked."""

    def __init__(
        self,
        node: tree.Gamma,
        entity: Entity,
        only: Terms,
        motors: list[Variable],
        one_of_several: bool,
        template: tree.Mechanism,
        home: Scope,
        clocks: model.Clocks,
    ) -> None:
        self.node, self.entity, self.only, self.template = node, entity, only, template
        self.context, self.clocks, span = entity.context, clocks, node.span
        shown = [types.show(each.type, cast(terms.Const, each).value) for each in only]
        self.name = entity.name + f"[{', '.join(shown)}]" * bool(only)
        self.name += motors[0].name[len(entity.name) :] if one_of_several else ""
        self.instance = only or entity.own
        cell = types.dimensions(motors[0].type)[len(entity.own) :] if node.per_motor else ()
        cell_binders = tuple(Binder("_", domain) for domain in cell)
        self.copies = (() if only else entity.binders) + cell_binders
        self.own = tuple(terms.local(binder, span) for binder in self.copies)
        at = (*self.instance, *(terms.local(binder, span) for binder in cell_binders))
        self.motors = tuple((motor, at) for motor in motors)
        self.cells = self._cells()
        single = len(self.cells) == 1
        self.choice = self.cells[0] if single else literals.joint_type(self.cells, node.entity.span)

        params = [part for part in template.parts if isinstance(part, tree.Param)]
        called = f"mechanism `{template.name.text}`"
        self.given = names.match_arguments(
            node.arguments or (), [p.name.text for p in params], called
        )
        if missing := [
            p.name.text for p in params if not p.value and p.name.text not in self.given
        ]:
            raise error(
                "wrong-arguments", f"{called} needs {listing(missing)}", node.mechanism.span
            )
        self.values: dict[str, model.Value] = {}
        self.members: dict[str, Lazy[Member]] = {}
        self.scope = self._surroundings(home).child()
        overlay((), template.parts, self.context.problems)
        for part in template.parts:
            self._declare(part, params)

    def _cells(self) -> list[Type]:
        found: list[Type] = []
        for motor, at in self.motors:
            type = terms.read(motor, motor.span, at).type
            if types.cells(type) > 62:
                hint = "add `per motor` to give each cell its own copy of the mechanism"
                raise error(
                    "limit", "these motors have too many combinations", self.node.span, hint=hint
                )
            found += [types.scalar(type)] * types.cells(type)
        if len(found) > 1 and not all(map(types.is_finite, found)):
            message = "motors without finite domains have no joint command"
            raise error("type-mismatch", message, self.node.span, hint="add `per motor`")
        return found

    def _surroundings(self, home: Scope) -> Scope:
        """What every mechanism can name."""
        scope, span = home.child(), self.template.name.span
        scope.owner = self.name

        def name(text: str) -> tree.Name:
            return tree.Name(text, span=span)

        motor = Int(0, max(len(self.cells), 1) - 1)
        scope.domains["Choice"] = Lazy(self.context, name("Choice"), lambda: self.choice)
        scope.domains["Motor"] = Lazy(self.context, name("Motor"), lambda: motor)
        self.options = tuple(types.size(each) for each in self.cells if types.is_finite(each)) or (
            1,
        )
        scope.give(
            name("options"),
            terms.Table(Array(motor, Int(1, max(self.options))), span, self.options),
        )
        scope.give(name("most_options"), constants.number(max(self.options), span))
        self.last_choice, self.new_choice = (
            self._variable(name(text), "memory", self.choice, scope)
            for text in ("last_choice", "choice")
        )
        scope.give(name("last_choice"), terms.read(self.last_choice, span, self.own))
        scope.give(name("choice"), terms.read(self.new_choice, span, self.own))
        scope.give(name("frozen"), terms.read(self.entity.frozen, span, self.instance))
        for flag in (self.clocks.first_look, self.clocks.ended, self.clocks.timed_out):
            scope.give(name(flag.name), terms.read(flag, span))
        return scope

    def _variable(self, name: tree.Name, kind: terms.Kind, type: Type, scope: Scope) -> Variable:
        found = definitions.variable(name, kind, type, scope, self.copies)
        if self.only:
            return replace(found, instances=0)
        return replace(found, owner=self.entity.name, instances=len(self.entity.binders))

    def _declare(self, part: tree.Node, params: list[tree.Param]) -> None:
        match part:
            case tree.TypeName(name, _, None):
                make = partial(self._inferred, name, params)
                self.scope.domains[name.text] = Lazy(self.context, name, make)
                return
            case tree.TypeName():
                domains.declare_type(part, self.scope)
                return
            case tree.Define():
                member = definitions.definition(part, self.scope, self.copies)
            case tree.Param(name):
                member = Lazy(self.context, name, partial(self._argument, part))
            case tree.Memory(name):
                member = Lazy(self.context, name, partial(self._memory, part))
            case _:
                return
        self.members.setdefault(member.name.text, member)
        names.add_member(self.scope, member, self.copies)

    def _given(self, param: tree.Param, hint: Type | None) -> Term:
        """The argument for a parameter. One indexed by `Choice` is read once for each command."""
        scope, node = self.entity.sensing.child(), self.given[param.name.text]
        candidate = Binder("choice", self.choice)
        per_choice = param.dimensions and name_of(param.dimensions[0]) == "Choice"
        if per_choice:
            self._name_motors(terms.local(candidate, node.span), scope)
        inner = per_choice and len(param.dimensions) > 1
        term = infer(node, scope, hint.element if inner and isinstance(hint, Array) else hint)
        self._police_argument(term)
        if candidate in term.free or (
            inner and len(types.dimensions(term.type)) == len(param.dimensions) - 1
        ):
            term = terms.build([candidate], term)
        for binder, value in zip(self.entity.binders, self.only, strict=False):
            term = (
                terms.Let(term.type, term.span, binder, value, term)
                if binder in term.free
                else term
            )
        return term

    def _name_motors(self, command: Term, scope: Scope) -> None:
        span = command.span
        parts: list[Term] = [terms.Part(t, span, command, at) for at, t in enumerate(self.cells)]
        parts = [command] if len(parts) == 1 else parts
        for motor, at in self.motors:
            type = terms.read(motor, span, at).type
            own, parts = parts[: types.cells(type)], parts[types.cells(type) :]
            value = terms.Items(type, span, tuple(own)) if isinstance(type, Array) else own[0]
            scope.give(tree.Name(motor.name.rpartition(".")[2], span=motor.span), value)

    def _police_argument(self, term: Term) -> None:
        entity = self.entity

        def may_read(variable: Variable) -> bool:
            own = variable.owner == entity.name and variable.kind in ("attribute", "timer")
            return own or variable.kind in access.FIXED or entity.may_sense(variable)

        hint = "a mechanism gets parameters, and what its entity has or senses; add a `sense`"
        place = Place("an argument of `gamma`", may_read, access.MECHANISMS, False, hint)
        police(term, place, self.context)
        if entity.binders or any(all(sources) for sources in entity.sensed.values()):
            self._police_instances(term, hint)

    def _police_instances(self, term: Term, hint: str) -> None:
        """Other instances' attributes are as hidden as other entities'."""
        entity = self.entity
        if isinstance(term, terms.Call):
            if term.definition.formals[: len(entity.own)] == entity.binders and (
                term.arguments[: len(entity.own)] != entity.own
            ):
                raise error("cannot-read", "this belongs to another instance", term.span, hint=hint)
            self._police_instances(term.definition.body, hint)
        found = terms.place(term)
        if found and found[0].variable.instances:
            variable, indices = found[0].variable, found[1]
            allowed = entity.sensed.get(variable, [entity.own])
            if not any(indices[: len(whose)] == whose for whose in allowed):
                raise error("cannot-read", "this belongs to another instance", term.span, hint=hint)
        for part in found[1] if found else terms.children(term):
            self._police_instances(part, hint)

    def _inferred(self, name: tree.Name, params: list[tree.Param]) -> Type:
        """A `type` with no domain takes that of the first argument that is declared with it."""
        for param in params:
            places = [name_of(getattr(each, "domain", each)) for each in param.dimensions]
            if name.text not in (*places, name_of(param.domain)):
                continue
            known = (
                None
                if name.text == name_of(param.domain)
                else domains.domain(param.domain, self.scope)
            )
            hint = known and types.array([_ANY_INDEX] * len(places), known)
            given = param.name.text in self.given
            term = (
                self._given(param, hint)
                if given
                else infer(cast(tree.Node, param.value), self.scope, hint)
            )
            dimensions = types.dimensions(term.type)
            if name.text in places:
                at = places.index(name.text)
                return dimensions[at] if at < len(dimensions) else Int(0, 0)
            if dimensions and not places:
                return literals.joined([term], term.span).type
            if not types.is_finite(types.scalar(term.type)):
                advice = "declare its domain in a `sense` or `define`, and pass that"
                raise mismatch(term, "of a finite domain", f"`{param.name.text}`", advice)
            return types.scalar(term.type)
        raise error("missing-value", f"no parameter says what `{name.text}` is", name.span)

    def _argument(self, param: tree.Param) -> Member:
        name, scope = param.name.text, self.scope
        type, what = domains.full_type(param.dimensions, param.domain, scope), f"`{name}`"
        if name in self.given:
            term = self._given(param, type)
            term = coerce(
                counted(term) if types.is_number(types.scalar(type)) else term, type, what
            )
        else:
            assert param.value
            term = domains.valued(param.dimensions, param.domain, param.value, scope, what)
            self._police(term, "a default", draws=False)
        copies = self.copies if term.free else ()
        variable = self._variable(param.name, "argument", type, scope)
        variable = variable if copies else replace(variable, type=type, instances=0)
        self.values[name] = model.Value(variable, terms.build(copies, term))
        self.context.values[variable] = self.values[name].term
        return Member(variable, len(copies))

    def _memory(self, node: tree.Memory) -> Member:
        scope = self.scope
        if node.holding is None:
            type = domains.full_type(node.dimensions, node.domain, scope)
            return Member(self._variable(node.name, "memory", type, scope), len(self.copies))
        dimensions = [
            each.type for each in (*self.copies, *domains.bind(node.dimensions, scope.child()))
        ]
        domains.within_limit(dimensions, node.name.span, 2**62)
        room = domains.whole(node.holding, scope, "the number of cells", 1)
        domains.within_limit([*dimensions[: len(self.copies)], Int(1, 4 * room)], node.holding.span)
        variable = self._variable(node.name, "memory", BOOL, scope)
        whole = types.array(dimensions, domains.domain(node.domain, scope))
        if not node.dimensions or len(types.dimensions(whole)) > len(dimensions):
            raise error(
                "misplaced", "`holding` is for an array of single values", node.holding.span
            )
        return Member(
            replace(
                variable,
                type=whole,
                holding=room
                * math.prod(map(types.size, dimensions[variable.instances : len(self.copies)])),
            ),
            len(self.copies),
        )

    def _police(self, part: object, called: str, draws: bool = True, chosen: bool = False) -> None:
        def may_read(variable: Variable) -> bool:
            own = variable.name.startswith(f"{self.name}.") and variable.kind in (
                "memory",
                "argument",
                "formal",
            )
            return variable.kind == "switch" or (
                own and (chosen or variable is not self.new_choice)
            )

        hint = "it sees only its parameters and memory, and `choice` in `update after choosing`"
        police(part, Place(called, may_read, access.MECHANISMS, draws, hint), self.context)

    def member(self, node: tree.Field, whose: Terms, scope: Scope) -> Symbol | Term:
        if (name := node.name.text) not in self.members:
            raise unknown(f"its mechanism has no `{name}`", name, node.name.span, self.members)
        if whose[: len(self.only)] != self.only:
            raise error("bad-index", f"only `{self.name}` has `{node.name.text}`", node.span)
        found = scope.use(self.members[node.name.text], node.name.span)
        return found.of(whose[len(self.only) :], node.span)

    def _initial(self, node: tree.Memory) -> model.Value:
        variable = cast(Variable, self.members[node.name.text].get().held)
        term = domains.valued(
            node.dimensions, node.domain, node.value, self.scope, f"`{variable.name}`"
        )
        self._police(term, "an initial value")
        for each in terms.reads(term):
            behind = [each]
            while behind:
                read = behind.pop()
                if read.variable.kind == "argument":
                    behind += terms.reads(self.context.values[read.variable])
                elif read.variable.kind not in access.FIXED:
                    message = f"`{variable.name}` starts from something that changes during the run"
                    raise error(
                        "not-constant", message, read.span, related=[(each.span, "used here")]
                    )
        if variable.holding and not terms.uniform_value(term):
            raise error("not-constant", "a sparse array starts as one constant", node.value.span)
        return model.Value(variable, terms.build(self.copies, term))

    def _body(self, name: str, node: tree.Update | tree.Briefing, scope: Scope) -> model.Body:
        def may_write(variable: Variable, indices: Terms) -> bool:
            own = variable.kind == "memory" and variable.name.startswith(f"{self.name}.")
            return own and variable not in (self.last_choice, self.new_choice)

        special = statements.writes(may_write, "a mechanism changes only its own memory")
        block = statements.block(node.body, scope, special, [binder.type for binder in self.copies])
        self._police(block, "a mechanism", chosen=name == "update after choosing")
        body = model.Body(f"{name} of {self.name}", block, node.span)
        access.police_writes([body], self.context)
        return body

    def gamma(self) -> model.Gamma:
        """Mistakes inside a mechanism from another file are told once, at this `gamma`."""
        problems, home = self.context.problems, self.template.span.source
        before = len(problems)
        try:
            return self._gamma()
        finally:
            inside = [each for each in problems[before:] if each.span.source is home]
            if inside and home is not self.node.span.source:
                first, name = inside[0], self.template.name.text
                message = f"`{name}` cannot be bound like this: {first.message}"
                if not types.is_finite(self.choice):
                    message = f"`{name}` needs motors with finite domains"
                told = error(
                    first.code,
                    message,
                    self.node.mechanism.span,
                    related=[(first.span, first.label)],
                )
                problems[before:] = [
                    *(p for p in problems[before:] if p not in inside),
                    *told.diagnostics,
                ]

    def _gamma(self) -> model.Gamma:
        memory, updates, briefings, choose = [], {}, [], None
        for lazy in (*self.scope.domains.values(), *self.members.values()):
            with self.context.attempt():
                lazy.get()
        for part in self.template.parts:
            with self.context.attempt():
                match part:
                    case tree.Memory():
                        memory.append(self._initial(part))
                    case tree.Update(kind):
                        updates[kind] = self._body(kind, part, self.scope)
                    case tree.Choose(value):
                        choose = fit(value, self.choice, self.scope, "the choice")
                        self._police(choose, "a mechanism")
                    case tree.Briefing(name, formals):
                        inner = self.scope.child()
                        stored = statements.stored_formals(
                            formals, inner, f"{self.name}.{name.text}"
                        )
                        body = self._body(f"briefing {name.text}", part, inner)
                        briefings.append(model.Briefing(name.text, stored, body))
        self._check_form()
        if len(briefings) < sum(isinstance(part, tree.Briefing) for part in self.template.parts):
            raise SpecError
        return model.Gamma(
            name=self.name,
            entity=self.entity.name,
            mechanism=self.template.name.text,
            copies=self.copies,
            instance=self.instance,
            motors=self.motors,
            options=self.options,
            choice=self.choice,
            arguments=tuple(self.values.values()),
            memory=tuple(memory),
            definitions=tuple(self._derived()),
            last_choice=self.last_choice,
            new_choice=self.new_choice,
            frozen=self.entity.frozen,
            updates=updates,
            choose=choose,
            briefings=tuple(briefings),
            in_python=bool(self.template.in_python),
            span=self.node.span,
        )

    def _derived(self) -> Iterator[model.Value]:
        for lazy in self.members.values():
            held = lazy.made[0].held if lazy.made else None
            if not isinstance(held, terms.Definition) or held.formals != self.copies:
                continue
            if {read.variable.kind for read in terms.reads(held.body)} == {"memory"}:
                variable = self._variable(lazy.name, "memory", held.body.type, self.scope)
                yield model.Value(variable, terms.build(self.copies, held.body))

    def _check_form(self) -> None:
        name, parts = self.template.name.text, self.template.parts
        if self.template.in_python:
            if not types.is_finite(self.choice):
                raise error("type-mismatch", f"`{name}` needs finite motors", self.node.span)
            for part in parts:
                if isinstance(part, tree.Update | tree.Choose) or getattr(part, "holding", None):
                    raise error("misplaced", "a mechanism in Python cannot have this", part.span)
        elif self.cells and ("choose", "") not in map(key_of, parts):
            message = f"`{name}` has no `choose`, so nothing would move the motors"
            raise error("missing-value", message, self.node.mechanism.span)

"""Checks one condition of a spec from top to bottom, and assembles its model."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from .. import limits, model, terms, tree, types
from ..diagnostics import Diagnostic, error, in_order, unknown
from ..draws import name_draws
from ..loading import Document
from ..source import NOWHERE, Span
from ..terms import Term, Variable
from ..types import BOOL, Enum, Int, Number
from ..variants import name_of
from . import (
    access,
    constants,
    definitions,
    domains,
    links,
    measures,
    mechanisms,
    names,
    tests,
    views,
)
from .advice import once_each
from .claims import Claims
from .commands import Commands
from .entities import Entity, Instance
from .expressions import arithmetic, fit
from .functions import FUNCTIONS
from .overwriting import overwritten
from .parameters import Parameters
from .protocol import Protocol, phase_nodes
from .scope import Context, Lazy, Reference, Scope

N = TypeVar("N", bound=tree.Node)
A = TypeVar("A")
B = TypeVar("B")
DEFAULT_REPLICATES = 10


@dataclass(frozen=True)
class Checked:
    """There is a model only if there are no problems."""

    model: model.Model | None
    problems: tuple[Diagnostic, ...]
    references: tuple[Reference, ...]


def check(
    document: Document,
    declarations: tree.Nodes,
    levels: model.Selection,
    point: Mapping[str, Number],
) -> Checked:
    """Check the declarations of one condition, with these values for swept parameters."""
    checker = Checker(document, declarations, levels, point)
    found = None
    with checker.context.attempt():
        try:
            checker.declare()
            found = checker.assemble()
        except RecursionError:
            message = "declarations depend on each other too deeply"
            raise error("limit", message, Span(document.source, 0, 0)) from None
    problems = once_each(in_order(checker.context.problems))
    return Checked(None if problems else found, problems, tuple(checker.context.references))


class Checker:
    def __init__(
        self,
        document: Document,
        declarations: tree.Nodes,
        levels: model.Selection,
        point: Mapping[str, Number],
    ) -> None:
        self.document, self.declarations, self.levels = document, declarations, levels
        scripts = [*self.all(tree.Protocol), *self.all(tree.TrialType)]
        varied = {
            name_of(each.target).partition("[")[0]: each.span
            for each in tree.walk(*scripts)
            if isinstance(each, tree.Set)
            and not any(isinstance(n, tree.Field) for n in _spine(each.target))
        }
        self.context = Context(name_draws(declarations + document.borrowed), varied)
        self.protocol = next(iter(self.all(tree.Protocol)), None)
        self.phases = phase_nodes(self.protocol.body if self.protocol else (), self.context)
        self.context.phases = Enum(tuple(self.phases) or ("none",), "Phase")
        self.context.criteria = {
            at for at, each in enumerate(self.phases.values()) if each.limit.until
        }
        self.clocks = _clocks(self.context.phases)
        self.library = self.built_in().child()
        self.scope = self.library.child()
        self.scope.borrowed = False
        sweeps = {node.name.text: node for node in self.all(tree.Sweep)}
        self.parameters = Parameters(self.scope, sweeps, point)
        self.entities: dict[str, Entity] = {}
        self.measures: list[model.Measure] = []

    def all(self, kind: type[N]) -> list[N]:
        return [node for node in self.declarations if isinstance(node, kind)]

    def each(self, make: Callable[[A], B], items: Iterable[A]) -> tuple[B, ...]:
        """What `make` gives for the items that are right. The others are reported."""
        found = []
        for item in items:
            with self.context.attempt():
                found.append(make(item))
        return tuple(found)

    def built_in(self) -> Scope:
        scope, clocks = Scope(self.context, FUNCTIONS), self.clocks
        built_in: dict[str, types.Type] = {
            "bool": BOOL,
            "int": types.INT,
            "real": types.REAL,
            "Phase": self.context.phases,
        }
        for text, type in built_in.items():
            scope.domains[text] = Lazy(
                self.context, tree.Name(text, span=NOWHERE), partial(_same, type)
            )
        for clock in (
            clocks.step,
            clocks.phase_step,
            clocks.trial_step,
            clocks.trial,
            clocks.phase,
        ):
            scope.give(tree.Name(clock.name, span=NOWHERE), terms.read(clock, NOWHERE))
        scope.give(tree.Name("pi", span=NOWHERE), constants.number(math.pi, NOWHERE))
        self.time_step: Lazy[Term] | None = None
        for node in self.all(tree.TimeStep):
            name = tree.Name("time", span=node.span)
            self.time_step = Lazy(self.context, name, partial(self._time_step, node))
            scope.add(Lazy(self.context, name, partial(self._time, self.time_step)))
        return scope

    def _time_step(self, node: tree.TimeStep) -> Term:
        term = fit(node.value, types.Real(math.ulp(0)), self.scope, "the time step")
        measures.police_summary(term, [], self.scope)
        return term

    def _time(self, step: Lazy[Term]) -> Term:
        span = step.name.span
        ticks = [terms.read(each, span) for each in (self.clocks.ticks, self.clocks.part_tick)]
        return arithmetic("*", [arithmetic("+", ticks, span), step.get()], span)

    def declare(self) -> None:
        self.context.learn(self.context.phases)
        templates: dict[str, tuple[tree.Mechanism, Scope]] = {}
        for nodes, scope in (
            (self.document.borrowed, self.library),
            (self.declarations, self.scope),
        ):
            domains.learn_labels(nodes, scope)
            for node in nodes:
                if isinstance(node, tree.Mechanism):
                    templates[node.name.text] = node, scope
                else:
                    self._declare(node, scope)
        for node in self.all(tree.Entity):
            with self.context.attempt():
                self.scope.names[node.name.text].get()
        for entity in self.entities.values():
            self.each(Lazy.get, entity.members.values())
        for entity in self.entities.values():
            entity.connect(self.entities)
        self.each(
            lambda n: mechanisms.bind(n, self.scope, templates, self.clocks), self.all(tree.Gamma)
        )

    def _declare(self, node: tree.Node, scope: Scope) -> None:
        match node:
            case tree.TypeName():
                domains.declare_type(node, scope)
            case tree.Define():
                names.add_member(scope, definitions.definition(node, scope), ())
            case tree.Param():
                self.parameters.param(node)
            case tree.Factor(name):
                self.parameters.factor(node, self.levels[name.text])
            case tree.Data(file=file):
                self.parameters.data(node, self.document.files[file.text])
            case tree.Entity(name):
                scope.add(Lazy(self.context, name, partial(self._entity, node)))
            case tree.Measure(name):
                lazy = Lazy(self.context, name, partial(self._measure, node))
                lazy.is_measure = True
                scope.add(lazy)

    def _entity(self, node: tree.Entity) -> Instance:
        entity = self.entities[node.name.text] = Entity(node, self.scope)
        return Instance(entity)

    def _measure(self, node: tree.Measure) -> measures.Periods:
        limits = [each.limit for each in self.phases.values()]
        units = {
            at: getattr(each, "unit", "trial").removesuffix("s") for at, each in enumerate(limits)
        }
        found = measures.measure(node, self.scope, units)
        self.measures.append(found.measure)
        return found

    def assemble(self) -> model.Model:
        scope, context = self.scope, self.context
        self.each(Lazy.get, [*scope.domains.values(), *scope.names.values()])
        order = [node.name.text for node in self.all(tree.Entity)]
        entities = [self.entities[name] for name in order if name in self.entities]
        members = [(entity, node) for entity in entities for node in entity.node.members]
        initial = self.each(
            lambda p: p[0].initial(p[1]),
            [(e, n) for e, n in members if isinstance(n, tree.Attribute)],
        )
        rates = self.each(
            lambda p: p[0].rate(p[1]), [(e, n) for e, n in members if isinstance(n, tree.Rate)]
        )
        rules = tuple(body for entity in entities for body in entity.bodies(tree.Rule))
        actions = tuple(body for entity in entities for body in entity.bodies(tree.Action))
        for stage in (rules, actions):
            access.police_writes(stage, context)
        self.each(partial(self._check_rate, rules), rates)
        self.each(Lazy.get, [lazy for entity in entities for lazy in entity.triggers.values()])
        joins = {
            n.name.text: Lazy(context, n.name, partial(links.link, n, scope))
            for n in self.all(tree.Link)
        }
        gammas = self.each(
            mechanisms.Binding.gamma, [each for e in entities for each in e.bindings]
        )
        commands = Commands(joins, gammas)
        protocol = Protocol(self.all(tree.TrialType), scope, self.entities, commands)
        script = protocol.block(self.protocol.body) if self.protocol else ()
        claims = Claims(
            scope, self.all(tree.Factor), self.levels, self.parameters.sweeps, self._overridden()
        )
        checked_claims = self.each(claims.claim, self.all(tree.Claim))
        checked_tests = self.each(partial(self._test, claims, commands), self.all(tree.Test))
        checked_views = self.each(lambda node: views.view(node, scope), self.all(tree.View))
        self.each(self._check_sweep, self.all(tree.Sweep))
        replicates = self.each(self._replicates, self.all(tree.Replicates))
        time_step = self.each(Lazy.get, [self.time_step] if self.time_step else [])
        _check_size(self.parameters.values)
        known = {value.variable: constants.cells_of(value.term) for value in self.parameters.values}
        signals = [
            (e.variable(name), term)
            for e in entities
            for name, term in e.signals.items()
            if e.members[name].made
        ]
        found = model.Model(
            name=self.document.name,
            title=self.document.title,
            levels=self.levels,
            clocks=self.clocks,
            inputs={variable: cells for variable, cells in known.items() if cells},
            computed=tuple(value for value in self.parameters.values if not known[value.variable]),
            shaping=frozenset(context.shaping),
            entities=tuple(map(_described, entities)),
            initial=initial,
            rules=rules,
            rates=rates,
            time_step=time_step[0] if time_step else None,
            links=self.each(Lazy.get, joins.values()),
            signals=tuple(model.Value(*pair) for pair in signals),
            gammas=gammas,
            actions=actions,
            protocol=script,
            trials={trial.name: trial for trial in self.each(Lazy.get, protocol.trials.values())},
            measures=tuple(self.measures),
            claims=checked_claims,
            quantities=tuple(claims.quantities),
            tests=tuple(filter(None, checked_tests)),
            views=checked_views,
            sweeps=tuple(
                self.parameters.sweeps[name]
                for name in self.parameters.sweep_nodes
                if name in self.parameters.sweeps
            ),
            replicates=replicates[0] if replicates else DEFAULT_REPLICATES,
        )
        self.each(self._check_shaping, found.tests)
        held = (value for gamma in gammas for value in gamma.memory + gamma.arguments)
        own_sweeps = [node for node in self.all(tree.Sweep) if node in self.document.declarations]
        self.each(partial(_check_swept, found), own_sweeps)
        self.each(partial(_check_length, found), found.measures)
        _check_size([*found.initial, *found.signals, *held])
        return found

    def _overridden(self) -> dict[str, Variable]:
        own = [node for node in self.document.declarations if isinstance(node, tree.Sweep)]
        names = [node.name.text for node in own if node not in self.all(tree.Sweep)]
        return {
            v.variable.name: v.variable for v in self.parameters.values if v.variable.name in names
        }

    def _test(self, claims: Claims, commands: Commands, node: tree.Test) -> model.Test | None:
        selection = claims.selection(node.conditions)
        if swept := selection.keys() - self.levels.keys():
            message = f"a test takes its value of `{min(swept)}` from `set`"
            raise error("misplaced", message, node.title.span)
        return (
            tests.test(node, self.scope, self.entities, commands)
            if claims.applies(selection)
            else None
        )

    def _check_shaping(self, test: model.Test) -> None:
        sets = [each for each in model.statements(test.body) if isinstance(each, model.Set)]
        for variable, span in [(s.variable, s.span) for s in sets] + [
            (v, t.span) for v, t in test.starts.items()
        ]:
            if variable.kind == "param" and variable.name in self.context.shaping:
                message = f"`{variable.name}` fixes a size or domain, so a test cannot set it"
                raise error(
                    "not-constant", message, span, hint="make it a factor, and test `for LEVEL`"
                )

    def _check_rate(self, rules: Sequence[model.Body], rate: model.Rate) -> None:
        if not self.time_step:
            hint = "say how long a step lasts, as in `time step 0.01`"
            raise error("missing-value", "a rate needs a time step", rate.span, hint=hint)
        for write in (each for body in rules for each in model.statements(body.statements)):
            if isinstance(write, model.Write) and write.variable is rate.variable:
                message = f"`{rate.variable.name}` has a rate, so a rule cannot also write it"
                hint = "change it in a trigger or action"
                raise error(
                    "double-write",
                    message,
                    write.span,
                    hint=hint,
                    related=[(rate.span, "its rate")],
                )

    def _check_sweep(self, node: tree.Sweep) -> None:
        known = [param.name.text for param in self.all(tree.Param)]
        if (name := node.name.text) not in known:
            raise unknown(f"there is no parameter `{name}` to sweep", name, node.name.span, known)

    def _replicates(self, node: tree.Replicates) -> int:
        term = fit(node.count, Int(1, limits.REPLICATES), self.scope, "the number of replicates")
        return int(constants.fixed(term, self.context, "the number of replicates"))


def _same(value: A) -> A:
    return value


def _spine(node: tree.Node) -> list[tree.Node]:
    return [node, *_spine(node.array)] if isinstance(node, tree.Index) else [node]


def _clocks(phases: Enum) -> model.Clocks:
    count = Int(0, 2 * limits.STEPS)
    clocks = dict.fromkeys(["step", "phase_step", "trial_step", "trial", "ticks"], count)
    kinds: dict[str, types.Type] = {**clocks, "phase": phases, "part_tick": types.Real(0, 1)}
    return model.Clocks(
        **{name: Variable(name, "clock", type, NOWHERE) for name, type in kinds.items()},
        **{
            name: Variable(name, "switch", BOOL, NOWHERE)
            for name in ("first_look", "ended", "timed_out")
        },
    )


def _described(entity: Entity) -> model.Entity:
    return model.Entity(
        entity.name,
        tuple(binder.type for binder in entity.binders),
        tuple(entity.variables("attribute", "timer", "motor", "signal")),
        frozenset(entity.sensed),
        entity.node.span,
    )


def _check_size(held: Iterable[model.Value]) -> None:
    sizes = {v.variable: types.cells(v.variable.type) for v in held if not v.variable.holding}
    if (total := sum(sizes.values())) > limits.CELLS:
        message = f"a replicate would hold {total:,} cells, and the limit is {limits.CELLS:,}"
        raise error(
            "limit", message, max(sizes, key=sizes.__getitem__).span, "this is the largest part"
        )


def _check_length(found: model.Model, measure: model.Measure) -> None:
    """Where the protocol alone shows that a measure is too long, do not wait for the run."""
    period, count = measure.period, 0
    for phase in (each for each in found.protocol if isinstance(each, model.Phase)):
        certain = phase.unit == period.unit and phase.number in period.phases and not phase.until
        if certain and isinstance(phase.count, terms.Const):
            count += int(phase.count.value) // period.length
        if phase.stop:
            break
    if count * measure.cells > limits.RESULT_CELLS:
        message = f"`{measure.name}` needs over {limits.RESULT_CELLS:,} cells for one replicate"
        raise error("limit", message, measure.span, hint="measure it in longer blocks")


def _check_swept(found: model.Model, node: tree.Sweep) -> None:
    if where := overwritten(found).get(name := node.name.text):
        message = f"sweeping `{name}` would change nothing"
        related = [(where, "it is set here, before anything reads it")]
        raise error("misplaced", message, node.name.span, related=related)

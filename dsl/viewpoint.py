"""A world as one entity meets it: the motors it drives, what it observes, and what rewards it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from . import terms, tree, types
from .checking import access, constants
from .checking.checker import Checker
from .checking.coercion import numbers
from .checking.entities import Instance, instance
from .checking.expressions import infer
from .diagnostics import SpecError, UsageError, error, listing
from .experiment import Condition, Experiment
from .model import Gamma, Model
from .parser import parse_part
from .source import Source
from .terms import Term, Terms, Variable

_OWN = ("attribute", "timer")


@dataclass(frozen=True)
class Viewpoint:
    """The terms belong to this `model`, and are to be read at a look."""

    model: Model
    name: str
    entity: str
    whose: tuple[int, ...]
    """The instance's position along each dimension; none for the whole entity."""
    motors: tuple[Variable, ...]
    replaced: tuple[Gamma, ...]
    """The gammas that would drive those motors."""
    observed: Mapping[str, Term]
    reward: Term


def viewpoint(
    experiment: Experiment,
    condition: Condition,
    entity: str | None = None,
    observe: Mapping[str, str] | None = None,
    reward: str | None = None,
) -> Viewpoint:
    """`observe` and `reward` are expressions, as in a `gamma` but free to read the whole world."""
    reader = _Reader(experiment, condition, entity)
    passed = reader.arguments()
    own_reward = passed.pop("reward", None)
    if reward is not None:
        own_reward = reader.expression(reward, "reward")
    if own_reward is None:
        raise UsageError(
            f"`{reader.name}` has no one gamma with a `reward`; name the reward as an expression, "
            'or write reward="0" for none'
        )
    if observe is None:
        changing = {name: term for name, term in passed.items() if reader.changes(term)}
        observed = changing or reader.senses()
    else:
        observed = {name: reader.expression(text, "observe") for name, text in observe.items()}
    return Viewpoint(
        reader.model,
        reader.name,
        reader.entity.name,
        tuple(types.values(each.type).index(int(each.value)) for each in reader.whose),
        tuple(reader.entity.variables("motor")),
        reader.gammas,
        observed or {"nothing": terms.Const(types.Int(0, 0), own_reward.span, 0)},
        numbers([own_reward], "the reward", as_real=True)[0],
    )


class _Reader:
    def __init__(self, experiment: Experiment, condition: Condition, name: str | None) -> None:
        levels = condition.levels
        checker = Checker(
            experiment.document, experiment.declarations(levels), levels, condition.point
        )
        checker.declare()
        self.model, self.scope, self.context = checker.assemble(), checker.scope, checker.context
        # A draw in a query has no name, and is refused once it has been read.
        self.context.draws = defaultdict(str, self.context.draws)
        movers = [each.name for each in checker.entities.values() if each.variables("motor")]
        if not movers:
            raise UsageError(f"nothing in `{self.model.name}` has a motor to drive")
        if name is None and len(movers) > 1:
            raise UsageError(f"say which entity to drive: {listing(movers, 'or')}")
        node = parse_part(Source("entity", movers[0] if name is None else name), "expression")
        chosen = instance(node, self.scope)
        self.entity, self.name = chosen.entity, node.span.text
        if self.entity.name not in movers:
            raise UsageError(f"`{self.entity.name}` has no motors; choose {listing(movers, 'or')}")
        self.whose = self._fixed(chosen, node)
        self.crowd = bool(self.entity.binders) and not self.whose
        if self.crowd and name is None:
            example = self.name + types.show_cell(self._instances(), 0)
            raise UsageError(f"say which to drive: one, as in `{example}`, or all of `{self.name}`")
        self.gammas = tuple(filter(self._drives, self.model.gammas))

    def _instances(self) -> types.Type:
        return types.array([binder.type for binder in self.entity.binders], types.BOOL)

    def _fixed(self, chosen: Instance, node: tree.Node) -> tuple[terms.Const, ...]:
        if 0 < len(chosen.whose) < len(self.entity.binders):
            raise error("bad-index", "name one instance, or all of them", node.span)
        return tuple(
            terms.Const(binder.type, each.span, constants.fixed(each, self.context, "the instance"))
            for binder, each in zip(self.entity.binders, chosen.whose, strict=False)
        )

    def _drives(self, gamma: Gamma) -> bool:
        return gamma.entity == self.entity.name and all(
            not isinstance(theirs, terms.Const) or theirs.value == ours.value
            for theirs, ours in zip(gamma.instance, self.whose, strict=False)
        )

    def _closed(self, term: Term) -> Term:
        """A term of the entity's indices, for this instance or else as an array over them all."""
        if self.crowd:
            return terms.build(self.entity.binders, term) if term.free else term
        for binder, value in zip(self.entity.binders, self.whose, strict=True):
            term = terms.Let(term.type, term.span, binder, value, term)
        return term

    def expression(self, text: str, purpose: str) -> Term:
        scope = self.scope if self.crowd else self.entity.sensing
        term = infer(parse_part(Source(purpose, text), "expression"), scope.child())
        readable = access.kinds(access.WORLD | {"signal"})
        access.police(
            term, access.Place("a look", readable, access.MECHANISMS, False), self.context
        )
        if self.context.problems:
            raise SpecError(*self.context.problems)
        return self._closed(term)

    def arguments(self) -> dict[str, Term]:
        """What its gamma passes, less the defaults that follow from other arguments."""
        found = {}
        for gamma in () if self.crowd else self.gammas[:1]:
            for value in gamma.arguments:
                term = value.term
                while isinstance(term, terms.Build) and term.binder in gamma.copies:
                    term = term.body
                if all(read.variable.kind != "argument" for read in terms.reads(term)):
                    found[_bare(value.variable)] = self._closed(term)
        return found

    def changes(self, term: Term) -> bool:
        return any(
            read.variable.kind not in access.FIXED or read.variable.name in self.context.varied
            for read in terms.reads(term)
        )

    def senses(self) -> dict[str, Term]:
        """All that a gamma could pass: what it senses, and its own attributes."""
        entity = self.entity
        found: list[tuple[Variable, Terms]] = [
            (signal, whose) for signal, sources in entity.sensed.items() for whose in sources
        ]
        private = [each for each in entity.variables("signal") if each not in entity.sensed]
        found += [(each, entity.own) for each in private if entity.may_sense(each)]
        found += [(each, entity.own) for each in entity.variables(*_OWN)]
        counts = Counter(_bare(variable) for variable, _ in found)
        shared = [name for name, count in counts.items() if count > 1]
        return {
            _name(variable, whose, shared): self._closed(terms.read(variable, variable.span, whose))
            for variable, whose in found
        }


def _bare(variable: Variable) -> str:
    return variable.name.rpartition(".")[2]


def _name(variable: Variable, whose: Terms, shared: Collection[str]) -> str:
    if _bare(variable) not in shared:
        return _bare(variable)
    return variable.indexed(
        [each.binder.name if isinstance(each, terms.Local) else each.span.text for each in whose]
    )

"""The values that each term of a model can take, judged by domains and by what is ever written.

The answer may hold values that never occur, and never lacks one that does. Parameters, motors and
arguments are taken to be anything in their domains.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from itertools import product

from .. import model, terms, types
from ..operations import OPERATIONS, apply
from ..terms import Binder, Definition, Term, Variable
from ..types import Number, Type

_MOST_MEMBERS = 12
_GROWTHS = 3
_PASSES = 12
_MONOTONIC = frozenset(
    ["+", "-", "*", "min", "max", "negate", "real", "floor", "ceil", "round", "exp", "tanh", "sqrt"]
)


@dataclass(frozen=True)
class Possible:
    """A range of numbers, and if they are few the ones in it that can occur."""

    low: Number
    high: Number
    members: frozenset[Number] | None = None

    def __or__(self, other: "Possible") -> "Possible":
        if self.members and other.members:
            return among(self.members | other.members)
        return Possible(min(self.low, other.low), max(self.high, other.high))

    def __contains__(self, value: Number) -> bool:
        return value in self.members if self.members else self.low <= value <= self.high

    @property
    def single(self) -> bool:
        return self.low == self.high


def among(values: "frozenset[Number] | set[Number]") -> Possible:
    few = frozenset(values) if len(values) <= _MOST_MEMBERS else None
    return Possible(min(values), max(values), few)


def anything(type: Type) -> Possible:
    element = types.scalar(type)
    if isinstance(element, types.Enum | types.IntSet | types.Bool):
        return among(set(types.values(element)))
    return Possible(*types.bounds(element))


_EITHER = anything(types.BOOL)


class Possibilities:
    """An array has one answer for all of its cells."""

    def __init__(self, checked: model.Model) -> None:
        self.model = checked
        self.held: dict[Variable, Possible] = {}
        self.found: dict[int, tuple[Term, Possible]] = {}
        """Each term of the world, protocol and measures that can be reached, by its `id`."""
        self._growths = Counter[Variable]()
        self._bound: dict[Binder, Possible] = {}
        self._defined: dict[Definition, Possible] = {}
        for _ in range(_PASSES):
            before = dict(self.held)
            self._pass()
            if self.held == before:
                return
        self.held = {variable: anything(variable.type) for variable in self.held}
        self._pass()

    def _pass(self) -> None:
        m = self.model
        self._defined = {}
        for test in m.tests:
            for each in model.statements(test.body):
                if isinstance(each, model.Set) and each.variable in self.held:
                    given = terms.uniform_value(each.value)
                    self._write(each.variable, among({given.value}) if given else None)
        self.found = {}
        for value in m.initial:
            start = self.of(value.term)
            if value.variable.kind != "motor":
                timed = value.variable.kind == "timer"
                self._write(value.variable, None if timed else start)
        for rate in m.rates:
            self._write(rate.variable, None)
        for value in m.signals:
            self._write(value.variable, self.of(value.term))
        for body in m.rules + m.actions:
            self._run(body.statements)
        for link in m.links:
            if 1 in self.of(link.condition):
                self._run(link.trigger.statements)
        self._run(m.protocol)
        for trial in m.trials.values():
            self._run(trial.setup + trial.reset.statements)
        rest = [[t.until for t in m.trials.values()], [g.arguments for g in m.gammas], m.measures]
        for term in model.terms_in(rest):
            self.of(term)

    def _write(self, variable: Variable, value: Possible | None) -> None:
        """What keeps growing, such as a count, is given its whole domain."""
        whole, old = anything(variable.type), self.held.get(variable)
        new = whole if value is None else old | value if old else value
        if old and new != old:
            self._growths[variable] += 1
            labels = isinstance(types.scalar(variable.type), types.Enum)
            new = new | whole if self._growths[variable] > _GROWTHS and not labels else new
        self.held[variable] = new

    def _run(self, block: model.Block) -> None:
        for statement in block:
            match statement:
                case model.Bind(binder=binder, value=value):
                    self._bound[binder] = self.of(value)
                case model.Write() | model.Set() if statement.variable in self.held:
                    self._write(statement.variable, self.of(statement.value))
                case model.Branch(condition=condition, then=then, otherwise=otherwise):
                    holds = self.of(condition)
                    self._run(then * (1 in holds) + otherwise * (0 in holds))
                case model.Loop(body=body):
                    self._run(body)
                case model.Phase(setup=setup, until=until):
                    self._run(setup)
                    if until:
                        self.of(until)

    def of(self, term: Term) -> Possible:
        found = self._of(term)
        earlier = self.found.pop(id(term), None)
        self.found[id(term)] = term, found | earlier[1] if earlier else found
        return found

    def _of(self, term: Term) -> Possible:
        match term:
            case terms.Const(value=value):
                return among({value})
            case terms.Read(variable=variable):
                return self.held.get(variable) or anything(term.type)
            case terms.Local(binder=binder):
                return self._bound.get(binder) or anything(term.type)
            case terms.Op(name=name, operands=operands):
                return _operated(name, [self.of(each) for each in operands], term.type)
            case terms.Table(cells=cells):
                return among(set(cells))
            case terms.If(condition=condition, then=then, otherwise=otherwise):
                holds = self.of(condition)
                arms = [then] * (1 in holds) + [otherwise] * (0 in holds)
                return reduce(Possible.__or__, map(self.of, arms))
            case terms.Index(array=array, index=index):
                return _looked_up(array, self.of(array), self.of(index))
            case terms.Let(binder=binder, value=value, body=body):
                self._bound[binder] = self.of(value)
                return self.of(body)
            case terms.Call(definition=definition, arguments=arguments):
                for each in arguments:
                    self.of(each)
                if definition not in self._defined:
                    self._defined[definition] = self.of(definition.body)
                return self._defined[definition]
            case terms.Fit(value=value):
                return _fitted(self.of(value), term.type)
            case terms.Within(value=value, domain=domain):
                return _within(self.of(value), domain)
        parts = [self.of(each) for each in terms.children(term)]
        if isinstance(term, terms.Build | terms.Items | terms.Look | terms.Earlier) or (
            isinstance(term, terms.Rank) and isinstance(term.value.type, types.Bool | types.Enum)
        ):
            return reduce(Possible.__or__, parts)
        if isinstance(term, terms.Draw) and term.name in ("whole", "uniform"):
            return _fitted(Possible(parts[0].low, parts[1].high), term.type)
        if isinstance(term, terms.Reduce) and term.name in ("any", "all"):
            return parts[-1] | among({int(term.name == "all")})
        return anything(term.type)


def _fitted(value: Possible, type: Type) -> Possible:
    """What would not fit faults, and so is never seen."""
    if value.members:
        kept = {each for each in value.members if types.contains(type, each)}
        return among(kept) if kept else anything(type)
    low, high = types.bounds(type)
    low, high = max(low, value.low), min(high, value.high)
    return Possible(low, high) if low <= high else anything(type)


def _within(value: Possible, domain: Type) -> Possible:
    if value.members:
        return among({int(types.contains(domain, each)) for each in value.members})
    low, high = types.bounds(domain)
    return _EITHER if value.low <= high and low <= value.high else among({0})


def _looked_up(array: Term, cells: Possible, index: Possible) -> Possible:
    if not (isinstance(array, terms.Table) and index.members):
        return cells
    places = types.values(types.dimensions(array.type)[0])
    width = len(array.cells) // len(places)
    rows = [places.index(int(each)) for each in index.members if each in places]
    found = {cell for row in rows for cell in array.cells[row * width : (row + 1) * width]}
    return among(found) if found else cells


def _operated(name: str, operands: list[Possible], type: Type) -> Possible:
    a, b = operands[0], operands[-1]
    if all(each.members for each in operands):
        results = (
            apply(name, list(each)) for each in product(*(p.members or () for p in operands))
        )
        found = {each for each in results if each is not None}
        return among(found) if found else anything(type)
    if OPERATIONS[name].kind == "test":
        return _compared(name, a, b)
    if name == "abs":
        return Possible(max(0, a.low, -a.high), max(-a.low, a.high))
    if name == "mod" and b.low > 0:
        return Possible(0, b.high - types.is_whole(type))
    if name in _MONOTONIC or (name in ("/", "div") and (b.low > 0 or b.high < 0)):
        try:
            ends = [
                OPERATIONS[name].value(*at) for at in product(*((p.low, p.high) for p in operands))
            ]
        except (ArithmeticError, ValueError):
            return anything(type)
        if not any(map(math.isnan, ends)):
            return _fitted(Possible(min(ends), max(ends)), type)
    return anything(type)


def _compared(name: str, a: Possible, b: Possible) -> Possible:
    if name not in ("==", "!="):
        test = OPERATIONS[name].value
        return among({int(test(a.low, b.high)), int(test(a.high, b.low))})
    if a.high < b.low or b.high < a.low:
        return among({int(name == "!=")})
    return among({int(name == "==")}) if a.single and b.single else _EITHER

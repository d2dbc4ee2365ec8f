"""A slow, plain evaluator of worlds, written from the language's manual to judge the compiler.

It walks the syntax tree of a valid spec, and shares only the parser with the product. Mechanisms,
rates and the protocol are off, and of the draws it knows the finite ones.

    world = World(text)
    [state] = world.starts()
    world.step(state, {("rat.press", ()): True}, tape=[1])    # a State, or raises Fault
    for motors in world.commands():
        world.successors(state, motors)                       # every State and Fault

A cell is a name with the indices of its instance and array, as in `("bird.x", (3, "left"))`, and
holds a bool, an int, a float, or a label as a str. Values carry their own types, so both arms of a
conditional should be real if either is.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from worldspec.dsl import tree
from worldspec.dsl.loading import load, source_of

LOWEST, HIGHEST = -(2**63), 2**63 - 1
MOST_ROUNDS = 20_000_000


class Fault(Exception):
    """The language leaves open which of a stage's faults is met first, so this has all codes."""

    def __init__(self, *codes):
        super().__init__(*sorted(set(codes)))
        self.codes = frozenset(codes)


class TooSlow(Exception):
    """There is more to work out than the oracle has patience for."""


def each(function, items):
    """Like `map`, but it goes on after a fault, to find the others."""
    results, codes = [], set()
    for item in items:
        try:
            results.append(function(item))
        except Fault as fault:
            codes |= fault.codes
    if codes:
        raise Fault(*codes)
    return results


def together(*thunks):
    return each(operator.call, thunks)


@dataclass(frozen=True)
class Domain:
    kind: type
    values: tuple | range | None = None
    low: float = -math.inf
    high: float = math.inf
    dimensions: tuple = ()

    def __contains__(self, value):
        return self.low <= value <= self.high if self.values is None else value in self.values


@dataclass(frozen=True)
class Array:
    """`cell` works out the cell at some indices, one from each dimension."""

    dimensions: tuple
    cell: Callable

    def indices(self):
        return product(*self.dimensions)

    def flat(self):
        return each(self.cell, self.indices())

    def over(self, dimensions):
        """The same cells, matched to other indices by label, or else by position."""
        maps = [
            dict(zip(new, new if set(new) == set(old) else old, strict=True))
            for new, old in zip(dimensions, self.dimensions, strict=True)
        ]
        return Array(dimensions, lambda at: self.cell(tuple(map(dict.get, maps, at))))

    def at(self, indices):
        if not all(map(operator.contains, self.dimensions, indices)):
            raise Fault("bad-index")
        rest = self.dimensions[len(indices) :]
        return Array(rest, lambda at: self.cell(indices + at)) if rest else self.cell(indices)


def worked_out(value):
    if not isinstance(value, Array):
        return value
    return Array(value.dimensions, dict(zip(value.indices(), value.flat(), strict=True)).get)


def cellwise(function, *operands):
    dimensions = next((x.dimensions for x in operands if isinstance(x, Array)), None)
    if dimensions is None:
        return function(*operands)
    alike = [x.over(dimensions) if isinstance(x, Array) else x for x in operands]
    return Array(
        dimensions, lambda at: function(*(x.cell(at) if isinstance(x, Array) else x for x in alike))
    )


def stacked(dimensions, part):
    """An array whose part at each of these indices is a scalar, or itself an array."""
    first = part(tuple(values[0] for values in dimensions))
    parts = dict.fromkeys(product(*dimensions))
    parts |= zip(parts, [first, *each(part, list(parts)[1:])], strict=True)
    if not isinstance(first, Array):
        return Array(dimensions, parts.get)
    split = len(dimensions)
    return Array(dimensions + first.dimensions, lambda at: parts[at[:split]].cell(at[split:]))


def fitted(value, domain, code="out-of-domain"):
    value = domain.kind(value)
    if value not in domain:
        raise Fault(code)
    return value


def alike(*numbers):
    """True and false count as 1 and 0, and a real makes the others real."""
    return list(map(float if any(isinstance(x, float) for x in numbers) else int, numbers))


def calculate(function, *numbers):
    try:
        result = function(*alike(*numbers))
    except ZeroDivisionError:
        raise Fault("division-by-zero") from None
    except OverflowError:
        raise Fault("overflow") from None
    except ValueError:
        raise Fault("undefined") from None
    if not (math.isfinite(result) if isinstance(result, float) else LOWEST <= result <= HIGHEST):
        raise Fault("overflow")
    return result


def rounded(x):
    whole, part = divmod(abs(x), 1)
    return (int(whole) + (part >= 0.5)) * (1 if x > 0 else -1)


ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda x, y: float(x) / float(y),
    "div": operator.floordiv,
    "mod": operator.mod,
    "^": math.pow,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "min": min,
    "max": max,
    "clamp": lambda x, low, high: min(max(x, low), high),
    "round": rounded,
    "logistic": lambda x: 1 / (1 + math.exp(-x)) if x > 0 else math.exp(x) / (1 + math.exp(x)),
    **{name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "exp", "log2", "log10")},
    **{name: getattr(math, name) for name in ("tanh", "sin", "cos", "tan", "atan2")},
    "log": lambda x: math.log(float(x)),
}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
REDUCTIONS = {"sum", "product", "mean", "min", "max", "count", "any", "all", "argmin", "argmax"}
PICKS = {"weighted", "softmax", "greedy"}


@dataclass(frozen=True)
class State:
    """`queue` holds (steps to wait, link's number, link's index, instance, arguments).

    States that differ only in their step or their signals are equal.
    """

    cells: dict
    queue: frozenset = frozenset()
    step: int = field(default=0, compare=False)
    signals: dict = field(default_factory=dict, compare=False)

    def __hash__(self):
        return hash((frozenset(self.cells.items()), self.queue))


class Tape:
    """Forces each draw to the outcome with the next number, or else the first that can happen."""

    def __init__(self, numbers=()):
        self.numbers, self.counts = list(numbers), []

    def draw(self, outcomes):
        if len(self.numbers) == len(self.counts):
            self.numbers.append(0)
        self.counts.append(len(outcomes))
        return outcomes[self.numbers[len(self.counts) - 1]]


def following(numbers, counts):
    """The tape for the next way in which the draws can fall; None after the last."""
    open_ = [at for at, count in enumerate(counts) if numbers[at] + 1 < count]
    return [*numbers[: open_[-1]], numbers[open_[-1]] + 1] if open_ else None


@dataclass(frozen=True)
class Scope:
    """`names` maps what is bound to its value and, if it was declared, its domain."""

    cells: dict
    start: State
    tape: Tape
    entity: str = ""
    own: tuple = ()
    names: dict = field(default_factory=dict)

    def bind(self, name, value, domain=None):
        return replace(self, names={**self.names, name: (value, domain)})


class World:
    """`settings` gives scalar parameters other values. Parameters may not draw.

    After working out `patience` expressions in all, it raises TooSlow.
    """

    def __init__(self, text, settings=None, patience=math.inf):
        found = load(source_of(text, "oracle.world")).declarations
        self.left = patience
        self.types = {n.name.text: n for n in found if isinstance(n, tree.TypeName)}
        self.entities = {n.name.text: n for n in found if isinstance(n, tree.Entity)}
        self.links = [n for n in found if isinstance(n, tree.Link)]
        self.globals = {n.name.text: n for n in found if isinstance(n, tree.Param | tree.Define)}
        self.settings = settings or {}
        self.nowhere = Scope({}, State({}), Tape())
        named = tree.Attribute | tree.Emit | tree.Sense | tree.Define
        self.members = {
            (entity, n.name.text): n
            for entity, node in self.entities.items()
            for n in node.members
            if isinstance(n, named)
        }
        self.declared = {}
        self.domains = {
            (f"{scope.entity}.{node.name.text}", scope.own + at): self.domain_of_declaration(node)
            for node, scope in self.all_members(tree.Attribute, self.nowhere)
            for at in product(*self.domain_of_declaration(node).dimensions)
        }
        """The domain of each cell of the attributes, timers and motors."""

    # Steps

    def start(self, tape=()):
        scope = replace(self.nowhere, tape=self._tape(tape))
        return State(self.valued_cells(tree.Attribute, scope))

    def step(self, state, motors=None, tape=()):
        """Motors that are not given rest."""
        scope = self.look(state, tape)
        resting = self.valued_cells(tree.Attribute, scope, "motor")
        scope = replace(scope, cells=scope.cells | resting | (motors or {}))
        scope = replace(scope, cells=scope.cells | self.stage(tree.Action, scope))
        queue = [(wait - 1, *rest) for wait, *rest in state.queue if wait > 1]
        each(partial(self.fire, scope, queue), range(len(self.links)))
        cells = {cell: scope.cells[cell] for cell in state.cells}
        signals = {cell: value for cell, value in scope.cells.items() if cell not in cells}
        return State(cells, frozenset(queue), state.step + 1, signals)

    def look(self, state, tape=()):
        """Stages 1 to 3."""
        scope = Scope(state.cells, state, self._tape(tape))
        timers = {
            cell: max(0, value - 1)
            for cell, value in state.cells.items()
            if self.members[tuple(cell[0].split("."))].kind == "timer"
        }
        scope = replace(scope, cells=state.cells | timers | self.stage(tree.Rule, scope))
        written = {}
        due = sorted(entry[1:] for entry in state.queue if entry[0] == 1)
        each(lambda entry: self.deliver(scope, written, *entry), due)
        scope = replace(scope, cells=scope.cells | dict(x for w in written.values() for x in w))
        return replace(scope, cells=scope.cells | self.valued_cells(tree.Emit | tree.Sense, scope))

    @staticmethod
    def _tape(tape):
        return tape if isinstance(tape, Tape) else Tape(tape)

    def starts(self, most=10_000):
        return self.outcomes(self.start, most)

    def successors(self, state, motors=None, most=10_000):
        return self.outcomes(partial(self.step, state, motors), most)

    def outcomes(self, function, most):
        """A State or a Fault for every way in which the draws can fall."""
        found, numbers = [], []
        while numbers is not None:
            try:
                found.append(function(tape := Tape(numbers)))
            except Fault as fault:
                found.append(fault)
            if len(found) > most:
                raise TooSlow
            numbers = following(tape.numbers, tape.counts)
        return found

    def motors(self):
        kinds = {f"{e}.{name}": getattr(n, "kind", "") for (e, name), n in self.members.items()}
        return [cell for cell in self.domains if kinds[cell[0]] == "motor"]

    def commands(self):
        """Every way to set all of the motors."""
        cells = self.motors()
        for values in product(*(self.domains[cell].values for cell in cells)):
            yield dict(zip(cells, values, strict=True))

    def all_members(self, kind, scope):
        for name, entity in self.entities.items():
            for own in product(*self.dimensions(entity.dimensions)):
                inner = self.inside(name, own, scope)
                yield from ((node, inner) for node in entity.members if isinstance(node, kind))

    def inside(self, entity, own, scope):
        scope = replace(scope, entity=entity, own=own, names={})
        return self.bound(self.entities[entity].dimensions if entity else (), own, scope)

    def valued_cells(self, kind, outer, only=None):
        def cells(member):
            node, scope = member
            value, name = worked_out(self.valued(node, scope)), f"{scope.entity}.{node.name.text}"
            return self.spread(name, scope.own, value)

        members = [m for m in self.all_members(kind, outer) if not only or m[0].kind == only]
        return dict(pair for found in each(cells, members) for pair in found)

    @staticmethod
    def spread(name, indices, value):
        if not isinstance(value, Array):
            return [((name, indices), value)]
        return [((name, indices + at), value.cell(at)) for at in value.indices()]

    def stage(self, kind, scope):
        return self.writes([(node.body, inner) for node, inner in self.all_members(kind, scope)])

    def writes(self, blocks):
        made = []
        each(lambda block: self.run(*block, made), blocks)
        if len(dict(made)) < len(made):
            raise Fault("double-write")
        return dict(made)

    def run(self, block, scope, made):
        def statement(node, scope):
            match node:
                case tree.If(condition, then, otherwise):
                    self.run(then if self.value(condition, scope) else otherwise or (), scope, made)
                case tree.For(binders, body):
                    each(lambda inner: self.run(body, inner, made), self.rounds(binders, scope))
                case tree.Next(target, value):
                    (name, at), found = together(
                        lambda: self.place(target, scope),
                        lambda: worked_out(self.fit(value, self.domain_of(target, scope), scope)),
                    )
                    made.extend(self.spread(name, at, found))

        def rest(name, value, block):
            found = worked_out(self.value(value, scope))
            self.run(block, scope.bind(name.text, found, self.domain_of(value, scope)), made)

        thunks = []
        for at, node in enumerate(block):
            if isinstance(node, tree.Let):
                thunks.append(partial(rest, node.name, node.value, block[at + 1 :]))
                break
            thunks.append(partial(statement, node, scope))
        together(*thunks)

    def place(self, target, scope):
        if isinstance(target, tree.Name):
            return f"{scope.entity}.{target.text}", scope.own
        (name, at), more = together(
            lambda: self.place(target.array, scope),
            lambda: self.index(target.array, target.indices, scope),
        )
        return name, at + more

    def ends_of(self, link):
        """The entity, the nodes of its indices, the trigger, and the nodes of its arguments."""
        call = link.target
        aim, given = (call.function, call.arguments) if isinstance(call, tree.Call) else (call, ())
        entity, whose = self.owner(aim.owner)
        triggers = [n for n in self.entities[entity].members if isinstance(n, tree.Trigger)]
        [trigger] = [node for node in triggers if node.name == aim.name]
        return entity, whose, trigger, given

    def fire(self, outer, queue, number):
        link = self.links[number]
        entity, whose, trigger, given = self.ends_of(link)

        def one(indexed):
            index, scope = indexed
            if link.source and not self.changed(link.source, scope):
                return
            if link.condition and not self.value(link.condition, scope):
                return
            own, arguments, wait = together(
                lambda: self.instance(entity, whose, scope),
                lambda: self.arguments(trigger.formals, given, scope),
                lambda: wait_of(scope, index),
            )
            flat = tuple(tuple(x.flat()) if isinstance(x, Array) else x for x in arguments)
            queue.append((wait, number, index, own, flat))

        def wait_of(scope, index):
            wait = fitted(self.value(link.delay, scope), Domain(int, low=1)) if link.delay else 1
            if any(entry[:3] == (wait, number, index) for entry in queue):
                raise Fault("double-write")
            return wait

        each(one, enumerate(self.rounds(link.dimensions, outer)))

    def deliver(self, outer, written, number, _, own, arguments):
        entity, _, trigger, _ = self.ends_of(self.links[number])
        earlier = written.setdefault((entity, own), [])
        scope = self.inside(entity, own, replace(outer, cells=outer.cells | dict(earlier)))
        for formal, value in zip(trigger.formals, arguments, strict=True):
            domain = self.domain_of_declaration(formal)
            if domain.dimensions:
                cells = dict(zip(product(*domain.dimensions), value, strict=True))
                value = Array(domain.dimensions, cells.get)
            scope = scope.bind(formal.name.text, value, domain)
        earlier += self.writes([(trigger.body, scope)]).items()

    # Domains

    def domain(self, node, scope=None):
        scope = scope or self.nowhere
        match node:
            case tree.Binder(_, domain):
                return self.domain(domain, scope)
            case tree.Name("bool"):
                return Domain(bool, (False, True))
            case tree.Name("int" | "real"):
                return Domain(int if node.text == "int" else float)
            case tree.Name(text):
                return self.domain_of_declaration(self.types[text])
            case tree.Range(low, high) | tree.Bounded(tree.Name("int"), tree.Range(low, high)):
                low, high = self.indices((low, high), scope)
                return Domain(int, range(low, high + 1), low, high)
            case tree.Bounded(_, tree.Range(low, high)):
                return Domain(float, None, *map(float, self.indices((low, high), scope)))
            case tree.HalfBounded(base, sign, bound):
                end = {"low" if sign == ">=" else "high": self.value(bound, scope)}
                return replace(self.domain(base), **end)
            case tree.SetOf(items) if all(isinstance(item, tree.Name) for item in items):
                return Domain(str, tuple(item.text for item in items))
            case tree.SetOf(items):
                return Domain(int, tuple(sorted(self.indices(items, scope))))
        raise NotImplementedError(node)

    def dimensions(self, nodes):
        return tuple(self.domain(node).values for node in nodes)

    def domain_of_declaration(self, node):
        """One that is left out takes any value as it is."""
        if id(node) not in self.declared:
            domain = self.domain(node.domain) if node.domain else Anything(lambda value: value)
            dimensions = self.dimensions(node.dimensions) + domain.dimensions
            self.declared[id(node)] = replace(domain, dimensions=dimensions)
        return self.declared[id(node)]

    def domain_of(self, node, scope):
        """The domain that an expression is declared to have, for what needs an order."""
        match node:
            case tree.Name(text) if text in scope.names:
                return scope.names[text][1]
            case tree.Name() | tree.Field():
                found = self.declaration(node, scope)
                return found and self.domain_of_declaration(found[1])
            case tree.Index(array, indices) if whole := self.domain_of(array, scope):
                return replace(whole, dimensions=whole.dimensions[len(indices) :])
            case tree.Conditional(_, then, otherwise):
                return self.widest((then, otherwise), scope)
            case tree.Match(_, arms):
                return self.widest([arm.value for arm in arms], scope)
            case tree.Call(function) if found := self.domain_of(function, scope):
                return found
            case tree.Call(tree.Name("above" | "below" | "previous" | "min" | "max"), arguments):
                return self.widest(arguments, scope)
            case tree.Call(tree.Name("uniform"), (domain,)) if not isinstance(domain, tree.Range):
                return self.domain(domain)
            case tree.Call(_, (tree.Generator(_, (tree.Binder(_, tree.Name() as domain),)),)):
                return self.domain(domain)
        return None

    def widest(self, nodes, scope):
        found = [self.domain_of(node, scope) for node in nodes]
        labels = [domain for domain in found if domain and domain.kind is str]
        return max(labels, key=lambda domain: len(domain.values), default=found[0])

    def bound(self, nodes, values, scope):
        for node, value in zip(nodes, values, strict=False):
            if isinstance(node, tree.Binder):
                scope = scope.bind(node.name.text, value, self.domain(node))
        return scope

    def rounds(self, nodes, scope):
        """A scope for each combination of values. A range's ends may use the names before it."""
        if not nodes:
            return [scope]
        domain = self.domain(nodes[0], scope)
        if isinstance(domain.values, range) and domain.high - domain.low > 1000:
            if domain.high - domain.low < MOST_ROUNDS:
                raise TooSlow
            raise Fault("limit", "overflow")
        name = nodes[0].name.text if isinstance(nodes[0], tree.Binder) else ""
        inner = [scope.bind(name, value, domain) for value in domain.values]
        return [x for some in each(partial(self.rounds, nodes[1:]), inner) for x in some]

    # Names

    @staticmethod
    def owner(node):
        return (node.array.text, node.indices) if isinstance(node, tree.Index) else (node.text, ())

    def instance(self, entity, nodes, scope):
        own = self.indices(nodes, scope)
        if not all(map(operator.contains, self.dimensions(self.entities[entity].dimensions), own)):
            raise Fault("bad-index")
        return own

    def declaration(self, node, scope):
        """The entity and the declaration that a name means, with any nodes that say whose."""
        if isinstance(node, tree.Field):
            entity, whose = self.owner(node.owner)
            return entity, self.members[entity, node.name.text], whose
        if (scope.entity, node.text) in self.members:
            return scope.entity, self.members[scope.entity, node.text], None
        if node.text in self.globals:
            return "", self.globals[node.text], ()
        for (entity, name), member in self.members.items():
            if name == node.text and isinstance(member, tree.Emit):
                return entity, member, ()
        return None

    def read(self, node, scope, arguments=(), past=False):
        entity, declared, whose = self.declaration(node, scope)
        own, given = together(
            lambda: scope.own if whose is None else whose and self.instance(entity, whose, scope),
            lambda: self.arguments(getattr(declared, "formals", ()), arguments, scope),
        )
        rest = self.dimensions(self.entities[entity].dimensions[len(own) :]) if entity else ()
        dimensions = rest + self.domain_of_declaration(declared).dimensions
        if not isinstance(declared, tree.Param | tree.Define):
            cells, name = scope.start.cells if past else scope.cells, declared.name.text
            return Array(dimensions, lambda at: cells[f"{entity}.{name}", own + at]).at(())
        if not entity and declared.name.text in self.settings:
            return self.settings[declared.name.text]

        def of(more):
            inner = self.inside(entity, own + more, scope)
            for formal, value in zip(getattr(declared, "formals", ()), given, strict=True):
                inner = inner.bind(formal.name.text, value, self.domain_of_declaration(formal))
            return self.valued(declared, inner)

        if not rest:
            return of(())
        split = len(rest)
        if len(dimensions) == split:
            return Array(rest, of)
        return Array(dimensions, lambda at: of(at[:split]).cell(at[split:]))

    def arguments(self, formals, nodes, scope):
        named = {node.name.text: node.value for node in nodes if isinstance(node, tree.Named)}

        def one(at):
            node = named.get(formals[at].name.text) or nodes[at]
            return worked_out(self.fit(node, self.domain_of_declaration(formals[at]), scope))

        return each(one, range(len(formals)))

    def valued(self, node, scope):
        """The value of `name[dimensions]: domain = value`."""
        domain = self.domain_of_declaration(node)
        binders = [at + 1 for at, x in enumerate(node.dimensions) if isinstance(x, tree.Binder)]
        if not binders:
            return self.fit(node.value, domain, scope)
        split = binders[-1]
        element = replace(domain, dimensions=domain.dimensions[split:])

        def cell(at):
            part = self.fit(node.value, element, self.bound(node.dimensions, at, scope))
            return part.cell(at[split:]) if element.dimensions else part

        return Array(domain.dimensions, cell)

    def fit(self, node, domain, scope):
        """A scalar fills an array, and is worked out afresh for each cell."""
        value = self.value(node, scope)
        if domain.dimensions and not isinstance(value, Array):
            first = tuple(values[0] for values in domain.dimensions)
            value = Array(
                domain.dimensions, lambda at, v=value: v if at == first else self.value(node, scope)
            )
        elif domain.dimensions:
            value = value.over(domain.dimensions)
        return cellwise(partial(fitted, domain=domain), value)

    # Expressions

    def indices(self, nodes, scope):
        found = self.values(nodes, scope)
        return tuple(x for one in found for x in (one.flat() if isinstance(one, Array) else [one]))

    def index(self, array, nodes, scope):
        """Indices into an array, each checked at once against its declared dimension, if any."""
        declared = self.domain_of(array, scope)
        dimensions = (
            declared.dimensions if declared and len(declared.dimensions) >= len(nodes) else ()
        )

        def one(at):
            found = self.indices(nodes[at : at + 1], scope)
            if dimensions and not all(map(operator.contains, dimensions[at:], found)):
                raise Fault("bad-index")
            return found

        return sum(each(one, range(len(nodes))), ())

    def values(self, nodes, scope):
        return each(lambda node: worked_out(self.value(node, scope)), nodes)

    def value(self, node, scope):
        self.left -= 1
        if self.left < 0:
            raise TooSlow
        match node:
            case tree.Number(text):
                return int(text) if text.isdigit() else float(text)
            case tree.Boolean(word):
                return word == "true"
            case tree.Name(text) if text in scope.names:
                return scope.names[text][0]
            case tree.Name(text) if not self.declaration(node, scope):
                clocks = dict.fromkeys(["step", "phase_step", "trial_step"], scope.start.step)
                return {"pi": math.pi, "trial": 0, **clocks}.get(text, text)
            case tree.Name() | tree.Field():
                return self.read(node, scope)
            case tree.Index(array, indices):
                whole, at = together(
                    lambda: self.value(array, scope), lambda: self.index(array, indices, scope)
                )
                return whole.at(at)
            case tree.Call(function, arguments) if self.declaration(function, scope):
                return self.read(function, scope, arguments)
            case tree.Call(tree.Name(name), arguments):
                return self.built_in(name, arguments, scope)
            case tree.Unary("not", operand):
                return not self.value(operand, scope)
            case tree.Unary(_, operand):
                return cellwise(partial(calculate, operator.neg), *self.values([operand], scope))
            case tree.Binary(left, "and", right):
                return self.value(left, scope) and self.value(right, scope)
            case tree.Binary(left, "or", right):
                return self.value(left, scope) or self.value(right, scope)
            case tree.Binary(left, sign, right) if sign in COMPARISONS:
                order = self.widest((left, right), scope)
                return self.compare(sign, *self.values((left, right), scope), order)
            case tree.Binary(left, "^", tree.Number(text)) if text.isdigit() and 0 < int(text) < 64:
                return cellwise(
                    partial(calculate, lambda x: x ** int(text)), *self.values([left], scope)
                )
            case tree.Binary(left, sign, right):
                return self.built_in(sign, (left, right), scope)
            case tree.Membership(subject, word, domain):
                found = worked_out(self.value(subject, scope))
                order = self.domain_of(subject, scope)
                return self.member(found, domain, order, scope) == (word == "in")
            case tree.Conditional(condition, then, otherwise):
                return self.value(then if self.value(condition, scope) else otherwise, scope)
            case tree.Match(subject, arms):
                found, order = self.value(subject, scope), self.domain_of(subject, scope)
                for arm in arms:
                    if arm.pattern == "else" or self.member(found, arm.pattern, order, scope):
                        return self.value(arm.value, scope)
            case tree.Array((tree.Generator(value, binders),)):
                dimensions = self.dimensions(binders)
                return Array(dimensions, lambda i: self.value(value, self.bound(binders, i, scope)))
            case tree.Array(items):
                keys = [item.name.text for item in items if isinstance(item, tree.Named)]
                found = self.values([item.value for item in items] if keys else items, scope)
                index = tuple(keys or range(len(items)))
                return stacked((index,), lambda at: found[index.index(at[0])])
        raise NotImplementedError(node)

    def compare(self, sign, left, right, order):
        if isinstance(left, Array):
            same = cellwise(lambda x, y: self.compare("==", x, y, order), left, right)
            return all(same.flat()) == (sign == "==")
        if not isinstance(left, str):
            return COMPARISONS[sign](*alike(left, right))
        if sign not in ("==", "!="):
            left, right = order.values.index(left), order.values.index(right)
        return COMPARISONS[sign](left, right)

    def member(self, value, node, order, scope):
        def holds(sign, other):
            return self.compare(sign, value, self.value(other, scope), order)

        match node:
            case tree.Range(low, high):
                return holds(">=", low) and holds("<=", high)
            case tree.SetOf(items):
                return any(holds("==", item) for item in items)
            case tree.Name(text) if text in self.types:
                cells = value.flat() if isinstance(value, Array) else [value]
                return all(cell in self.domain(node) for cell in cells)
        return holds("==", node)

    def past(self, node, scope, at=()):
        if isinstance(node, tree.Index):
            return self.past(node.array, scope, self.indices(node.indices, scope) + at)
        found = self.read(node, scope, past=True)
        return found.at(at) if at else found

    def changed(self, node, scope):
        return self.compare("!=", self.value(node, scope), self.past(node, scope), None)

    def built_in(self, name, nodes, scope):
        if name in PICKS or (name in REDUCTIONS and len(nodes) == 1):
            return self.reduction(name, nodes[0], scope)
        match name:
            case "previous":
                return self.past(nodes[0], scope)
            case "changed":
                return self.changed(nodes[0], scope)
            case "size" if isinstance(nodes[0], tree.Name) and nodes[0].text in self.types:
                return len(self.domain(nodes[0]).values)
            case "uniform" if len(nodes) == 1:
                if not (values := self.domain(nodes[0], scope).values):
                    raise Fault("invalid-probability")
                return scope.tape.draw(values)
        found = self.values(nodes, scope)
        match name:
            case "chance":
                p = fitted(found[0], Domain(float, None, 0, 1), "invalid-probability")
                return scope.tape.draw([False] * (p < 1) + [True] * (p > 0))
            case "size":
                return len(found[0].flat())
            case "join":
                cells = [x for v in found for x in (v.flat() if isinstance(v, Array) else [v])]
                cells = cells if isinstance(cells[0], str) else alike(*cells)
                return Array((range(len(cells)),), lambda at: cells[at[0]])
            case "rank" | "above" | "below":
                order = self.domain_of(nodes[0], scope).values
                at = order.index(found[0])
                moved = min(at + 1, len(order) - 1) if name == "above" else max(at - 1, 0)
                return at if name == "rank" else order[moved]
            case "min" | "max" if isinstance(found[0], str):
                return ARITHMETIC[name](found, key=self.widest(nodes, scope).values.index)
        return cellwise(partial(calculate, ARITHMETIC[name]), *found)

    def reduction(self, name, node, scope):
        indices, values, total = [], [], [int(name == "product")]

        def take(index, value):
            indices.append(index)
            values.append(float(value) if name == "mean" or name in PICKS else value)
            if name in ("sum", "count", "mean", "product"):
                sign = "*" if name == "product" else "+"
                total[0] = calculate(ARITHMETIC[sign], total[0], values[-1])
            if name == "weighted" and value < 0:
                raise Fault("invalid-probability")

        def visit(binders, inner):
            if binders:
                each(partial(visit, binders[1:]), self.rounds(binders[:1], inner))
            elif node.condition is None or self.value(node.condition, inner):
                take(inner.names[node.binders[0].name.text][0], self.value(node.value, inner))

        if isinstance(node, tree.Generator):
            visit(node.binders, scope)
        else:
            [array] = self.values([node], scope)
            each(lambda at: take(at[0], array.cell(at)), array.indices())
        if name in ("sum", "count", "product"):
            return total[0]
        if name in ("any", "all"):
            return any(values) if name == "any" else all(values)
        if name in PICKS:
            return self.pick(name, indices, values, scope)
        if not values:
            raise Fault("undefined")
        if name == "mean":
            return total[0] / len(values)
        best = ARITHMETIC[name[-3:]](alike(*values))
        return indices[values.index(best)] if name.startswith("arg") else best

    @staticmethod
    def pick(name, indices, values, scope):
        best = max(values, default=0)
        if name == "greedy":
            values = [value >= best - abs(best) * 1e-12 for value in values]
        elif name == "softmax":
            values = [math.exp(value - best) for value in values]
        if not 2.3e-308 <= sum(values) < math.inf:
            raise Fault("invalid-probability")
        return scope.tape.draw([i for i, weight in zip(indices, values, strict=True) if weight > 0])


class Anything(Domain):
    def __contains__(self, value):
        return True

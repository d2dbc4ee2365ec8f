"""Hypothesis strategies for valid specs, which the oracle can evaluate too.

`specs()` gives texts that use most of the language. `specs(small=True)` gives finite worlds of a
few cells, which can be explored by brute force. `spec(Random(n))` is one of them, by number.
"""

import math
from dataclasses import dataclass, replace

from hypothesis import strategies

from worldspec.dsl.experiment import Experiment
from worldspec.dsl.faults import FAULTS
from worldspec.dsl.loading import load, source_of

LARGEST = 2**63 - 1


@dataclass(frozen=True)
class Domain:
    text: str
    kind: str
    """`bool`, `int`, `real`, or the name of an enumeration."""
    values: tuple = ()
    low: float = -math.inf
    high: float = math.inf


def span(low, high):
    values = tuple(range(low, high + 1)) if high - low < 100 else ()
    return Domain(f"{low}..{high}", "int", values, low, high)


def members(*values):
    return Domain(f"{{{', '.join(map(str, values))}}}", "int", values, values[0], values[-1])


BOOL = Domain("bool", "bool", ("false", "true"))
INT, REAL = Domain("int", "int"), Domain("real", "real")
WAY = Domain("Way", "Way", ("north", "east", "south", "west", "centre"))
SIDE = Domain("Side", "Side", ("west", "east"))
LEVEL = Domain("Level", "Level", ("low", "centre", "high"))
ENUMS = {domain.kind: domain for domain in (WAY, SIDE, LEVEL)}
TINY = [BOOL, BOOL, span(0, 1), span(0, 2), span(-1, 1), span(1, 3), members(-1, 1), SIDE, LEVEL]
FINITE = [*TINY, WAY, span(0, 7), span(-4, -2), span(-3, 5), span(2, 2), members(-7, 0, 2, 40)]
LONG = [span(0, 8), span(1, 17), span(-2, 32), members(*range(-20, 40, 3))]
WIDE = [
    *LONG,
    INT,
    INT,
    span(0, 1000),
    span(-(2**31), 2**32),
    span(-(2**62), 2**62),
    span(LARGEST - 3, LARGEST - 1),
    members(-(2**62), 0, 5000, 2**62),
    Domain("int >= 0", "int", low=0),
    Domain("int <= -1", "int", high=-1),
    *[REAL] * 4,
    Domain("real >= 0", "real", low=0.0),
    Domain("real <= -0.5", "real", high=-0.5),
    Domain("real in 0..1", "real", (), 0.0, 1.0),
    Domain("real in -2.5..4", "real", (), -2.5, 4.0),
    Domain("real in -1e300..1e300", "real", (), -1e300, 1e300),
    Domain("real in 1e-300..2", "real", (), 1e-300, 2.0),
]
EXTREME = {
    "int": [LARGEST, -LARGEST, 2**62, -(2**62), 2**53 + 1, 2**32, 3037000500, -(2**31)],
    "real": [1.7e308, -1.7e308, 1e154, 5e-324, 1e-300, 2.0**63, -(2.0**63), 709.9, -745.2],
}
ORDINARY = {
    "int": [-3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 7],
    "real": [-2.5, -1.0, 0.0, 0.1, 0.5, 1.0, 3.0],
}
RULES, TRIGGERS, SIGNALS, MOTORS, ACTIONS, CLOSE = range(1, 7)


@dataclass(frozen=True)
class Thing:
    """Whatever has a name and a value."""

    name: str
    domain: Domain
    dimensions: tuple = ()
    formals: tuple = ()
    entity: "Entity | None" = None
    role: str = "local"


@dataclass(eq=False)
class Entity:
    name: str
    instances: tuple
    triggers: list


@dataclass(frozen=True)
class Place:
    things: tuple
    entity: Entity | None = None
    stage: int = 0
    draws: bool = False

    def seeing(self, *things):
        return replace(self, things=self.things + things)


def specs(small=False, draws=True):
    return strategies.randoms(use_true_random=True).map(lambda random: spec(random, small, draws))


def spec(random, small=False, draws=True):
    """Now and then the writer comes to a fault that is certain, which `check` rightly refuses."""
    while True:
        text = Writer(random, small, draws).spec()
        problems = Experiment(load(source_of(text, "generated.world"))).problems()
        if not any(problem.code in FAULTS for problem in problems):
            return text


class Writer:
    """`value` does not give constants, so that the work is left to the compiled code."""

    def __init__(self, random, small, draws):
        self.random, self.pick, self.small = random, random.choice, small
        self.risk = self.pick([0, 0, 0.03, 0.1, 0.3])
        self.extremes = 0 if small else self.pick([0, 0, 0.05, 0.3])
        self.draws_left = self.pick([0, 0, 1, 2]) * draws
        self.depth = self.pick([1, 2, 2] if small else [1, 2, 2, 3])
        self.indices = random.sample(TINY if small else FINITE, 2)
        self.indices += [self.pick(LONG)] * (not small and self.maybe(0.4))
        self.pool = TINY if small else self.pick([FINITE, FINITE + WIDE, WIDE]) + self.indices
        self.count, self.written = 0, {}

    def maybe(self, chance):
        return self.random.random() < chance

    def some(self, low, high):
        return range(self.random.randint(low, high))

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def shape(self):
        if self.small:
            return (self.pick([SIDE, span(0, 1)]),) * self.maybe(0.15)
        found = tuple(self.pick(self.indices) for _ in range(self.pick([0, 0, 0, 1, 1, 2])))
        return found if math.prod(len(each.values) for each in found) < 80 else found[:1]

    # Declarations

    def spec(self):
        lines = [f"type {name} = {{{', '.join(d.values)}}}" for name, d in ENUMS.items()]
        things = []
        for domain in [BOOL, span(-3, 5), REAL, *ENUMS.values(), self.pick(self.pool)]:
            things.append(Thing(self.fresh("p"), domain, role="param"))
            lines.append(f"param {things[-1].name}: {domain.text} = {self.literal(domain)}")
        fixed = Place(tuple(things))
        few = [each for each in self.indices if len(each.values) <= (2 if self.small else 20)]
        entities = [
            Entity(self.fresh("e"), (self.pick(few),) if few and self.maybe(0.35) else (), [])
            for _ in self.some(1, 2 if self.small else 3)
        ]
        bodies = {entity: [] for entity in entities}
        for entity in entities:
            roles = ["attribute" for _ in self.some(1, 2 if self.small else 4)]
            roles += ["motor"] * self.maybe(0.7) + ["timer"] * self.maybe(0.15)
            for role in roles:
                pool = {"motor": TINY, "timer": [span(0, 3)]}.get(role, self.pool)
                shape = () if role == "motor" and (self.small or self.maybe(0.8)) else self.shape()
                shape = shape[: 1 if entity.instances else 2]
                things.append(Thing(self.fresh(role[0]), self.pick(pool), shape, (), entity, role))
                place = replace(self.inside(entity, fixed), draws=role != "motor")
                bodies[entity].append(f"{role} {self.declaration(things[-1], place, safe=True)}")
                if role != "attribute":
                    self.written[things[-1]] = RULES if role == "timer" else MOTORS
        for _ in self.some(0, 1 if self.small else 3):
            entity = self.pick([None, *entities])
            thing, text = self.definition(entity, Place(tuple(things)))
            things.append(thing)
            (bodies[entity] if entity else lines).append(text)
        world = Place(tuple(things), draws=True)
        for entity in entities:
            bodies[entity] += self.bodies("rule", entity, replace(world, stage=RULES))
        for entity in entities:
            for _ in self.some(0, 1 if self.small else 2):
                bodies[entity].append(self.trigger(entity, replace(world, stage=TRIGGERS)))
        signals = []
        for entity in entities:
            if self.maybe(0.4):
                domain, shape = self.pick(self.pool), self.shape()[:1]
                signals.append(Thing(self.fresh("s"), domain, shape, (), entity, "signal"))
                text = self.declaration(signals[-1], self.inside(entity, world, SIGNALS))
                bodies[entity].append(self.pick(["sense ", "emit sight."]) + text)
        for entity in entities:
            own = [signal for signal in signals if signal.entity is entity]
            place = replace(world.seeing(*own), stage=ACTIONS)
            bodies[entity] += self.bodies("action", entity, place)
        for entity, body in bodies.items():
            index = "".join(f"[me in {each.text}]" for each in entity.instances)
            lines += [f"entity {entity.name}{index} {{", *indented(body), "}"]
            for trigger in entity.triggers:
                for _ in self.some(1, 1 if self.small else 3):
                    lines.append(self.link(entity, *trigger, replace(world, stage=CLOSE)))
        return "\n".join(lines) + "\n"

    def inside(self, entity, place, stage=None):
        own = [Thing("me", domain) for domain in (entity.instances if entity else ())]
        return replace(place.seeing(*own), entity=entity, stage=stage or place.stage)

    def binders(self, dimensions):
        things = [Thing(self.fresh("i"), domain) for domain in dimensions]
        return things, ", ".join(f"{thing.name} in {thing.domain.text}" for thing in things)

    def declaration(self, thing, place, safe=False, formals="", costly=False):
        """As in `x[i in 0..3]: 0..9 = ...`."""
        risk, self.risk = self.risk, 0 if safe else self.risk
        binders, index = self.binders(thing.dimensions)
        place = replace(place.seeing(*binders), draws=place.draws and self.is_single(place))
        place = replace(place, draws=place.draws and not binders)
        if costly:
            [each], over = self.binders([self.pick(LONG[1:])])
            kind = "real" if thing.domain.kind == "real" else "int"
            total = f"sum({self.value(kind, place.seeing(each), 2)} for {over})"
            value = self.guarded(total, thing.domain, place)
        else:
            value = self.fitting(thing.domain, place, self.pick([0, 1]) if safe else self.depth)
        self.risk = risk
        return f"{thing.name}{formals}{f'[{index}]' * bool(index)}: {thing.domain.text} = {value}"

    def is_single(self, place):
        return not place.entity or all(len(each.values) < 3 for each in place.entity.instances)

    def formals(self, pool):
        shapes = [self.shape()[:1] if self.maybe(0.2) else () for _ in self.some(0, 2)]
        found = tuple(Thing(self.fresh("x"), self.pick(pool), shape) for shape in shapes)
        text = ", ".join(
            f"{x.name}{''.join(f'[{d.text}]' for d in x.dimensions)}: {x.domain.text}"
            for x in found
        )
        return found, f"({text})" * bool(found)

    def definition(self, entity, place):
        """A costly one reads little, and that finite, so that the compiler keeps a table of it."""
        costly = not self.small and self.maybe(0.4)
        formals, text = self.formals(TINY if costly else self.pool)
        domain = self.pick([INT, REAL, span(0, 7)] if costly else self.pool)
        shape = self.shape()[: 1 - (costly and self.maybe(0.5))]
        if costly:
            finite = [x for x in place.things if x.domain.values and x.role != "param"]
            read = self.random.sample(finite, min(2, len(finite)))
            place = Place((*(x for x in place.things if x.role == "param"), *read))
        thing = Thing(self.fresh("d"), domain, shape, formals, entity, "define")
        inner = self.inside(entity, place).seeing(*formals)
        return thing, f"define {self.declaration(thing, inner, False, text, costly)}"

    def attributes(self, entity, place):
        own = [x for x in place.things if x.entity is entity and x.role in ("attribute", "timer")]
        return self.random.sample(own, self.random.randint(1, len(own)))

    def bodies(self, word, entity, place):
        targets, place = self.attributes(entity, place), self.inside(entity, place)
        place = replace(place, draws=self.is_single(place))
        split = self.random.randint(0, len(targets))
        parts = [part for part in (targets[:split], targets[split:]) if part and self.maybe(0.85)]
        return [f"{word} {self.fresh('b')} {self.block(part, place, 2)}" for part in parts]

    def trigger(self, entity, place):
        name, (formals, text) = self.fresh("g"), self.formals(self.pool)
        entity.triggers.append((name, formals))
        inner = replace(self.inside(entity, place).seeing(*formals), draws=self.maybe(0.3))
        return f"trigger {name}{text} {self.block(self.attributes(entity, place), inner, 2)}"

    def link(self, entity, trigger, formals, place):
        binders, index = self.binders([self.pick(self.indices)] * self.maybe(0.4))
        place = replace(place.seeing(*binders), draws=not binders)
        cause = ""
        if self.written and self.maybe(0.6):
            source = self.pick(list(self.written))
            left = self.random.randint(0, len(source.dimensions))
            cause = self.reference(source, replace(place, draws=False), 0, left)
        if not cause or self.maybe(0.4):
            cause += f" when {self.value('bool', place, self.pick([0, 1]))}"
        whose = "".join(f"[{self.fitting(each, place, 1)}]" for each in entity.instances)
        delays = [x for x in place.things if x.domain == span(1, 3) and not x.formals]
        delay = self.pick([2, 3, *(self.reference(x, place, 0) for x in delays * 2)])
        return (
            f"link {self.fresh('l')}{f'[{index}]' * bool(index)}: {cause} -> {entity.name}{whose}"
            f".{trigger}{self.arguments(formals, place, 1)}"
            + f" after {delay} steps"
            * self.maybe(0.15 if self.small else 0.35)
        )

    # Statements

    def block(self, targets, place, depth):
        lines = []
        while self.maybe(0.25):
            thing = Thing(self.fresh("v"), self.pick([BOOL, INT, INT if self.small else REAL]))
            if self.maybe(0.3):
                thing = replace(thing, dimensions=(self.pick(self.indices),))
                value = self.array(thing.domain.kind, thing.dimensions, place, self.depth)
            else:
                value = self.value(thing.domain.kind, place, self.depth)
            lines.append(f"let {thing.name} = {value}")
            place = place.seeing(thing)
        if depth and self.maybe(0.4):
            test = self.value("bool", place, self.depth - 1)
            lines.append(f"if {test} {self.block(targets, place, depth - 1)}")
            lines[-1] += f" else {self.block(targets, place, depth - 1)}" if self.maybe(0.6) else ""
        elif self.maybe(self.risk):
            for _ in "12":
                test, write = self.value("bool", place, 1), self.write(targets[0], (), place)
                lines.append(f"if {test} {{ {write} }}")
        else:
            lines += [self.write(target, (), place) for target in targets]
        return "\n".join(["{", *indented(lines), "}"])

    def write(self, target, indices, place):
        self.written[target] = min(self.written.get(target, CLOSE), place.stage)
        rest = target.dimensions[len(indices) :]
        if rest and self.maybe(0.5):
            [each], over = self.binders(rest[:1])
            inner = replace(place.seeing(each), draws=place.draws and len(rest[0].values) < 4)
            index = each.name
            if rest[0].kind == "int" and self.maybe(self.risk):
                index = self.guarded(f"({index} * {self.leaf('int', inner, 0)})", rest[0], inner)
            if rest[0].text.count("..") and self.maybe(0.2):
                index = f"{rest[0].low + rest[0].high} - {each.name}"
            body = self.write(target, (*indices, index), inner)
            if self.maybe(0.4):
                other = self.write(target, (*indices, index), inner)
                test = self.value("bool", inner, 1)
                body = f"if {test} {{ {body} }}" + f" else {{ {other} }}" * self.maybe(0.5)
            return "\n".join([f"for {over} {{", *indented([body]), "}"])
        if rest and self.maybe(0.5):
            return self.write(target, (*indices, self.fitting(rest[0], place, 1)), place)
        name = target.name + f"[{', '.join(indices)}]" * bool(indices)
        return f"next {name} = {self.whole(target.domain, rest, place, self.depth)}"

    # Expressions

    def whole(self, domain, dimensions, place, depth):
        """A value for a scalar, or for all of an array."""
        if not dimensions:
            return self.fitting(SIDE if domain == WAY and self.maybe(0.3) else domain, place, depth)
        place = replace(place, draws=False)
        if self.maybe(0.2):
            return self.fitting(domain, place, depth)
        ranged = domain.kind in ("int", "real") and "{" not in domain.text
        if ranged and self.maybe(0.5):
            return self.guarded(self.array(domain.kind, dimensions, place, depth), domain, place)
        if len(dimensions) == 1 and len(dimensions[0].values) < 4 and self.maybe(0.5):
            labels = self.random.sample(dimensions[0].values, len(dimensions[0].values))
            keys = [f"{label}: " * (dimensions[0].kind in ENUMS) for label in labels]
            return f"[{', '.join(key + self.fitting(domain, place, depth - 1) for key in keys)}]"
        binders, over = self.binders(dimensions)
        return f"[{self.fitting(domain, place.seeing(*binders), depth)} for {over}]"

    def array(self, kind, dimensions, place, depth):
        place = replace(place, draws=False)
        found = [
            (thing, len(dimensions))
            for thing in place.things
            if thing.domain.kind == kind and thing.dimensions[-len(dimensions) :] == dimensions
        ]
        again = lambda: self.array(kind, dimensions, place, depth - 1)  # noqa: E731
        if depth > 0 and self.maybe(0.2):
            return f"(if {self.value('bool', place, depth - 1)} then {again()} else {again()})"
        if depth > 0 and kind != "bool" and self.maybe(0.5):
            other = again() if self.maybe(0.5) else self.operand(kind, place, depth - 1)
            form = self.pick(["({} + {})", "({1} - {0})", "({} * {})", "min({}, {})", "abs({})"])
            return form.format(again(), other)
        if found and self.maybe(0.8):
            thing, left = self.pick(found)
            return self.reference(thing, place, depth, left)
        binders, over = self.binders(dimensions)
        return f"[{self.value(kind, place.seeing(*binders), depth - 1)} for {over}]"

    def literal(self, domain):
        if domain.values:
            value = self.pick(domain.values)
        else:
            found = (EXTREME if self.maybe(self.extremes) else ORDINARY)[domain.kind]
            value = min(max(self.pick(found), domain.low), domain.high)
        return f"({value})" if str(value).startswith("-") else str(value)

    def fitting(self, domain, place, depth):
        """A value that is meant to lie in a domain."""
        if self.maybe(0.1):
            return self.literal(domain)
        exact = [x for x in place.things if x.domain == domain and x.role == "local"]
        if exact and self.maybe(0.5):
            return self.reference(self.pick(exact), place, depth)
        return self.guarded(self.value(domain.kind, place, depth), domain, place)

    def guarded(self, value, domain, place):
        if domain.kind not in ("int", "real") or domain in (INT, REAL) or self.maybe(self.risk):
            return value
        if "{" in domain.text:
            arms = ", ".join(f"{at} -> {member}" for at, member in enumerate(domain.values[1:]))
            return f"match {value} mod {len(domain.values)} {{{arms}, else -> {domain.values[0]}}}"
        if domain.values and self.maybe(0.6):
            return f"({value} mod {len(domain.values)} + {domain.low})"
        slip = self.maybe(self.risk) and domain.high != LARGEST
        value = f"max({value}, {domain.low})" if math.isfinite(domain.low) else value
        return f"min({domain.high + slip}, {value})" if math.isfinite(domain.high) else value

    def arguments(self, formals, place, depth):
        given = [self.whole(x.domain, x.dimensions, place, depth - 1) for x in formals]
        return f"({', '.join(given)})" * bool(formals)

    def reference(self, thing, place, depth, left=0):
        """With all but the last `left` of its indices."""
        text = thing.name
        if thing.entity and (
            thing.entity is not place.entity or (thing.role != "signal" and self.maybe(0.25))
        ):
            whose = "".join(f"[{self.index(x, place, depth)}]" for x in thing.entity.instances)
            text = f"{thing.entity.name}{whose}.{text}"
        text += self.arguments(thing.formals, place, depth)
        given = [self.index(x, place, depth) for x in thing.dimensions[: -left or None]]
        return text + f"[{', '.join(given)}]" * bool(given)

    def index(self, domain, place, depth):
        if depth >= 0:
            return self.fitting(domain, place, depth - 1)
        exact = [x.name for x in place.things if x.domain == domain and x.role == "local"]
        plain = [x.name for x in place.things if x.name in exact and not x.dimensions]
        return self.pick(plain) if plain else self.literal(domain)

    def thing(self, place, suits):
        """Later names are nearer, and likelier."""
        found = [thing for thing in place.things if suits(thing)]
        weights = [1 if x.role == "param" else 8 if x.role == "local" else 5 for x in found]
        return self.random.choices(found, weights)[0] if found else None

    def leaf(self, kind, place, depth):
        thing = self.thing(place, lambda x: x.domain.kind == kind and (depth >= 0 or not x.formals))
        if self.written.get(thing, CLOSE) < place.stage and self.maybe(0.2):
            return f"previous({self.reference(thing, replace(place, draws=False), depth)})"
        return self.reference(thing, place, depth)

    def operand(self, kind, place, depth):
        if self.maybe(0.35):
            return self.literal({"int": INT, "real": REAL, "bool": BOOL, **ENUMS}[kind])
        return self.value(kind, place, depth)

    def pair(self, kind, place, depth, other=None):
        found = [self.value(kind, place, depth), self.operand(other or kind, place, depth)]
        return found[:: self.pick([1, 1, -1])]

    def value(self, kind, place, depth):
        if place.draws and self.draws_left and kind != "real" and self.maybe(0.1):
            self.draws_left -= 1
            return self.draw(kind, replace(place, draws=False))
        if depth <= 0 or self.maybe(0.1):
            return self.leaf(kind, place, depth)
        depth -= 1
        if self.maybe(0.12):
            then, otherwise = self.pair(kind, place, depth)
            return f"(if {self.value('bool', place, depth)} then {then} else {otherwise})"
        if self.maybe(0.05):
            return self.match(kind, place, depth)
        if kind in ENUMS:
            return self.label(kind, place, depth)
        return {"bool": self.truth, "int": self.integer, "real": self.real}[kind](place, depth)

    def match(self, kind, place, depth):
        enum = self.pick([*ENUMS, "int"])
        patterns = {
            "Way": ["{north, west}", "east..south", "centre"],
            "Side": ["east", "west"],
            "Level": ["centre", "else"],
            "int": ["-3..0", "{2, 4, 40}", "1", "else"],
        }[enum]
        values = [self.value(kind, place, depth)]
        values += [self.operand(kind, place, depth) for _ in patterns[1:]]
        if kind not in ENUMS and self.maybe(0.4):
            values = [self.literal({"int": INT, "real": REAL, "bool": BOOL}[kind]) for _ in values]
        arms = ", ".join(map("{} -> {}".format, patterns, values))
        subject = self.leaf(enum, place, depth) if enum == "int" else self.value(enum, place, depth)
        # A subject of a narrow domain would make some of the patterns wrong.
        return f"match {subject}{' + 0' * (enum == 'int')} {{{arms}}}"

    def over(self, kind, place, depth, domain=None, where=0.4):
        """The inside of a reduction."""
        place = replace(place, draws=False)
        if not domain and self.maybe(0.3):
            return self.array(kind, (self.pick(self.indices),), place, depth)
        binders, over = self.binders([domain or self.pick(self.indices)])
        if not domain and self.maybe(0.3):
            low, high = (self.fitting(span(-3, 5), place, 0) for _ in "lh")
            if not any(map(str.isalpha, low + high)):
                high = self.leaf("int", place, -1) + " mod 3"
            binders = [Thing(self.fresh("i"), INT)]
            over = f"{binders[0].name} in {low}..{high}"
        if not domain and self.maybe(0.15):
            more, text = self.binders([self.pick(TINY)])
            binders, over = binders + more, f"{over}, {text}"
        inner = place.seeing(*binders)
        test = f" where {self.value('bool', inner, depth)}" if self.maybe(where) else ""
        return f"{self.value(kind, inner, depth)} for {over}{test}"

    def best(self, name, domain, place, depth):
        kind = "int" if self.small else self.pick(["int", "real"])
        return f"{name}({self.over(kind, place, depth, domain, self.risk * 2)})"

    def draw(self, kind, place):
        if kind == "bool":
            chance = f"{self.fitting(span(0, 2), place, 0)} / 2"
            return f"chance({self.pick(['0.5', chance])})"
        domain = ENUMS.get(kind) or self.pick([span(0, 2), members(-1, 1)])
        if self.maybe(0.3):
            return self.best(self.pick(["greedy", "softmax"]), domain, place, 0)
        if self.maybe(0.3):
            [each], over = self.binders([domain])
            return f"weighted({self.fitting(span(0, 2), place.seeing(each), 0)} for {over})"
        if kind == "int" and self.maybe(0.4):
            return f"uniform(0..{self.guarded(self.leaf('int', place, 0), span(0, 2), place)})"
        return f"uniform({domain.text})"

    def label(self, kind, place, depth):
        form = self.pick(["above({})", "below({})", "min", "max", "argmin", "argmax"])
        if form.startswith("arg"):
            return self.best(form, ENUMS[kind], place, depth)
        if form in ("min", "max"):
            return "{}({}, {})".format(form, *self.pair(kind, place, depth))
        return form.format(self.value(kind, place, depth))

    def truth(self, place, depth):
        number = "int" if self.small else self.pick(["int", "int", "real"])
        sign = self.pick(["==", "!=", "<", "<=", ">", ">="])
        match self.random.randrange(12):
            case 0 | 1:
                word = self.pick(["and", "or", "==", "!="])
                left, right = (self.value("bool", place, depth) for _ in "lr")
                return f"({left} {word} {right})"
            case 2:
                return f"(not {self.value('bool', place, depth)})"
            case 3:
                left, right = self.pair(self.pick(list(ENUMS)), place, depth)
                if self.maybe(0.2):
                    left, right = (self.value(kind, place, depth) for kind in ("Side", "Way"))
                return f"({left} {sign} {right})"
            case 4:
                ends = f"{self.value(number, place, 0)}..{self.operand(number, place, 0)}"
                kind, where = self.pick(
                    [
                        (number, ends),
                        ("int", self.pick(LONG).text),
                        ("int", "{-1, 2, 3}"),
                        ("Way", "Side"),
                        ("Way", "{north, centre}"),
                        ("Way", "east..west"),
                    ]
                )
                return f"({self.value(kind, place, depth)} {self.pick(['in', 'not in'])} {where})"
            case 5:
                return f"{self.pick(['any', 'all'])}({self.over('bool', place, depth)})"
            case 6 if thing := self.thing(place, lambda x: self.written.get(x, 9) < place.stage):
                left = self.random.randint(0, len(thing.dimensions))
                return f"changed({self.reference(thing, replace(place, draws=False), 0, left)})"
            case 7:
                shape = (self.pick(self.indices),)
                left, right = (self.array(number, shape, place, depth) for _ in "lr")
                return f"({left} {self.pick(['==', '!='])} {right})"
        left, right = self.pair(number, place, depth, self.pick([number, "int"]))
        return f"({left} {sign} {right})"

    def divisor(self, kind, place, depth):
        if self.maybe(0.4):
            return self.pick(["2", "3", "(-1)", "(-3)", "8"]) + ("" if kind == "int" else " * 0.7")
        value = self.value(kind, replace(place, draws=False), depth)
        if self.maybe(self.risk * 2):
            return value
        if depth < 1 and self.maybe(0.5):
            return f"if {value} == 0 then {'1' if kind == 'int' else '1.0'} else {value}"
        return self.pick(["max({}, 1)", "min({}, -1)"]).format(value)

    def reduction(self, kind, place, depth):
        name = self.pick(["sum", "sum", "product", "min", "max", *["mean"] * (kind == "real")])
        if name in ("sum", "product") or self.maybe(self.risk * 3):
            found = f"{name}({self.over(kind, place, depth)})"
            # The oracle takes an empty sum to be whole.
            return f"({found} * 1.0)" if kind == "real" else found
        return f"{name}({self.over(kind, place, depth, self.pick(self.indices), 0)})"

    def integer(self, place, depth):
        match self.random.randrange(14):
            case 0 | 1:
                word, left = self.pick(["div", "mod"]), self.operand("int", place, depth)
                right = self.divisor("int", place, depth)
                left = left if any(map(str.isalpha, left + right)) else self.leaf("int", place, 0)
                return f"({left} {word} ({right}))"
            case 2:
                form = self.pick(["abs({})", "(-{})", "sign({})", "({} ^ 2)", "({} ^ 3)"])
                return form.format(self.value("int", place, depth))
            case 3 if not self.small:
                name = self.pick(["floor", "ceil", "round", "sign"])
                return f"{name}({self.value('real', place, depth)})"
            case 4:
                return self.reduction("int", place, depth)
            case 5:
                return f"count({self.over('bool', place, depth)})"
            case 6:
                domain = self.pick([x for x in [*self.indices, span(1, 3)] if x.kind == "int"])
                return self.best(self.pick(["argmin", "argmax"]), domain, place, depth)
            case 7 if thing := self.thing(place, lambda x: x.domain.values and x.domain != BOOL):
                names = ["rank", *["above", "below"] * (thing.domain.kind == "int")]
                return f"{self.pick(names)}({self.reference(thing, place, depth)})"
            case 8:
                return f"({self.value('bool', place, depth)} + {self.operand('int', place, depth)})"
            case 9 if place.stage and not self.small and self.maybe(0.5):
                return "step"
        form = self.pick(["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"])
        return form.format(*self.pair("int", place, depth))

    def real(self, place, depth):
        kind = self.pick(["real", "real", "int"])
        match self.random.randrange(10):
            case 0 | 1:
                word = self.pick(["/", "/", "mod"]) if kind == "real" else "/"
                right = self.divisor(self.pick(["real", "int"]), place, depth)
                return f"({self.value(kind, place, depth)} {word} ({right}))"
            case 2:
                name = self.pick(["sin", "cos", "tan", "tanh", "logistic"])
                return f"{name}({self.value(kind, place, depth)})"
            case 3:
                safe = {"sqrt": "max({}, 0)", "exp": "min({}, 9)"}
                name = self.pick(["sqrt", "exp", "log", "log2", "log10"])
                guard = "{}" if self.maybe(self.risk * 3) else safe.get(name, "max({}, 0.1)")
                return f"{name}({guard.format(self.value(kind, place, depth))})"
            case 4:
                return self.reduction("real", place, depth)
            case 5:
                form = self.pick(["abs({})", "(-{})", "({} ^ 2)", "clamp({}, -1, 2.5)"])
                return form.format(self.value("real", place, depth))
            case 6 if self.maybe(self.risk * 3):
                return f"({self.value('real', place, depth)} ^ {self.value(kind, place, depth)})"
        form = self.pick(["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"])
        return form.format(*self.pair("real", place, depth, kind))


def indented(lines):
    return [f"  {part}" for line in lines for part in line.split("\n")]

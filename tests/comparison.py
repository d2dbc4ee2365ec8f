"""Runs a spec in the compiled code and in the oracle, and asserts that they agree."""

import math
from collections import Counter

import numpy as np

from worldspec.dsl import types
from worldspec.interpreter.engine import LOCKSTEP, PLAIN
from worldspec.interpreter.lowering.unit import Build
from worldspec.interpreter.machine import Fault, Machine
from worldspec.interpreter.program import Program
from worldspec.interpreter.runner import Job, Runner

from . import oracle
from .generated import EXTREME, ORDINARY
from .measuring import experiment_of

STEPS = 6
MOST_OUTCOMES = 40
PATIENCE = 100_000


class Driven:
    """The compiled code, stepped from outside, with its state named as the oracle names it."""

    def __init__(self, checked, seed=0):
        self.machine = Machine(Program(checked, Build(driven=True)), seed)
        held = [value.variable for value in (*checked.initial, *checked.signals)]
        self.places = {}
        for variable in held:
            domains = types.dimensions(variable.type)
            for at in range(types.cells(variable.type)):
                indices = tuple(map(plain, domains, types.unravel(domains, at)))
                self.places[variable.name, indices] = variable, at

    def read(self, cells):
        found = {}
        for cell in cells:
            variable, at = self.places[cell]
            found[cell] = plain(types.scalar(variable.type), self.machine.value(variable).flat[at])
        return found

    def number(self, cell, value):
        domain = types.scalar(self.places[cell][0].type)
        return domain.labels.index(value) if isinstance(value, str) else value

    def write(self, cells):
        for cell, value in cells.items():
            variable, at = self.places[cell]
            self.machine.value(variable).flat[at] = self.number(cell, value)

    def give(self, motors):
        for cell, value in motors.items():
            motor, at = self.places[cell]
            self.machine.named(("given", motor))[at] = 1
            self.machine.named(("given value", motor))[at] = self.number(cell, value)

    def attempt(self, *calls):
        """The fault that stops these calls, if any."""
        try:
            for call in calls:
                self.machine.call(*call)
        except Fault as fault:
            return fault
        return None

    def each_way(self, *calls):
        """Make the calls once for each way in which the draws can fall, and then undo them."""
        machine, numbers = self.machine, []
        before = machine.buffer.copy()
        while numbers is not None:
            machine.named("tape")[: len(numbers)] = numbers
            machine.set("tape length", len(numbers))
            machine.set("tape used", 0)
            machine.set("forcing", 1)
            yield self.attempt(*calls)
            counts = machine.named("tape options")[: machine.get("tape used")].tolist()
            numbers = oracle.following(numbers + [0] * len(counts), counts)
            machine.buffer[:] = before


def plain(domain, number):
    if isinstance(domain, types.Enum):
        return domain.labels[number]
    return {types.Bool: bool, types.Real: float}.get(type(domain), int)(number)


def differences(driven, state):
    """Reals may differ in their last digits, since LLVM has its own ways to raise to a power."""
    expected = state.cells | state.signals
    return {
        cell: f"{found!r} compiled, {expected[cell]!r} in the oracle"
        for cell, found in driven.read(expected).items()
        if found != expected[cell]
        and not (isinstance(found, float) and math.isclose(found, expected[cell], rel_tol=1e-12))
    }


def agreeing(driven, fault, outcomes, step):
    """Those of the oracle's outcomes that the compiled code has just come to."""
    faults = [each for each in outcomes if isinstance(each, oracle.Fault)]
    states = [each for each in outcomes if isinstance(each, oracle.State)]
    if fault:
        found = [each for each in faults if fault.diagnostic.code in each.codes]
        assert found, f"step {step}: the oracle has {faults or 'no fault'}, and not\n{fault}"
        assert fault.moment.step == step
        return found
    assert states, f"step {step}: the compiled code misses {faults}"
    found = [each for each in states if not differences(driven, each)]
    assert found, f"step {step}: {differences(driven, states[0])}"
    return found


def any_value(domain, random):
    if isinstance(domain.values, tuple):
        return random.choice(domain.values)
    kind = "int" if domain.kind is int else "real"
    if domain.values and random.random() < 0.7:
        return random.randint(domain.low, domain.high)
    extremes = [*EXTREME[kind], domain.kind(oracle.LOWEST)]
    value = random.choice(extremes if random.random() < 0.1 else ORDINARY[kind])
    return min(max(value, domain.low), domain.high)


def compare_steps(text, random, episodes=4):
    """Give random motors, from the start and from random states. Counts what was compared."""
    world, seen = oracle.World(text, patience=PATIENCE), Counter()
    driven = Driven(experiment_of(text).base_model({}), random.randrange(100))
    try:
        for episode in range(episodes):
            _episode(world, driven, episode, random, seen)
    except oracle.TooSlow:
        seen["too slow"] += 1
    return seen


def _episode(world, driven, episode, random, seen):
    fault = driven.attempt(("start", episode))
    # With draws, what is queued may not show, so all of the states that fit are followed.
    states = agreeing(driven, fault, world.starts(MOST_OUTCOMES), 0)
    if episode and not fault:
        cells = {cell: any_value(domain, random) for cell, domain in world.domains.items()}
        driven.write(cells)
        states = [oracle.State(cells)]
    for step in range(STEPS):
        if fault:
            break
        motors = {cell: any_value(world.domains[cell], random) for cell in world.motors()}
        driven.give(motors)
        outcomes = [
            x for state in set(states) for x in world.successors(state, motors, MOST_OUTCOMES)
        ]
        if len(outcomes) > MOST_OUTCOMES:
            raise oracle.TooSlow
        if len(outcomes) > 1 and len(set(states)) == 1:
            _compare_every_way(driven, outcomes, step)
            seen["steps with draws"] += 1
        fault = driven.attempt(("look",), ("respond",))
        states = agreeing(driven, fault, outcomes, step)
        seen["steps"] += 1
    seen.update([fault.diagnostic.code] if fault else [])


def _compare_every_way(driven, outcomes, step):
    reached = set()
    for fault in driven.each_way(("look",), ("respond",)):
        reached.update(map(id, agreeing(driven, fault, outcomes, step)))
    missed = [x for x in outcomes if isinstance(x, oracle.State) and id(x) not in reached]
    assert not missed, f"step {step}: no forced draws lead to {missed[0]}"


def measured(text, world):
    """The spec with random motors, a protocol, and a measure of everything at each step."""
    lines = [f"protocol {{ phase only for {STEPS} steps }}"]
    lines += {f"gamma {name.split('.')[0]} = random": 0 for name, _ in world.motors()}
    for name, domain in {name: domain for (name, _), domain in world.domains.items()}.items():
        entity, member = name.split(".")
        nodes = [world.entities[entity].dimensions, world.members[entity, member].dimensions]
        over = [f"{x.name.text} in {x.domain.span.text}" for some in nodes for x in some]
        whose, which = ([x.name.text for x in some] for some in nodes)
        value = f"{entity}{_bracketed(whose)}.{member}{_bracketed(which)}"
        value = f"rank({value})" if domain.kind is str else value
        lines.append(f"measure of_{member}{_bracketed(over)} = {value} per step")
    return text + "\n".join(lines) + "\n"


def _bracketed(parts):
    return f"[{', '.join(parts)}]" if parts else ""


def compare_runs(text, seed, replicates=3):
    """The ordinary build must measure what the driven one does, and that must suit the oracle."""
    world, seen = oracle.World(text, patience=PATIENCE), Counter()
    experiment = experiment_of(measured(text, world))
    [condition] = experiment.conditions()
    driven, runner = Driven(experiment.model(condition), seed), Runner(experiment, seed, True)
    for replicate in range(replicates):
        fault, history = driven.attempt(("start", replicate), ("advance",)), []
        while not fault and len(history) < STEPS:
            fault = driven.attempt(("look",), ("respond",))
            history.append(driven.read(world.domains))
            if not fault:
                _suits_the_oracle(world, driven, history, seen)
        fault = fault or driven.attempt(("advance",), ("look",), ("respond",))
        try:
            chunk = runner.run(Job(condition, replicate, 1))
        except Fault as found:
            assert fault, found
            assert (found.diagnostic, found.moment) == (fault.diagnostic, fault.moment)
            seen[found.diagnostic.code] += 1
            continue
        assert not fault, fault
        for cell in world.domains:
            variable, at = driven.places[cell]
            rows = chunk.measures[f"of_{variable.name.split('.')[1]}"].rows
            expected = [float(driven.number(cell, cells[cell])) for cells in history]
            np.testing.assert_allclose(rows.values[:, at], expected, 1e-12, err_msg=str(cell))
        seen["runs"] += 1
    return seen


def _suits_the_oracle(world, driven, history, seen):
    """Only the first step is judged here, since `compare_steps` follows the later ones."""
    if len(history) > 1:
        return
    motors = {cell: history[0][cell] for cell in world.motors()}
    try:
        starts = [x for x in world.starts(MOST_OUTCOMES) if isinstance(x, oracle.State)]
        outcomes = [x for start in starts for x in world.successors(start, motors, MOST_OUTCOMES)]
    except oracle.TooSlow:
        seen["too slow"] += 1
    else:
        agreeing(driven, None, outcomes, 0)


def compare_builds(text, seed):
    """Eight replicates in lock step must give just what they give one by one."""
    experiment = experiment_of(text)
    [condition], runner = experiment.conditions(), Runner(experiment, seed, keep_rows=True)

    def results(build):
        try:
            chunk = runner.run(Job(condition, 0, 16, lanes=8), build)
        except Fault as fault:
            return [fault.diagnostic.message, str(fault.moment)]
        return {name: vars(each.rows) for name, each in chunk.measures.items()}

    expected = results(PLAIN)
    np.testing.assert_equal(results(LOCKSTEP), expected, text)
    return Counter(["builds" if isinstance(expected, dict) else "faults"])

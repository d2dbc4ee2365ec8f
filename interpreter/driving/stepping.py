"""One subject, taken through its run a step at a time, with its state open to view."""

import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from ...dsl import types
from ...dsl.diagnostics import UsageError, listing, suggestion
from ...dsl.experiment import Condition, Experiment
from ...dsl.terms import Variable
from ...dsl.types import Number, Type
from ..lowering.unit import Build
from ..machine import Fault, Machine, Moment
from ..program import Program

Look = Literal["choose", "ended", "timed out", "over"]
_INDICES = re.compile(r"\[([^\]]*)\]")


def placed(fault: Fault, condition: Condition, seed: int) -> Fault:
    """With a note of when it happened. No command replays choices that came from outside."""
    fault.condition = condition
    where = f"with {condition}, " * bool(condition.labels)
    return fault.noted(f"{where}in {fault.moment}, with seed {seed}")


class Subject:
    """Left alone, it does just what the same replicate does in `run`.

    `subject["mobile.speed"]` reads an attribute, motor, signal, parameter or memory, and an
    attribute can be assigned to. Labels are strings, and arrays are NumPy arrays.
    """

    def __init__(
        self,
        experiment: Experiment,
        condition: Condition,
        seed: int,
        replicate: int,
        mechanisms: bool = True,
        protocol: bool = True,
    ) -> None:
        checked = experiment.model(condition)
        self.condition, self.seed, self.name = condition, seed, checked.name
        program = Program(checked, Build(driven=True))
        self._machine = Machine(program, seed, experiment.subjects(condition), condition.point)
        held = [variable for entity in checked.entities for variable in entity.variables]
        held += [value.variable for gamma in checked.gammas for value in gamma.memory]
        self._variables = checked.params | {variable.name: variable for variable in held}
        self._motors = [variable for variable in held if variable.kind == "motor"]
        self._look: Look | None = None
        self._has_looked = False
        self._fault: Fault | None = None
        for gamma in checked.gammas:
            self._machine.set(("off", gamma), not mechanisms)
        self._call("start", replicate)
        if protocol:
            self._call("advance")
        if not (protocol and checked.phases):
            self._machine.set("running", 1)

    @property
    def moment(self) -> Moment:
        """The replicate, the number of steps taken, the phase and the trial."""
        return self._machine.moment()

    def look(self) -> Look:
        """Run stages 1 to 3 of the next step, so that its signals can be read before choosing.

        `ended` and `timed out` mark a closing look; the next call goes on to the reset.
        """
        if self._look in ("choose", "over"):
            return self._look
        machine = self._machine
        if self._look:
            self._call("respond")
        if not machine.get("running"):
            self._call("advance")
        if not machine.get("running"):
            self._look = "over"
            return self._look
        self._call("look")
        ended = machine.value(machine.model.clocks.ended)
        self._look = "ended" if ended else "timed out" if machine.get("closing") else "choose"
        self._has_looked = True
        return self._look

    def step(self, motors: Mapping[str, object] | None = None) -> bool:
        """Take a step, after any closing look and reset. False if the run was over instead.

        A mechanism takes the values given to its motors as its own choice.
        """
        given = [self._cells(name, value, ("motor",)) for name, value in (motors or {}).items()]
        while self.look() != "choose":
            if self._look == "over":
                return False
        for variable, at, cells in given:
            for key, value in (("given", 1), ("given value", cells)):
                self._machine.named((key, variable)).reshape(types.shape(variable.type))[at] = value
        self._call("respond")
        for motor in self._motors:
            self._machine.set(("given", motor), 0)
        self._look = None
        return True

    def __getitem__(self, name: str) -> Any:
        variable, at = self._find(name)
        domain, machine = types.scalar(variable.type), self._machine
        if variable.kind == "signal" and not self._has_looked:
            raise UsageError(f"`{name}` has no value before the first `look()` or `step()`")
        if variable.holding:
            written = machine.written(variable).items()
            return {types.show_cell(variable.type, k): _decoded(v, domain) for k, v in written}
        cells = np.array(self.condition.point.get(name, 0))
        if machine.unit.uses(variable) or name not in self.condition.point:
            cells = machine.value(variable)[at]
        found = [_decoded(each, domain) for each in cells.ravel().tolist()]
        return np.array(found).reshape(cells.shape) if cells.shape else found[0]

    def __setitem__(self, name: str, value: object) -> None:
        variable, at, cells = self._cells(name, value, ("attribute", "timer"))
        self._machine.value(variable)[at] = cells

    def __repr__(self) -> str:
        return f"<Subject of {self.name}, seed {self.seed}: {self.moment}>"

    def _call(self, name: str, *arguments: int) -> None:
        if self._fault is None:
            try:
                return self._machine.call(name, *arguments)
            except Fault as fault:
                self._fault = placed(fault, self.condition, self.seed)
        raise self._fault

    def _find(self, text: str) -> tuple[Variable, tuple[int, ...]]:
        """A variable, and the positions of any indices that follow its name or its entity's."""
        text = re.sub(r"\s", "", text).replace(",", ", ")
        # A gamma for one instance has that instance in the names of its memory.
        own = next((name for name in self._variables if f"{text}[".startswith(f"{name}[")), None)
        name = own or _INDICES.sub("", text)
        if name not in self._variables:
            known = list(self._variables)
            near = [each for each in known if each.endswith(f".{name}")]
            advice = suggestion(name, known) or f"it has {listing(near or known)}"
            raise UsageError(f"`{self.name}` has nothing called `{name}`; {advice}")
        variable, rest = self._variables[name], text.removeprefix(own or "")
        labels = [each for group in _INDICES.findall(rest) for each in _labels(group)]
        domains = types.dimensions(variable.type)
        if len(labels) > len(domains):
            raise UsageError(f"`{text}` has too many indices for {types.describe(variable.type)}")
        if labels and variable.holding:
            raise UsageError(f"`{variable.name}` is sparse, so read it whole")
        positions = []
        for label, domain in zip(labels, domains, strict=False):
            known = [types.show(domain, each) for each in types.values(domain)]
            if label not in known:
                raise UsageError(f"in `{text}`, `{label}` is outside {types.describe(domain)}")
            positions.append(known.index(label))
        return variable, tuple(positions)

    def _cells(
        self, name: str, value: object, kinds: tuple[str, ...]
    ) -> tuple[Variable, tuple[int, ...], Any]:
        """Where a value goes, and its numbers. One value fills an array."""
        variable, at = self._find(name)
        if variable.kind not in kinds:
            raise UsageError(f"only {kinds[0]}s can be given values here, and `{name}` is not one")
        shape, given = types.shape(variable.type)[len(at) :], np.array(value, object)
        if given.shape not in ((), shape):
            raise UsageError(f"`{name}` has the shape {shape}, and its value {given.shape}")
        numbers = [_encoded(each, types.scalar(variable.type), name) for each in given.flat]
        return variable, at, np.reshape(numbers, given.shape)


def _labels(group: str) -> list[str]:
    """Split at the commas that are not inside a joint value."""
    return re.split(r", (?![^(]*\))", group)


def _decoded(number: Number, domain: Type) -> object:
    if isinstance(domain, types.Enum | types.Joint):
        return types.show(domain, number)
    return bool(number) if domain == types.BOOL else number


def _encoded(value: object, domain: Type, name: str) -> Number:
    truth = isinstance(value, bool | np.bool_)
    match domain:
        case types.Bool() if truth:
            return int(bool(value))
        case types.Enum(labels) if value in labels:
            return labels.index(value)
        case types.Int() | types.IntSet() if isinstance(value, Integral) and not truth:
            if types.contains(domain, int(value)):
                return int(value)
        case types.Real() if isinstance(value, Real) and not truth:
            if types.contains(domain, float(value)) and np.isfinite(float(value)):
                return float(value)
    allowed = listing(domain.labels, "or") if isinstance(domain, types.Enum) else ""
    raise UsageError(f"`{name}` cannot be {value!r}; it is {allowed or types.describe(domain)}")

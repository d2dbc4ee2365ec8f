"""The protocol, as a function `advance`.

In a driven build it returns whenever it has asked for a period of steps, and goes on from there
when it is called again; `running` is 0 once it has nothing more to ask. Otherwise it runs them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...dsl import model, terms, types
from ...dsl.terms import Term, Terms, Variable
from ...mechanisms.interface import Event
from ..native import ir
from ..native.builder import Operand, Value
from ..native.ir import Function
from . import arithmetic, blocks, cells, gammas, links, randomness, stage, values
from .sampling import Sampler, age
from .step import Step
from .summaries import Summaries
from .unit import Env, Note, Unit

Cycle = Sequence[model.Entry | model.Round]


def command(statement: model.Statement, env: Env, path: blocks.Path | None = None) -> None:
    if isinstance(statement, model.Forget | model.Brief):
        env.unit.note(Note("told", statement.gamma.name, statement.span))
    match statement:
        case model.Set():
            blocks.assign(statement, env, "set")
        case model.Forget(gamma=gamma, instance=instance, memory=memory):
            gammas.forget(gamma, instance, memory, statement.everything, gammas.told(gamma, env))
        case model.Brief():
            gammas.brief(statement, env)


class Protocol:
    def __init__(
        self, unit: Unit, step: Step, summaries: Summaries, samplers: Mapping[str, Sampler]
    ) -> None:
        self.unit, self.b, self.model, self.clocks = unit, unit.b, unit.model, unit.model.clocks
        self.step, self.summaries, self.samplers = step, summaries, list(samplers.values())
        self.env = Env(unit, occasion=True)
        self._functions: dict[object, Function] = {}
        resume = unit.cell("resume") if unit.build.driven else None
        self.advance = Function("advance", exported=unit.build.driven, resume=resume)
        with self.b.define(self.advance):
            self._script(self.model.protocol)
            self._end()

    def start(self, replicate: Value, starts: Mapping[Variable, Term] | None = None) -> None:
        """Make a new subject."""
        b, unit, env, checked = self.b, self.unit, self.env, self.model
        b.store(unit.cell("replicate"), replicate)
        b.store(
            unit.cell("subject", "subject"),
            randomness.output(b.load(unit.cell("seed", "scratch")), replicate),
        )
        b.call(self._shared("rekey", partial(randomness.rekey, unit)))
        for name in ("resume", "occasion"):
            b.store(unit.cell(name), 0)
        for flag in (
            self.step.running,
            unit.flag("measuring"),
            unit.flag("probing"),
            unit.slot(self.clocks.ended),
            unit.slot(self.clocks.timed_out),
        ):
            b.store(flag, 0)
        for variable in checked.inputs:
            if variable in unit.varied:
                slot = unit.slot(variable)
                b.copy(
                    slot,
                    0,
                    unit.cell(("input", variable), "scratch", slot.size, slot.real),
                    0,
                    slot.size,
                )
        given = [model.Value(*pair) for pair in (starts or {}).items() if pair[0] in checked.inputs]
        computed = [
            replace(v, term=(starts or {}).get(v.variable, v.term)) for v in checked.computed
        ]
        for value in given + computed:
            blocks.initialise(value, env)
        b.call(self._shared("rest of start", self._start_subject))

    def _start_subject(self) -> None:
        b, unit, checked = self.b, self.unit, self.model
        for clock in (
            self.clocks.step,
            self.clocks.phase_step,
            self.clocks.trial_step,
            self.clocks.trial,
            self.clocks.phase,
        ):
            self.step.count(clock, restart=True)
        for link in checked.links:
            if link.tied in unit.varied:
                b.fill(unit.slot(link.tied), 1)
        for value in checked.initial:
            blocks.initialise(value, self.env)
        self._fresh(checked.links)
        for gamma in checked.gammas:
            b.fill(unit.slot(gamma.frozen), 0)
            gammas.start(gamma, self.env)
        for sampler in self.samplers:
            sampler.start()
        self.summaries.start()
        self.step.ask()
        unit.note(Note("start"))

    def _fresh(self, dropped: Sequence[model.Link], timed: bool = True) -> None:
        """What a start, a reset and a probe have in common."""
        b, unit = self.b, self.unit
        b.store(unit.slot(self.clocks.first_look), 1)
        b.store(age(unit), 0)
        if timed:
            self.step.count(self.clocks.ticks, restart=True)
        for value in self.model.initial:
            if value.variable.kind == "motor":
                blocks.initialise(value, self.env)
        for link in dropped:
            links.empty(link, unit)

    def _shared(self, key: object, fill: Callable[[], object]) -> Function:
        if key not in self._functions:
            self._functions[key] = Function("shared")
            with self.b.define(self._functions[key]):
                fill()
        return self._functions[key]

    def _script(self, block: model.Block) -> None:
        for statement in block:
            if isinstance(statement, model.Phase):
                self._phase(statement)
            elif isinstance(statement, model.Branch):
                test = values.scalar(statement.condition, self.env)
                self.b.branch(
                    test,
                    partial(self._script, statement.then),
                    partial(self._script, statement.otherwise),
                )
            else:
                self._commands((statement,))

    def _commands(self, block: model.Block) -> None:
        blocks.lower(block, self.env, command, at_once=True)

    def _end(self) -> None:
        """The run's closing look, if a choice still awaits its outcome."""
        b = self.b
        with b.when(~b.load(self.unit.slot(self.clocks.first_look))):
            self.step.ask(close_at=self.step.now())
            self._wait()
        if not self.unit.build.driven:
            b.leave(kind="return")
            return
        with b.loop():
            b.store(self.step.running, 0)
            b.pause()

    def _wait(self) -> None:
        """Have the period that has been asked for run."""
        if self.unit.build.driven:
            self.b.pause()
        else:
            self.b.call(self.step.period)

    def _occasion(self, phase: model.Phase, trial: Operand, part: int = 0) -> None:
        """Key the protocol's draws by phase and trial, so that trials' lengths do not matter."""
        start = self.b.value(randomness.hashed(f"{phase.name}/{part}"))
        self.b.store(self.unit.cell("occasion"), randomness.output(start, trial))

    def _phase(self, phase: model.Phase) -> None:
        b, unit, step = self.b, self.unit, self.step
        length, reached = (self.summaries.progress(name) for name in ("length", "reached"))
        b.store(unit.slot(self.clocks.phase), phase.number)
        b.store(unit.flag("measuring"), 1)
        for clock in (self.clocks.phase_step, self.clocks.trial_step, self.clocks.trial):
            step.count(clock, restart=True)
        for sampler in self.samplers:
            sampler.begin_phase(phase.number)
        self._occasion(phase, -1)
        unit.note(Note("phase", phase.name, phase.span))
        self._commands(phase.setup)
        for slot in (length, reached):
            b.store(slot, 0, phase.number)
        count = values.scalar(phase.count, self.env)
        if phase.unit == "trial":
            b.store(unit.cell("trials"), count)
            self._trials(phase)
        else:
            with b.when(count > 0):
                step.ask(stop_at=step.now() + count, until=phase.until)
                self._wait()
                b.store(length, step.now() - b.load(step.began), phase.number)
                b.store(reached, b.load(step.met), phase.number)
        if phase.stop:
            with b.when(~b.load(reached, phase.number)):
                self._end()

    def _trials(self, phase: model.Phase) -> None:
        b, unit = self.b, self.unit
        length, reached = (self.summaries.progress(name) for name in ("length", "reached"))
        kinds = list(
            dict.fromkeys((each.trial, each.probe) for each in model.entries(phase.entries))
        )
        chosen = unit.cell(("kind", phase.name), bounds=(0, len(kinds) - 1))

        def number() -> Value:
            return b.assume(b.load(length, phase.number), 0, 2**41)

        with b.loop():
            b.leave(number() >= b.load(unit.cell("trials")))
            b.store(unit.slot(self.clocks.trial), number())
            self._occasion(phase, number())
            for sampler in self.samplers:
                sampler.begin_trial(number())

            def enter(entry: model.Entry, env: Env) -> None:
                b.store(chosen, kinds.index((entry.trial, entry.probe)))
                self._give(entry.trial, entry.arguments, env)

            self._select(phase.entries, self._position(phase, number()), self.env, enter)
            for kind, (name, probe) in enumerate(kinds):
                with b.when(b.load(chosen).equals(kind)):
                    self._trial(self.model.trials[name], "subject" if probe else None)
                    if not probe:
                        self._occasion(phase, number(), 1)
                        b.call(
                            self._shared(
                                ("reset", name), partial(self._reset, self.model.trials[name])
                            )
                        )
            for sampler in self.samplers:
                sampler.end_trial()
            b.add(length, 1, phase.number)
            if phase.until:
                every = values.scalar(phase.every, self.env) if phase.every else b.value(1)
                with b.when((number() % every).equals(0)):
                    self._criterion(phase.until, phase)
                    b.store(reached, b.load(unit.flag("criterion")), phase.number)
                b.leave(b.load(reached, phase.number).equals(1))

    def _position(self, phase: model.Phase, number: Value) -> Value:
        """Which trial of the cycle is next. Each cycle is shuffled afresh, by Fisher and Yates."""
        b, size = self.b, _length(phase.entries)
        if not phase.shuffled:
            return number % size
        order = self.unit.cell(("order", phase.name), size=size, bounds=(0, size - 1))
        with b.when((number % size).equals(0)):
            for at in b.count(size):
                other = b.op(
                    "scale", randomness.bits("shuffle", replace(self.env, keys=(at,))), at + 1
                )
                b.store(order, b.load(order, other), at)
                b.store(order, at, other)
        return b.load(order, number % size)

    def _select(
        self, cycle: Cycle, position: Value, env: Env, enter: Callable[[model.Entry, Env], None]
    ) -> None:
        b, start = self.b, 0
        for each in cycle:
            size = _length([each])
            with b.when((position >= start) & (position < start + size)):
                if isinstance(each, model.Entry):
                    enter(each, env)
                else:
                    inside, inner = b.assume(position - start, 0, size - 1), _length(each.entries)
                    value = arithmetic.at_rank(inside // inner, each.binder.type)
                    self._select(each.entries, inside % inner, env.bind(each.binder, value), enter)
            start += size

    def _give(self, trial: str, arguments: Terms, env: Env) -> None:
        for variable, argument in zip(self.model.trials[trial].formals, arguments, strict=True):
            values.write(cells.view_of(variable, env), argument, env)

    def _trial(
        self,
        trial: model.TrialType,
        saved: ir.Region | None,
        result: Callable[[], object] = lambda: None,
    ) -> None:
        """Run a trial, or a probe that afterwards restores the buffer up to the region `saved`."""
        b = self.b
        if saved:
            b.call(self._shared(("probe", saved), partial(self._enter_probe, saved)))
        b.call(self._shared(("begin", trial.name), partial(self._begin, trial)))
        self._wait()
        result()
        if saved:
            b.call(self._shared(("restore", saved), partial(self._leave_probe, saved)))

    def _begin(self, trial: model.TrialType) -> None:
        self.step.count(self.clocks.trial_step, restart=True)
        self.unit.note(Note("trial", trial.name))
        self._commands(trial.setup)
        self.step.ask(
            close_at=self.step.now() + values.scalar(trial.cap, self.env), until=trial.until
        )

    def _reset(self, trial: model.TrialType) -> None:
        unit, checked = self.unit, self.model
        unit.note(Note("reset", trial.name, trial.reset.span))
        state = [
            v
            for v in checked.initial
            if v.variable.kind != "motor" and v.variable not in trial.kept
        ]

        def defaults() -> None:
            for value in state:
                blocks.initialise(value, self.env)

        stage.run([trial.reset], self.env, defaults)
        for value in state:
            unit.note(Note("change", trial.reset.name, trial.reset.span, value.variable))
        self._fresh([link for link in checked.links if link.entity not in trial.kept_entities])
        self._commands(trial.forgetting)

    def _tell_python(self, event: Event) -> None:
        for gamma in self.model.gammas:
            for copy, inner in gammas.copies(gamma, self.env) if gamma.in_python else ():
                gammas.call(gamma, event, copy, 0, inner)

    def _enter_probe(self, saved: ir.Region) -> None:
        b, unit = self.b, self.unit
        self._tell_python(Event.SAVE)
        b.code.append(ir.Snapshot(saved, restore=False))
        b.store(unit.flag("probing"), 1)
        unit.note(Note("probe"), saved == "cursor")
        subject = unit.cell("subject", "subject")
        b.store(subject, randomness.output(b.load(subject), b.load(unit.cell("occasion"))))
        b.call(self._shared("rekey", partial(randomness.rekey, unit)))
        self._fresh([], timed=False)
        for gamma in self.model.gammas:
            b.fill(unit.slot(gamma.frozen), 1)
        for sampler in self.samplers:
            sampler.forget()
            if saved == "cursor":
                b.store(sampler.left, 0)

    def _leave_probe(self, saved: ir.Region) -> None:
        self.b.code.append(ir.Snapshot(saved, restore=True))
        self.b.store(self.unit.flag("probing"), 0)
        self._tell_python(Event.RESTORE)
        self.unit.note(Note("restored"))

    def _criterion(self, term: Term, phase: model.Phase) -> None:
        """Leave in `criterion` whether it holds. A part with something missing does not, and a
        part that `and` or `or` makes needless runs no probe."""
        b, holds = self.b, self.unit.flag("criterion")
        if isinstance(term, terms.If):
            self._criterion(term.condition, phase)
            b.branch(
                b.load(holds),
                partial(self._criterion, term.then, phase),
                partial(self._criterion, term.otherwise, phase),
            )
            return
        assert phase.until
        probes = [each for each in terms.walk(phase.until) if isinstance(each, terms.Probed)]
        for probe in (each for each in terms.walk(term) if isinstance(each, terms.Probed)):
            self._occasion(
                phase,
                b.load(self.summaries.progress("length"), phase.number),
                2 + probes.index(probe),
            )
            self._give(probe.trial, probe.arguments, self.env)
            self._trial(self.model.trials[probe.trial], "cursor", partial(self._probed, probe))
        self.summaries.settle(term)
        b.store(holds, self.summaries.or_missing(term, self.env) > 0)

    def _probed(self, probe: terms.Probed) -> None:
        self.summaries.settle(probe.result)
        self.b.store(
            self.unit.cell(("probed", probe), real=True),
            self.summaries.or_missing(probe.result, self.env),
        )


def _length(cycle: Cycle) -> int:
    return sum(
        types.size(each.binder.type) * _length(each.entries) if isinstance(each, model.Round) else 1
        for each in cycle
    )

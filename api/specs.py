"""The Python API: load a spec, then check, run, test, trace, step or compare it."""

import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..analysis import results
from ..analysis.extras import extra
from ..analysis.output import folders
from ..analysis.replay import explained
from ..analysis.tidy import Columns, Tidy
from ..dsl import loading
from ..dsl.diagnosis import diagnose
from ..dsl.diagnostics import UsageError
from ..dsl.experiment import DEFAULT_SEED, Condition, Experiment
from ..dsl.limits import FILE_BYTES, REPLICATES
from ..dsl.warnings.finding import warnings as spec_warnings
from ..interpreter.driving.stepping import Subject, placed
from ..interpreter.machine import Fault
from ..mechanisms import plugins as registry
from ..mechanisms.plugins import Plugin
from .arguments import literal, several, stretch, swept, whole
from .displays import Check, Diff, Results, Tested, Trace

if TYPE_CHECKING:
    from ..analysis.comparing.sides import Side
    from ..interpreter.driving.environments import WorldEnv, WorldVectorEnv
    from ..interpreter.driving.troop import Troop

Values = Mapping[str, object] | None
Plugins = Iterable[str | Path | type[Plugin]]
Observed = str | Iterable[str] | Mapping[str, str] | None
_MOST_WORKERS, _MOST_ENVIRONMENTS = 1024, 65_536


class Spec:
    """A valid spec, with any settings, sweeps and choice of levels. See `load` and `parse`."""

    def __init__(self, experiment: Experiment, origin: str | None) -> None:
        self.experiment, self._origin = experiment.validated(), origin
        self.name, self.title = experiment.document.name, experiment.document.title

    def __repr__(self) -> str:
        count = len(self.experiment)
        return f"<Spec {self._label()}, {count:,} condition{'s' * (count != 1)}>"

    def _label(self) -> str:
        experiment = self.experiment
        choices = [f"{k}={v}" for k, v in (experiment.settings | experiment.sweeps).items()]
        choices += [f"{k}={level}" for k, levels in experiment.only.items() for level in levels]
        return (self._origin or self.name) + f":{','.join(choices)}" * bool(choices)

    @property
    def conditions(self) -> list[dict[str, str]]:
        """The level of each factor and the value of each swept parameter, in the order of a run."""
        return [dict(each.labels) for each in self.experiment.conditions()]

    def vary(
        self, *, settings: Values = None, sweeps: Values = None, only: Values = None
    ) -> "Spec":
        """Another spec, in which these choices replace any earlier ones for the same names."""
        return Spec(_varied(self.experiment, settings, sweeps, only), self._origin)

    def check(self, *, deep: bool = False, effort: float = 1.0) -> Check:
        """Its warnings; and if `deep`, a search of all that can happen for run-time faults."""
        if not deep:
            return Check(spec_warnings(self.experiment))
        from ..analysis.deep.safety import check_deeply

        if not 0.001 <= effort <= 1000:
            raise UsageError("`effort` must be from 0.001 to 1000")
        return Check(spec_warnings(self.experiment), check_deeply(self.experiment, effort))

    def run(
        self,
        *,
        seed: int = DEFAULT_SEED,
        replicates: int | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: results.Progress | None = None,
        rows: bool = True,
        out: str | Path | None = None,
        parquet: bool = False,
        existing: Literal["refuse", "resume", "overwrite"] = "refuse",
    ) -> Results:
        """Run every condition. A failed run-time check raises Fault.

        Without `rows` only summaries are kept, so that memory does not grow with the run. With
        `out` the rows go to that folder, and are read when first asked for.
        """
        how = (whole(seed, "seed"), *_effort(replicates, workers), progress)
        if existing not in ("refuse", "resume", "overwrite"):
            raise UsageError("`existing` must be `refuse`, `resume` or `overwrite`")
        if out is None and (parquet or existing != "refuse"):
            raise UsageError("`parquet` and `existing` go with `out`")
        try:
            if out is not None:
                from ..analysis.output.writing import write

                write(
                    Path(out), self.experiment, *how,
                    existing=existing, parquet=parquet, scheduler=scheduler,
                )  # fmt: skip
                return open_results(out)
            data = results.run(self.experiment, *how, keep_rows=rows, scheduler=scheduler)
        except Fault as fault:
            if self._origin is None and fault.condition:
                raise placed(fault, fault.condition, seed) from None
            raise explained(fault, self._origin or self.name, self.experiment, seed) from None
        return Results(
            data, Tidy(self.experiment).kinds, partial(_kept, data), lambda: self.experiment
        )

    def test(
        self, *, seed: int = DEFAULT_SEED, replicates: int | None = None, workers: int | None = None
    ) -> Tested:
        """Run its inline tests and judge its claims. A failure is reported, not raised."""
        from ..analysis.examination import examine_experiment

        how = (whole(seed, "seed"), *_effort(replicates, workers))
        return Tested(examine_experiment(self.experiment, self._origin or self.name, *how))

    def trace(
        self,
        *,
        seed: int = DEFAULT_SEED,
        replicate: int = 0,
        steps: int | range | None = None,
        phase: str | None = None,
        trials: int | range | None = None,
        entities: str | Iterable[str] = (),
        watch: str | Iterable[str] = (),
        memory: bool = False,
    ) -> Trace:
        """One replicate of `run`, step by step."""
        from ..analysis.traces.narration import Narrator
        from ..interpreter.tracing.recorder import NEVER, Window
        from ..interpreter.tracing.tracer import Tracer

        tracer = Tracer(self.experiment, self._condition(), whole(seed, "seed"))
        if not tracer.model.phases:
            raise UsageError(f"`{self.name}` has no protocol to trace; step it with `subject()`")
        window = Window(stretch(steps, "steps") or range(NEVER), phase, stretch(trials, "trials"))
        tracer.check(window)
        narrator = Narrator(tracer, several(entities), several(watch))
        for name in narrator.definitions:
            raise UsageError(f"`{name}` is a definition, which a trace of steps does not hold")
        return Trace(tracer, narrator, _replicate(replicate), window, memory)

    def subject(
        self,
        *,
        seed: int = DEFAULT_SEED,
        replicate: int = 0,
        mechanisms: bool = True,
        protocol: bool = True,
    ) -> Subject:
        """A subject to step by hand. Without mechanisms, motors that are not given rest; without
        the protocol, steps go on for ever."""
        who = whole(seed, "seed"), _replicate(replicate)
        return Subject(self.experiment, self._condition(), *who, mechanisms, protocol)

    def env(
        self, entity: str | None = None, *, observe: Observed = None, reward: str | None = None
    ) -> "WorldEnv":
        """A Gymnasium environment, whose agent takes the place of one entity's mechanism."""
        troop = self._troop(1, self._condition(), entity, observe, reward)
        from ..interpreter.driving.environments import WorldEnv

        return WorldEnv(troop)

    def vector_env(
        self,
        count: int,
        entity: str | None = None,
        *,
        observe: Observed = None,
        reward: str | None = None,
    ) -> "WorldVectorEnv":
        """So many copies of `env`, all stepped by one native call."""
        count = whole(count, "count", 1, _MOST_ENVIRONMENTS)
        troop = self._troop(count, self._condition(), entity, observe, reward)
        from ..interpreter.driving.environments import WorldVectorEnv

        return WorldVectorEnv(troop)

    def _troop(
        self,
        count: int,
        condition: Condition,
        entity: str | None,
        observe: Observed,
        reward: str | None,
    ) -> "Troop":
        extra("gymnasium", "gym", "an environment")
        from ..dsl.viewpoint import viewpoint
        from ..interpreter.driving.troop import Troop

        if not (observe is None or isinstance(observe, Mapping)):
            observe = {text: text for text in several(observe)}
        reward = None if reward is None else literal(reward)
        view = viewpoint(self.experiment, condition, entity, observe, reward)
        return Troop(view, condition, self.experiment.subjects(condition), count)

    def _condition(self) -> Condition:
        first = next(self.experiment.conditions())
        if (count := len(self.experiment)) > 1:
            message = f"`{self.name}` has {count:,} conditions, and this is the first"
            warnings.warn(f"{message}; choose one as in only={dict(first.labels)}", stacklevel=3)
        return first


def _varied(base: Experiment, settings: Values, sweeps: Values, only: Values) -> Experiment:
    given = {name: literal(value) for name, value in (settings or {}).items()}
    axes = {name: swept(values) for name, values in (sweeps or {}).items()}
    levels = {name: several(kept) for name, kept in (only or {}).items()}
    for name in (name for name, kept in levels.items() if not kept):
        raise UsageError(f"`only` keeps no level of `{name}`")
    return base.varied(given, axes, levels)


def _effort(replicates: int | None, workers: int | None) -> tuple[int | None, int | None]:
    return (
        None if replicates is None else whole(replicates, "replicates", 1, REPLICATES),
        None if workers is None else whole(workers, "workers", 1, _MOST_WORKERS),
    )


def _replicate(number: int) -> int:
    return whole(number, "replicate", 0, REPLICATES - 1)


def _kept(data: results.Results) -> Columns:
    if data.rows is None:
        raise UsageError("this run kept no rows; run it with `rows=True` or `out=`")
    return data.rows


def _load_plugins(plugins: Plugins) -> None:
    for each in [plugins] if isinstance(plugins, str | Path | type) else plugins:
        if isinstance(each, type):
            registry.register(each)
        elif Path(each).is_file():
            registry.load(each)
        else:
            raise UsageError(f"there is no plug-in file `{each}`")


def load(
    spec: str | Path,
    *,
    settings: Values = None,
    sweeps: Values = None,
    only: Values = None,
    plugins: Plugins = (),
) -> Spec:
    """Read a file or a shipped spec. Raises SpecError if it is invalid.

    `plugins` are Python files, or subclasses of `Plugin`.
    """
    _load_plugins(plugins)
    if "\n" in str(spec):
        raise UsageError("`load` takes a path or a name; for the text of a spec use `parse`")
    return Spec(_varied(Experiment(loading.load(spec)), settings, sweeps, only), str(spec))


def parse(
    text: str,
    *,
    path: str | Path = "untitled.world",
    settings: Values = None,
    sweeps: Values = None,
    only: Values = None,
    plugins: Plugins = (),
) -> Spec:
    """As `load`, for a text. Messages call it `path`, and the files it names lie beside that."""
    _load_plugins(plugins)
    source = loading.decode(text.encode(errors="surrogatepass"), str(path), FILE_BYTES)
    return Spec(_varied(Experiment(loading.load(source)), settings, sweeps, only), None)


def check(
    spec: str | Path,
    *,
    deep: bool = False,
    effort: float = 1.0,
    settings: Values = None,
    plugins: Plugins = (),
) -> Check:
    """All that is wrong with a file. Unlike `load`, it reports errors and does not raise them."""
    _load_plugins(plugins)
    found = diagnose(spec, settings={k: literal(v) for k, v in (settings or {}).items()})
    if deep and found.valid and found.experiment:
        return Spec(found.experiment, str(spec)).check(deep=True, effort=effort)
    return Check(found.diagnostics)


def diff(
    first: Spec | str | Path,
    second: Spec | str | Path,
    *,
    run: bool = False,
    deep: bool = False,
    ignore: str | Iterable[str] = (),
    seed: int | None = None,
    replicates: int | None = None,
    workers: int | None = None,
) -> Diff:
    """What changed in meaning. A name may be anything that `worldspec diff` takes as a side."""
    from ..analysis.comparing.comparison import Comparison

    if not run and (seed, replicates, workers) != (None, None, None):
        raise UsageError("`seed`, `replicates` and `workers` go with `run=True`")
    if (ignored := several(ignore)) and not deep:
        raise UsageError("`ignore` goes with `deep=True`")
    comparison = Comparison(_side(first), _side(second))
    if deep:
        comparison.search(ignored)
    if run:
        comparison.run(None if seed is None else whole(seed, "seed"), *_effort(replicates, workers))
    return Diff(comparison)


def _side(spec: Spec | str | Path) -> "Side":
    from ..analysis.comparing.sides import Side, open_side

    if isinstance(spec, Spec):
        return Side(spec._label(), spec.experiment, spec._origin or spec.name)
    return open_side(str(spec))


def open_results(folder: str | Path) -> Results:
    """The results in a folder that `run` wrote. Nothing is run, and no plug-in is needed."""
    path = Path(folder).absolute()
    data, record = folders.load_results(path), folders.read_manifest(path)

    def unchanged() -> Path:
        if folders.read_manifest(path) != record:
            raise UsageError(f"`{folder}` now holds another run; open it again")
        return path

    def rows() -> Columns:
        return _kept(folders.load_results(unchanged(), rows=True))

    return Results(data, record.columns, rows, lambda: folders.open_experiment(unchanged()), path)

"""`worldspec trace`: shows one replicate, step by step."""

import json
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import islice

import click
from rich.live import Live

from ..analysis.traces import narration
from ..analysis.traces.narration import Fact, Narrator
from ..dsl import excerpts
from ..dsl.diagnostics import UsageError
from ..dsl.experiment import Experiment
from ..dsl.limits import REPLICATES
from ..dsl.loading import load
from ..interpreter.machine import Fault
from ..interpreter.tracing.recorder import NEVER, Window
from ..interpreter.tracing.records import Record
from ..interpreter.tracing.tracer import Tracer
from . import options, terminal
from .trace_page import Line, Page, period

Story = Iterable[tuple[Record, list[Fact]]]
_STEPS = ("step", "closing look")


def _range(ctx: click.Context, option: click.Parameter, text: str | None) -> range | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{0,18})(\.\.([0-9]{0,18}))?", text.replace(" ", ""))
    if not found or not found[0]:
        raise click.BadParameter(
            f"write a number, or a range such as 10..20, 10.. or ..20, not {text!r}"
        )
    first = int(found[1] or 0)
    last = int(found[3] or NEVER - 1) if found[2] else first
    if last < first:
        raise click.BadParameter(f"{text} is empty; write {last}..{first}")
    return range(first, last + 1)


@click.command()
@click.argument("spec")
@options.seed
@click.option(
    "--replicate",
    type=click.IntRange(0, REPLICATES - 1),
    metavar="N",
    default=0,
    help="Which subject, counting from 0.",
)
@click.option("--steps", metavar="A..B", callback=_range, help="Only these steps of the run.")
@click.option("--phase", metavar="NAME", help="Only this phase.")
@click.option("--trial", metavar="A..B", callback=_range, help="Only these trials of a phase.")
@click.option("--entity", metavar="NAME", multiple=True, help="Only this entity or instance.")
@click.option(
    "--watch",
    metavar="NAME",
    multiple=True,
    help="Only this attribute, motor, signal, memory or link.",
)
@click.option("--memory", is_flag=True, help="Also show each change to a mechanism's memory.")
@click.option("--learnt", is_flag=True, help="Show only what has been learnt by the last step.")
@click.option("--full", is_flag=True, help="Round nothing, and abridge no array or crowd.")
@click.option(
    "--draw", type=click.Choice(["step", "trial", "never"]),
    help="Draw the views after each step, or after each trial or phase. [default: trial]",
)  # fmt: skip
@click.option("--play", is_flag=True, help="Animate the views.")
@click.option(
    "--speed",
    type=click.IntRange(1, 1000),
    default=5,
    metavar="N",
    show_default=True,
    help="Steps a second, with --play.",
)
@options.only
@options.settings
@options.plugin
@options.output_format()
def command(
    spec: str, seed: int, replicate: int, steps: range | None, phase: str | None,
    trial: range | None, entity: Sequence[str], watch: Sequence[str], memory: bool, learnt: bool,
    full: bool, draw: str | None, play: bool, speed: int, only: Mapping[str, list[str]],
    settings: Mapping[str, str], output: str,
) -> None:  # fmt: skip
    """Show one replicate of `run`, step by step: what changed and why, what was sensed, and what
    was chosen. Steps, trials and replicates count from 0."""
    if play and (learnt or output == "json" or draw):
        raise UsageError("`--play` does not go with `--learnt`, `--draw` or `--format json`")
    experiment = Experiment(load(spec), settings, only=only).validated()
    tracer = Tracer(experiment, next(experiment.conditions()), seed)
    narrator, window = Narrator(tracer, entity, watch), Window(steps or range(NEVER), phase, trial)
    checked = tracer.model
    tracer.check(window)
    if narrator.definitions and not learnt:
        raise UsageError(
            f"`{narrator.definitions[0]}` is a definition, which only `--learnt` shows"
        )
    if not checked.phases:
        raise UsageError(f"`{checked.name}` has no protocol, so there are no steps to trace")
    if (play or draw in ("step", "trial")) and not checked.views:
        _tell(f"`{checked.name}` declares no `view`, so there is nothing to draw")
    if len(experiment) > 1:
        example = " ".join(f"--only {k}={v}" for k, v in tracer.condition.labels.items())
        _tell(f"tracing the first of {len(experiment):,} conditions; choose one as in `{example}`")
    draw = "step" if play else draw or ("trial" if output == "text" else "never")
    if learnt:
        records = _learnt(tracer, replicate, window)
    else:
        with_memory = memory or narrator.watches_memory
        records = tracer.records(replicate, window, with_memory, views=draw != "never")
    about = {"world": checked.name, "seed": seed, "replicate": replicate}
    tally = _Tally(narrator)
    with closing(records):
        story = tally.story(records)
        if output == "json":
            _as_json(about | {"condition": dict(tracer.condition.labels)}, story, tally)
        else:
            page = Page(terminal.console(), checked, full)
            title = [checked.name, *[str(tracer.condition)] * bool(tracer.condition.labels)]
            page.show([[(f"{', '.join(title)}: seed {seed}, replicate {replicate}", "bold")]])
            if play and page.screen.is_terminal:
                _play(page, story, speed)
            else:
                show_story(page, story, draw == "step", bool(entity or watch))
    if tally.fault:
        moment = tally.fault.moment
        unseen = moment.step not in window.steps or not window.covers_period(moment) or learnt
        advice = [f"to see it, trace `--steps {moment.step}`"] * unseen
        raise tally.fault.noted(f"in {moment}", *advice)
    if not tally.steps:
        _tell("no step matches" + _extent(tracer, replicate, window))
    elif not tally.facts and learnt:
        _tell("no mechanism has any memory" + " that matches" * bool(entity or watch))
    elif not tally.facts and (entity or watch):
        _tell(f"nothing happened to {' or '.join([*entity, *watch])} in these steps")


def _learnt(tracer: Tracer, replicate: int, window: Window) -> Generator[Record, None, None]:
    if found := tracer.learnt(replicate, window):
        yield found


def _tell(message: str) -> None:
    click.echo(f"note: {excerpts.printable(message)}", err=True)


def _extent(tracer: Tracer, replicate: int, window: Window) -> str:
    """Where the phase or the run does end."""
    try:
        end = tracer.last_moment(replicate, Window(phase=window.phase))
    except Fault as fault:
        return f"; the run stops with a fault at step {fault.moment.step}"
    if end is None:
        return f": `{window.phase or tracer.model.name}` takes no steps in this replicate"
    whole = f"`{window.phase}`" if window.phase else "the run"
    return f": {whole} ends at step {end.step}" + f", in {period(end)}" * (end.trial is not None)


class _Tally:
    """Counts what there was to show, and holds a fault back until all before it is shown."""

    def __init__(self, narrator: Narrator) -> None:
        self.narrator, self.steps, self.facts = narrator, 0, 0
        self.fault: Fault | None = None

    def story(self, records: Iterable[Record]) -> Iterator[tuple[Record, list[Fact]]]:
        try:
            for record in records:
                facts = self.narrator.facts(record)
                self.steps += record.event in (*_STEPS, "learnt")
                self.facts += len(facts) * (record.event != "state")
                yield record, facts
        except Fault as fault:
            self.fault = fault


def _drawn(page: Page, record: Record) -> list[Line]:
    return [line for each in record.pictures for line in page.picture(each, record.moment)]


def show_story(page: Page, story: Story, each_step: bool, filtered: bool) -> None:
    """Pictures that are not drawn at once wait for the end of their trial, phase or stretch."""
    waiting: Record | None = None
    for record, facts in story:
        lines = []
        if waiting and record.event not in _STEPS:
            lines, waiting = _drawn(page, waiting), None
        if record.event == "learnt":
            lines += page.learnt(record, facts) if facts else []
        elif facts or not (filtered and record.event == "step" and record.complete):
            lines += page.record(record, facts)
        if not record.complete:
            lines.append([("     the run stops here", "bold red")])
        if record.pictures:
            lines += _drawn(page, record) if each_step else []
            waiting = None if each_step else record
        page.show(lines)
    if waiting:
        page.show(_drawn(page, waiting))


def _play(page: Page, story: Story, speed: int) -> None:
    """Each step takes the place of the one before, and the last stays on the screen."""
    drawn: list[Line] = []
    with Live(console=page.screen, auto_refresh=False, vertical_overflow="crop") as live:
        for record, facts in story:
            if record.event in _STEPS:
                drawn = _drawn(page, record) or drawn
                lines = [page.rule(period(record.moment)), *drawn, *page.record(record, facts)]
                live.update(page.segments([*islice(lines, page.screen.height - 2)]), refresh=True)
                # The end of a trial is held for longer, so that its whole trail can be seen.
                time.sleep((3 if record.event == "closing look" else 1) / speed)


def _as_json(about: Mapping[str, object], story: Story, tally: _Tally) -> None:
    """One document, written as it goes, with a line for each record."""
    click.echo(json.dumps(about)[:-1] + ', "records": [', nl=False)
    for number, (record, facts) in enumerate(story):
        data = narration.record_data(record, facts)
        click.echo("," * bool(number) + "\n" + json.dumps(data), nl=False)
    fault = tally.fault
    found = fault and excerpts.as_data(fault.diagnostic) | {"moment": asdict(fault.moment)}
    click.echo(f'\n], "fault": {json.dumps(found)}}}')

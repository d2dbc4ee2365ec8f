"""What the API hands back. At a prompt or in a notebook, each looks as its command's output does.

What draws them is imported only when one is shown.
"""

import html
import io
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..analysis import results
from ..analysis.claims import Verdict
from ..analysis.frames import Frame, summary_columns
from ..analysis.tidy import Columns
from ..dsl.diagnostics import Diagnostic, UsageError
from ..dsl.excerpts import pieces, printable
from ..dsl.experiment import Experiment
from ..interpreter.driving.stepping import placed
from ..interpreter.machine import Fault

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy import void
    from numpy.typing import NDArray
    from rich.console import Console

    from ..analysis.comparing.comparison import Comparison
    from ..analysis.deep.safety import Safety
    from ..analysis.examination import Examination
    from ..analysis.figures.style import Plate
    from ..analysis.traces.narration import Narrator
    from ..interpreter.tracing.recorder import Window
    from ..interpreter.tracing.tracer import Tracer

_WIDTH, _ROWS_SHOWN, _RECORDS_SHOWN = 100, 10, 50
_HTML = '<pre style="line-height: 1.25; overflow-x: auto; white-space: pre">{code}</pre>'


class Shown(ABC):
    @abstractmethod
    def _draw(self, screen: "Console") -> None: ...

    def _drawn(self) -> "Console":
        from rich.console import Console

        screen = Console(
            file=io.StringIO(), record=True, width=_WIDTH, force_jupyter=False,
            markup=False, emoji=False, highlight=False,
        )  # fmt: skip
        self._draw(screen)
        return screen

    def __repr__(self) -> str:
        return "\n".join(map(str.rstrip, self._drawn().export_text().strip("\n").split("\n")))

    def _repr_html_(self) -> str:
        return self._drawn().export_html(inline_styles=True, code_format=_HTML)


def _draw_diagnostics(screen: "Console", diagnostics: Sequence[Diagnostic]) -> None:
    from rich.text import Text

    for each in diagnostics:
        screen.print(Text.assemble(*pieces(each)), soft_wrap=True)


class Check(Shown):
    """`safety` is the outcome of a deep check. It is true if there are no errors."""

    def __init__(self, diagnostics: Sequence[Diagnostic], safety: "Safety | None" = None) -> None:
        self.diagnostics = (*diagnostics, *(safety.diagnostics if safety else ()))
        self.errors = tuple(each for each in self.diagnostics if each.severity == "error")
        self.warnings = tuple(each for each in self.diagnostics if each.severity != "error")
        self.safety = safety

    def __bool__(self) -> bool:
        return not self.errors

    def _draw(self, screen: "Console") -> None:
        from ..analysis.numbers import counted

        _draw_diagnostics(screen, self.diagnostics)
        if self.safety:
            from ..analysis.deep.safety import COVERED

            screen.print(printable(f"{self.safety.summary}."))
            if self.safety.outcome == "proved":
                screen.print(COVERED)
        screen.print(
            f"{counted(len(self.errors), 'error')}, {counted(len(self.warnings), 'warning')}"
        )


class Table(Frame, Shown):
    """Tidy rows. `table["value"]` is a column."""

    def _draw(self, screen: "Console") -> None:
        from rich import box, table

        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, column in self.columns.items():
            grid.add_column(printable(name), justify="left" if column.dtype == object else "right")
        for row in zip(
            *(each[:_ROWS_SHOWN].tolist() for each in self.columns.values()), strict=True
        ):
            grid.add_row(*(f"{x:.6g}" if isinstance(x, float) else printable(str(x)) for x in row))
        # Wide enough that nothing is cut.
        screen.width = 10_000
        screen.print(grid)
        if len(self) > _ROWS_SHOWN:
            screen.print(f"... {len(self):,} rows in all")


class Figures:
    """A notebook shows them with their captions. `figures[0]` draws a Matplotlib figure."""

    def __init__(self, plates: Sequence["Plate"]) -> None:
        self._plates, self.captions = plates, {each.name: each.caption for each in plates}

    def __len__(self) -> int:
        return len(self._plates)

    def __getitem__(self, at: int) -> "Figure":
        return self._plates[at].draw()

    def save(self, folder: str | Path, format: str = "png", overwrite: bool = False) -> list[Path]:
        """As `png`, `svg` or `pdf`, a file for each."""
        from ..analysis.figures.files import save

        return save(self._plates, Path(folder), format, overwrite)

    def __repr__(self) -> str:
        return "\n".join(printable(f"{k}: {v}") for k, v in self.captions.items()) or "no figures"

    def _repr_html_(self) -> str:
        from ..analysis.figures.files import render

        return "".join(
            f'<figure><img style="max-width: min(100%, 50em)" alt="{html.escape(each.name)}" '
            f'src="data:image/png;base64,{b64encode(render(each.draw())).decode()}">'
            f"<figcaption>{html.escape(each.caption)}</figcaption></figure>"
            for each in self._plates
        )


class Results(Shown):
    """`data` has the summaries as arrays, by condition and measure."""

    def __init__(
        self,
        data: results.Results,
        kinds: Mapping[str, str],
        rows: Callable[[], Columns],
        experiment: Callable[[], Experiment],
        folder: Path | None = None,
    ) -> None:
        self._experiment = experiment
        self.data, self.folder, self._kinds, self._rows = data, folder, kinds, rows

    @cached_property
    def rows(self) -> Table:
        """Each value of each replicate, as in `data.csv`."""
        return Table(self._rows())

    @cached_property
    def summary(self) -> Table:
        """The mean of each cell in each phase, with its 95% interval, as in `summary.csv`."""
        return Table(summary_columns(self.data, self._kinds, by_period=False))

    @cached_property
    def curves(self) -> Table:
        """The same for each block or trial, as in `curves.csv`."""
        return Table(summary_columns(self.data, self._kinds, by_period=True))

    @property
    def claims(self) -> tuple[Verdict, ...]:
        return self.data.verdicts

    def plot(self, *measures: str) -> Figures:
        """The figures of `worldspec plot`, for these measures or views, or else for all."""
        from ..analysis.figures.gallery import plates

        return Figures(plates(self._experiment(), self.data, measures))

    def report(self, *, overwrite: bool = False) -> Path:
        """Write `report.html` in the run's folder."""
        from ..analysis.report.page import write_report

        if self.folder is None:
            raise UsageError("a report describes an output folder; run the spec with `out=`")
        return write_report(self.folder, overwrite)

    def to_numpy(self) -> "NDArray[void]":
        return self.rows.to_numpy()

    def to_pandas(self) -> Any:
        return self.rows.to_pandas()

    def to_arrow(self) -> Any:
        return self.rows.to_arrow()

    def to_dict(self) -> dict[str, Any]:
        """As `run --format json` prints it."""
        from ..analysis.records import results_record

        return results_record(self.data)

    def _draw(self, screen: "Console") -> None:
        from ..analysis.numbers import counted
        from ..analysis.summaries import describe
        from ..cli.summary import show_results

        data = self.data
        screen.print(printable(data.name + f": {data.title}" * bool(data.title)), style="bold")
        chosen = {n: v[0] for n, v in {**data.factors, **data.sweeps}.items() if len(v) == 1}
        given = describe(chosen | dict(data.settings))
        about = f"{counted(data.runs, 'run')}, seed {data.seed}" + f", with {given}" * bool(given)
        screen.print(printable(about))
        show_results(screen, data)


class Tested(Shown):
    """It is true if every test and claim passed."""

    def __init__(self, examination: "Examination") -> None:
        self._examination, self.passed = examination, examination.passed
        self.tests, self.claims = examination.tests, examination.verdicts
        self.errors = examination.errors

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """As `test --format json` prints it."""
        return self._examination.record()

    def _draw(self, screen: "Console") -> None:
        from ..cli.test import show_examination, show_totals

        show_examination(screen, self._examination)
        show_totals(screen, [self._examination], self._examination.seed)


class Trace(Shown):
    """Iterating over it runs the replicate, and gives the records of `trace --format json`."""

    def __init__(
        self, tracer: "Tracer", narrator: "Narrator", replicate: int, window: "Window", memory: bool
    ) -> None:
        self._tracer, self._narrator, self._replicate = tracer, narrator, replicate
        self._window, self._memory = window, memory or narrator.watches_memory

    def _story(self, views: bool) -> Any:
        tracer = self._tracer
        try:
            with closing(
                tracer.records(self._replicate, self._window, self._memory, views)
            ) as found:
                yield from ((record, self._narrator.facts(record)) for record in found)
        except Fault as fault:
            raise placed(fault, tracer.condition, tracer.seed) from None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        from ..analysis.traces.narration import record_data

        return (record_data(record, facts) for record, facts in self._story(views=False))

    def _draw(self, screen: "Console") -> None:
        from ..cli.trace import show_story
        from ..cli.trace_page import Page

        tracer, narrator, window = self._tracer, self._narrator, self._window
        title = ", ".join(filter(None, (tracer.model.name, str(tracer.condition))))
        screen.print(f"{title}: seed {tracer.seed}, replicate {self._replicate}", style="bold")
        page, filtered = Page(screen, tracer.model, False), bool(narrator.wanted or narrator.names)
        most = None if window.steps.stop - window.steps.start <= 1000 else _RECORDS_SHOWN
        with closing(self._story(views=True)) as story:
            try:
                show_story(page, islice(story, most), False, filtered)
                if next(story, None):
                    screen.print("... there is more; choose up to 1,000 `steps` to see them all")
            except Fault as fault:
                _draw_diagnostics(screen, fault.diagnostics)


class Diff(Shown):
    """`paired` is there if the sides were run, and `verdict` if they were searched."""

    def __init__(self, comparison: "Comparison") -> None:
        self._comparison, self.same, self.changes = comparison, comparison.same, comparison.changes
        self.paired, self.verdict = comparison.paired, comparison.verdict

    def to_dict(self) -> dict[str, object]:
        """As `diff --format json` prints it."""
        from ..cli.diff import comparison_data

        return comparison_data([self._comparison])

    def _draw(self, screen: "Console") -> None:
        from ..cli.diff import page
        from ..cli.diff_page import draw

        sides = self._comparison.first, self._comparison.second
        for note in filter(None, (each.note for each in sides)):
            screen.print(f"note: {printable(note)}")
        draw(page([self._comparison]), screen)

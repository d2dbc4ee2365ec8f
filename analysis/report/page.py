"""Puts the report of an output folder together, and writes it."""

import base64
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ...dsl.diagnostics import UsageError
from ...dsl.experiment import Experiment
from ..figures import files, gallery
from ..figures.style import Plate
from ..numbers import counted
from ..output import folders, manifest
from ..output.resolved import SPEC
from ..results import Results
from ..summaries import describe
from . import findings
from .diagram import diagram
from .markup import folded, prose, tag
from .methods import methods

FILE = "report.html"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_MODELS, _PIXELS_PER_INCH = 64, 112


def write_report(folder: Path, overwrite: bool = False) -> Path:
    """A report that differs from the new one may have been edited, so it is kept unless asked."""
    path, content = folder / FILE, report(folder).encode()
    if not (path.is_file() and path.read_bytes() == content):
        files.check_free([path], overwrite)
        path.write_bytes(content)
    return path


def report(folder: Path) -> str:
    """The page, which needs no other file. The run's plug-ins must have been loaded."""
    results, record = folders.load_results(folder), folders.read_manifest(folder)
    experiment = folders.open_experiment(folder)
    ran = [group.labels for group in results.groups]
    if results.seed != record.seed or ran != [each.labels for each in experiment.conditions()]:
        raise UsageError(f"the results in `{folder}` do not fit its manifest; run it again")
    text = methods(experiment, results, record.versions.get("worldspec", ""))
    claims = [findings.claim(each) for each in results.verdicts if not each.published]
    published = [findings.claim(each) for each in results.verdicts if each.published]
    sections = {
        "The world": list(_world(experiment)),
        "Methods": list(_methods(text)),
        "Results": list(_results(experiment, results)),
        "Criteria": list(findings.criteria(results)),
        "Claims": claims,
        "Published and measured": published,
        "Spec and manifest": list(_sources(folder)),
    }
    sections = {heading: parts for heading, parts in sections.items() if parts}
    anchors = {heading: heading.lower().replace(" ", "-") for heading in sections}
    title = results.title or results.name
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", resources.files(__package__).joinpath("style.css").read_text("utf-8")),
    )
    body = tag(
        "body",
        tag("header", tag("h1", title), *_headlines(results, record)),
        tag("nav", *(tag("a", heading, href=f"#{name}") for heading, name in anchors.items())),
        *(tag("section", tag("h2", h), *parts, id=anchors[h]) for h, parts in sections.items()),
    )
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!DOCTYPE html>\n{page}\n"


def _headlines(results: Results, record: manifest.Manifest) -> Iterator[Element]:
    size = f"{counted(results.runs, 'run')} in {counted(len(results.groups), 'condition')}"
    given = f", with {describe(record.settings)}" * bool(record.settings)
    yield tag("p", tag("code", results.name), f": {size}, seed {results.seed}{given}.")
    for published, name in ((False, "Claims"), (True, "Published results")):
        own = (each for each in results.verdicts if each.published == published)
        if counts := Counter(map(findings.outcome, own)):
            plural = {"holds": "hold", "fails": "fail"}
            parts = (
                f"{n} {plural.get(word, word) if n > 1 else word}" for word, n in counts.items()
            )
            yield tag("p", f"{name}: {'; '.join(parts)}.", class_="fails" * ("fails" in counts))
    if count := findings.missed(results):
        yield tag("p", f"A criterion was missed {counted(count, 'time')}.")


def _world(experiment: Experiment) -> Iterator[Element]:
    models = [experiment.model(each) for each in islice(experiment.distinct(), _MOST_MODELS)]
    if not any(each.entities for each in models):
        return
    drawing = diagram(models)
    kinds = {group.get("class") for group in drawing.iter("g")}
    meanings = {
        "link": "A solid arrow is a link, with the trigger that it fires.",
        "signal": "A dashed arrow is a signal, from its emitter to an entity that senses it.",
        "reads": "A dotted arrow carries state to an entity that reads it directly.",
    }
    caption = ["Square boxes are entities.", *(t for k, t in meanings.items() if k in kinds)]
    caption += ["It shows all that any condition has."] * (len(models) > 1)
    yield tag("figure", tag("div", drawing, class_="wide"), tag("figcaption", " ".join(caption)))


def _methods(text: dict[str, list[str]]) -> Iterator[Element]:
    yield tag("p", "A draft, generated from the spec.", class_="note")
    for heading, paragraphs in text.items():
        yield tag("h3", heading)
        yield from (tag("p", *prose(each)) for each in paragraphs)


def _results(experiment: Experiment, results: Results) -> Iterator[Element]:
    count = 0
    for name in gallery.choose(experiment):
        yield tag("h3", name.replace("_", " "))
        drawn = gallery.plates(experiment, results, [name])
        figures = [_figure(plate, number) for number, plate in enumerate(drawn, count + 1)]
        count += len(figures)
        yield tag("div", *figures, class_="figures")
        yield from findings.means(results, name)


def _figure(plate: Plate, number: int) -> Element:
    """As an image, an SVG can run no script, and its names cannot clash with another's."""
    figure = plate.draw()
    source = "data:image/svg+xml;base64," + base64.b64encode(files.render(figure, "svg")).decode()
    width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
    image = tag("img", src=source, alt=plate.caption, width=width)
    caption = tag("figcaption", tag("b", f"Figure {number}. "), *prose(plate.caption))
    return tag("figure", image, caption)


def _sources(folder: Path) -> Iterator[Element]:
    yield tag("p", *prose("`worldspec run` on the folder that holds this page repeats the run."))
    for name, about in (
        (SPEC, "the spec, with its bases and settings worked in"),
        (manifest.FILE, "the manifest"),
    ):
        yield folded(f"{name}: {about}", tag("pre", (folder / name).read_text("utf-8")))

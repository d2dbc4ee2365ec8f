"""Replays one replicate, to find where the trails of its views led, in order."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dsl import model, tree, types
from ...dsl.experiment import Condition, Experiment
from ...interpreter.tracing.recorder import Window
from ...interpreter.tracing.records import Picture, Reading, Record
from ...interpreter.tracing.tracer import Tracer

REPLICATE, MOST_STEPS, FEW_TRIALS, MOST_PHASES = 0, 500, 4, 8


@dataclass(frozen=True)
class Trail:
    layer: model.Layer
    visits: NDArray[np.bool_]
    """By moment, the cells that it was on. The first moment is before any action."""

    @property
    def spread(self) -> bool:
        """Whether it is ever in several cells at once."""
        return bool(self.visits.reshape(len(self.visits), -1).sum(axis=1).max() > 1)


@dataclass(frozen=True)
class Journey:
    """A trial, or a phase of steps. Shades are means over it, and other layers are as it ended."""

    title: str
    view: model.View
    backdrop: list[tuple[model.Layer, NDArray[Any]]]
    trails: list[Trail]


def has_trail(view: model.View) -> bool:
    return any(layer.kind == "trail" for layer in view.layers)


def with_positions(experiment: Experiment) -> Experiment:
    """A trail only accumulates, so each gets a twin that says where it is now. Views draw no
    random numbers, so the run is the same."""

    def twinned(node: Any) -> Any:
        match node:
            case tree.View(layers=layers):
                trails = [e for e in layers if isinstance(e, tree.Layer) and e.kind == "trail"]
                return replace(node, layers=(*layers, *(replace(e, kind="draw") for e in trails)))
            case tree.Factor(levels=levels):
                return replace(node, levels=tuple(map(twinned, levels)))
            case tree.Level(declarations=tuple(inner)):
                return replace(node, declarations=tuple(map(twinned, inner)))
        return node

    document = experiment.document
    document = replace(document, declarations=tuple(map(twinned, document.declarations)))
    return Experiment(document, experiment.settings, experiment.sweeps, experiment.only)


def journeys(twinned: Experiment, condition: Condition, seed: int, name: str) -> Iterator[Journey]:
    """Each trial of a short phase, the last of a longer one, and the start of a phase of steps."""
    tracer = Tracer(twinned, condition, seed)
    for phase in tracer.model.phases[:MOST_PHASES]:
        if not (end := tracer.last_moment(REPLICATE, Window(phase=phase.name))):
            continue
        trials: list[range | None] = [None]
        if (last := end.trial) is not None:
            trials = [range(n, n + 1) for n in range(0 if last < FEW_TRIALS else last, last + 1)]
        for trial in trials:
            window = Window(phase=phase.name, trials=trial)
            with closing(tracer.records(REPLICATE, window, views=True)) as records:
                yield from _follow(records, name, f"{phase.name}\n")


def _follow(records: Iterator[Record], name: str, title: str) -> Iterator[Journey]:
    frames: list[Picture] = []
    steps, cut = 0, False
    for record in records:
        if record.event == "trial":
            title += f"trial {record.moment.trial}{_arguments(record)}, "
        if cut := record.event == "step" and steps == MOST_STEPS:
            break
        steps += record.event == "step"
        for picture in (each for each in record.pictures if each.view.name == name):
            # A closing look has no action, but its rules and triggers may still move something.
            if record.event == "step" or not frames or _moved(frames[-1], picture):
                frames.append(picture)
        # A criterion's probe may follow, under the same trial's number.
        if record.event == "closing look":
            break
    if not frames:
        return
    title += f"{'first ' * cut}{steps} step{'s' * (steps != 1)}"
    view = frames[0].view
    layers = [np.stack(each) for each in zip(*(frame.layers for frame in frames), strict=True)]
    own = [at for at, layer in enumerate(view.layers) if layer.kind == "trail"]
    count = len(layers) - len(own)
    trails = []
    for at, now in zip(own, layers[count:], strict=True):
        # The first picture follows the first action, but its trail has the place before that too.
        left = (layers[at][0] > 0) & (now[0] == 0)
        trails.append(Trail(view.layers[at], np.stack([left if left.any() else now[0], *now]) > 0))
    backdrop = [
        (layer, cells.mean(axis=0) if layer.kind == "shade" else cells[-1])
        for layer, cells in zip(view.layers[:count], layers, strict=False)
        if layer.kind != "trail"
    ]
    yield Journey(title, view, backdrop, trails)


def _moved(before: Picture, after: Picture) -> bool:
    twins = sum(layer.kind == "trail" for layer in after.view.layers)
    return not np.array_equal(before.layers[-twins:], after.layers[-twins:])


def _arguments(record: Record) -> str:
    """Those that are labels, which say what kind of trial it is."""
    labels = [
        types.show(entry.variable.type, np.asarray(entry.value).item())
        for entry in record.entries
        if isinstance(entry, Reading) and entry.variable.kind == "formal"
        if isinstance(entry.variable.type, types.Enum)
    ]
    return f" ({', '.join(labels)})" if labels else ""

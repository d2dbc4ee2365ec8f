"""`check --deep`: proves that a world cannot fault, or shows how it can."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from ...dsl import model, tree, types
from ...dsl.diagnostics import Diagnostic, in_order, listing
from ...dsl.experiment import Condition, Experiment
from ...dsl.source import Span
from ...interpreter.search.explorer import Explorer
from ...interpreter.search.kernel import Kernel
from ...interpreter.search.reduction import reduced
from ...interpreter.search.strategy import Finding, search, share
from . import counterexamples

COVERED = (
    "A proof covers the world and its protocol, for every choice of the motors and every outcome "
    "of the draws. It does not cover mechanisms' own code, measures or claims."
)


@dataclass(frozen=True)
class Safety:
    """`summary` is a sentence. `test` is an inline test that meets the first fault."""

    outcome: Literal["proved", "fault", "unknown"]
    summary: str
    diagnostics: tuple[Diagnostic, ...] = ()
    test: str | None = None
    states: int = 0


def check_deeply(experiment: Experiment, effort: float = 1.0) -> Safety:
    """Search each condition of a valid experiment, up to the first that can fault."""
    kernels: dict[int, Kernel] = {}
    occurrences, states, steps, obstacles = _Occurrences(experiment), 0, 0, list[str]()
    for condition in experiment.conditions():
        checked, when = experiment.model(condition), f" when {condition}" * bool(condition.labels)
        if id(checked) not in kernels:
            if (left := reduced(checked)).beyond:
                text = " ".join(left.beyond[0].span.text.split())
                obstacles.append(f"the protocol takes `{text}` from a mechanism{when}")
                continue
            kernels[id(checked)] = Kernel([left])
        explorer = Explorer(kernels[id(checked)], [condition.point], experiment.subjects(condition))
        found = search(explorer, share(effort, len(experiment)))
        if found.witness:
            return _faulty(found, experiment, condition)
        occurrences.add(explorer)
        states, steps = states + found.states, steps + found.steps
        obstacles += [found.obstacle + when] * bool(found.obstacle)
    if not obstacles:
        conditions = f" of {len(experiment):,} conditions" * (len(experiment) > 1)
        summary = f"proved that the world cannot fault, in any of the {states:,} states{conditions}"
        return Safety("proved", summary, in_order(occurrences.never()), states=states)
    summary = f"no proof, as {obstacles[0]}"
    if len(experiment) > 1:
        summary += (
            f" ({len(experiment) - len(obstacles):,} of {len(experiment):,} conditions proved)"
        )
    summary += f". No fault was met in a sample of {steps:,} steps" * bool(steps)
    if steps and (unseen := [each.message for each in in_order(occurrences.never())]):
        summary += f". In what was tried, {'; '.join(unseen[:5])}"
    return Safety("unknown", summary, states=states)


def _faulty(found: Finding, experiment: Experiment, condition: Condition) -> Safety:
    witness = found.witness
    assert witness and witness.faults[0]
    fault, when = witness.faults[0], counterexamples.length(witness)
    notes = [f"this can happen {when}{counterexamples.sooner(found)}"]
    notes += [f"when {condition}"] * bool(condition.labels)
    assumed = {term.span: value for move in witness.moves for term, value in move.assumed}
    for span, value in assumed.items():
        text = " ".join(span.text.split())
        notes.append(f"it assumes that `{text}`, at line {span.line}, can then be {value}")
    pasted = counterexamples.inline_test(witness, fault, experiment, condition)
    story = counterexamples.story(witness, experiment.model(condition), 12 if pasted else 60)
    if story and (not pasted or any(move.closing for move in witness.moves[:-1])):
        notes.append("\n  ".join(["by these choices:", *story]))
    if pasted:
        needs = f", with {' and '.join(pasted[1])}" * bool(pasted[1])
        notes.append(f"this test meets the fault{needs}:\n{pasted[0]}")
    else:
        notes.append("no inline test can replay this")
    diagnostic = replace(fault, notes=(*fault.notes, *notes))
    test = pasted[0] if pasted else None
    return Safety("fault", f"the world can fault {when}", (diagnostic,), test, found.states)


class _Occurrences:
    """What has taken effect in any condition so far."""

    def __init__(self, experiment: Experiment) -> None:
        nodes = tree.walk(*experiment.document.declarations)
        self.undeclared = {
            n.name.span for n in nodes if isinstance(n, tree.Emit | tree.Sense) and not n.domain
        }
        """Signals whose ranges are only inferred, and so promise no number between their ends."""
        self.bodies: dict[Span, model.Body] = {}
        self.links: dict[Span, model.Link] = {}
        self.occurred: set[Span] = set()
        self.signals: dict[Span, tuple[str, dict[str, bool]]] = {}

    def add(self, explorer: Explorer) -> None:
        [world] = explorer.kernel.worlds
        checked = world.model
        self.links |= {link.span: link for link in checked.links}
        triggers = tuple(link.trigger for link in checked.links)
        self.bodies |= {body.span: body for body in checked.rules + checked.actions + triggers}
        self.occurred.update(span for span, flag in world.occurred.items() if explorer.get(flag))
        for signal, flags in world.emitted.items():
            if (
                types.is_whole(domain := types.scalar(signal.type))
                and signal.span in self.undeclared
            ):
                continue
            _, seen = self.signals.setdefault(signal.span, (signal.name, {}))
            for value in types.values(domain):
                label, at = types.show(domain, value), value - int(types.bounds(domain)[0])
                seen[label] = seen.get(label, False) or bool(explorer.cells(flags)[at])

    def never(self) -> Iterator[Diagnostic]:
        fired = {link.trigger.span for span, link in self.links.items() if span in self.occurred}
        silent = {link.trigger.span for link in self.links.values()} - fired
        for span, link in self.links.items():
            if span not in self.occurred:
                trigger = f", so {_called(link.trigger)} never runs" * (link.trigger.span in silent)
                yield _never(f"link `{link.name}` never fires{trigger}", span)
        for span, body in self.bodies.items():
            writes = [s for s in model.statements(body.statements) if isinstance(s, model.Write)]
            idle = [
                each for each in writes if each.span not in self.occurred and span not in silent
            ]
            if idle and len(idle) == len(writes):
                yield _never(f"{_called(body)} never writes anything", span)
                continue
            for write in idle:
                yield _never(f"{_called(body)} never makes this write", write.span)
        for span, (name, seen) in self.signals.items():
            if missing := [label for label, was in seen.items() if not was]:
                yield _never(f"signal `{name}` is never {listing(missing, 'or')}", span)


def _called(body: model.Body) -> str:
    kind, _, name = body.name.partition(" ")
    return f"{kind} `{name}`" if "." in name else f"the {kind} of `{name}`"


def _never(message: str, span: Span) -> Diagnostic:
    label = "whatever is chosen or drawn"
    return Diagnostic("never-occurs", message, span, label, severity="warning")

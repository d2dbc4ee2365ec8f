"""A draft of a Methods section, from the spec. Names and formulas stand between backticks."""

from collections.abc import Iterator

from ... import __version__
from ...cli.numbers import counted
from ...dsl import tree as t
from ...dsl.experiment import Experiment
from ..results import Results
from . import world_text
from .wording import (
    amount,
    code,
    condition,
    domain,
    each,
    effects,
    sentence,
    series,
    summary,
    value,
)


def methods(
    experiment: Experiment, results: Results, version: str = __version__
) -> dict[str, list[str]]:
    """Paragraphs, by heading. `version` is that of the worldspec which made the run."""
    nodes, borrowed = experiment.declarations(), experiment.document.borrowed
    sections = {
        "Model": [*world_text.world(nodes, borrowed), *_parameters(nodes, results)],
        "Design": list(_design(nodes, borrowed, results)),
        "Procedure": list(_procedure(nodes)),
        "Measures": [sentence(_measure(node)) for node in nodes if isinstance(node, t.Measure)],
        "Analysis": [_analysis(results, version)],
    }
    return {heading: found for heading, found in sections.items() if found}


def _parameters(nodes: t.Nodes, results: Results) -> Iterator[str]:
    found = [
        f"{code(node.name)} is {value(node.value)}{each(node.dimensions)}"
        for node in nodes
        if isinstance(node, t.Param) and node.value and node.name.text not in results.sweeps
    ]
    if found:
        varied = any(
            level.declarations for n in nodes if isinstance(n, t.Factor) for level in n.levels
        )
        unless = ", unless its condition says otherwise" * varied
        yield f"At the start of a run{unless}, {series(found)}."


def _levels(labels: tuple[str, ...]) -> str:
    if len(labels) > 12:
        return f"{len(labels):,} values, from `{labels[0]}` to `{labels[-1]}`"
    return series(f"`{label}`" for label in labels)


def _design(nodes: t.Nodes, borrowed: t.Nodes, results: Results) -> Iterator[str]:
    sizes = sorted({group.replicates for group in results.groups})
    subjects = f"{sizes[0]:,} to " * (len(sizes) > 1) + counted(sizes[-1], "simulated subject")
    if len(results.groups) == 1:
        yield f"There was one condition, with {subjects}."
    else:
        crossed = [f"`{name}`" for name in (*results.factors, *results.sweeps)]
        made = f"Crossing {series(crossed)}" if len(crossed) > 1 else f"Varying {crossed[0]}"
        yield (
            f"{made} gave {len(results.groups):,} conditions, with {subjects} in each:"
            f" {results.runs:,} runs in all."
        )
    for factor in (node for node in nodes if isinstance(node, t.Factor)):
        run = results.factors[factor.name.text]
        who = "within" if factor.matched else "between"
        parts = [f"The factor {code(factor.name)} varied {who} subjects, over {_levels(run)}."]
        if len(run) == 1:
            parts = [f"The factor {code(factor.name)} was held at `{run[0]}`."]
        for level in factor.levels:
            if level.name.text in run and (own := level.declarations):
                parts.append(f"At {code(level.name)}, {series(map(world_text.change, own))}.")
                learners = (node for node in own if isinstance(node, t.Gamma))
                known = own + nodes + borrowed
                parts += [
                    text for n in learners if (text := world_text.about(n, known)) not in parts
                ]
        yield " ".join(parts)
    for name, labels in results.sweeps.items():
        how = "was swept, on the same subjects, over" if len(labels) > 1 else "was held at"
        yield f"The parameter `{name}` {how} {_levels(labels)}."


def _limit(limit: t.Limit | t.Endless) -> str:
    assert isinstance(limit, t.Limit), "a spec with no cap is refused"
    if not limit.until:
        return amount(limit.count, limit.unit)
    read = f", judged every {amount(limit.every, 'trial')}" if limit.every else ""
    return f"at most {amount(limit.count, limit.unit)}, ending when {condition(limit.until)}{read}"


def _procedure(nodes: t.Nodes) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, t.Protocol):
            yield from _stages(node.body)
    for node in nodes:
        if isinstance(node, t.TrialType):
            given = series(f"{code(f.name)} ({domain(f.domain)})" for f in node.formals)
            subject = f"a trial of type {code(node.name)}" + f", given {given}," * bool(given)
            yield _trial(subject, node.limit, node.body)
    parts = list(t.walk(*nodes))
    notes = []
    if any(isinstance(part, t.Trial | t.InlineTrial) for part in parts):
        notes.append(
            "After each trial, attributes returned to their initial values and learners kept"
            " their memory, except as stated."
        )
    if any(isinstance(part, t.Trial | t.InlineTrial) and part.kind == "probe" for part in parts):
        notes.append(
            "A probe is a trial that leaves no trace: learning is off unless it is resumed, and"
            " afterwards all is as if the probe had not happened."
        )
    if notes:
        yield " ".join(notes)


def _stages(body: t.Nodes) -> Iterator[str]:
    """Phases in their order, with what happens around them."""
    for node in body:
        phases = series(code(p.name) for p in t.walk(node) if isinstance(p, t.Phase))
        match node:
            case t.Phase():
                yield _phase(node)
            case t.If(test, then, otherwise) if phases:
                for branch, word in ((then, "only if"), (otherwise, "unless")):
                    if branch:
                        inner = " ".join(_stages(branch))
                        yield f"The following took place {word} {condition(test)}. {inner}"
            case t.Repeat(count, inner_body) if phases:
                yield f"The following was done {code(count)} times. {' '.join(_stages(inner_body))}"
            case _:
                yield f"At this point, {effects((node,))}."


def _phase(node: t.Phase) -> str:
    def is_trial(part: t.Node) -> bool:
        return any(isinstance(inner, t.Trial | t.InlineTrial) for inner in t.walk(part))

    parts = [f"The phase {code(node.name)} lasted {_limit(node.limit)}."]
    if node.stop:
        parts.append("Subjects who missed this criterion went no further.")
    if commands := tuple(part for part in node.body or () if not is_trial(part)):
        parts.append(f"At its start, {effects(commands)}.")
    cycle = tuple(filter(is_trial, node.body or ()))
    written = [part for part in t.walk(*cycle) if isinstance(part, t.InlineTrial)]
    match cycle:
        case (t.InlineTrial() as only,):
            return " ".join([*parts, _trial(f"each {only.kind}", only.limit, only.body)])
        case (t.Trial(),):
            parts.append(f"Each was {effects(cycle)}.")
        case (_, *_):
            order = "shuffled afresh on each pass" if node.shuffled else "in this order"
            parts.append(f"Its trials cycled through these, {order}: {effects(cycle)}.")
    for number, trial in enumerate(written, 1):
        name = code(trial.name) if trial.name else f"written in place (number {number})"
        parts.append(_trial(f"the {trial.kind} {name}", trial.limit, trial.body))
    return " ".join(parts)


def _trial(subject: str, limit: t.Limit | t.Endless, body: t.Nodes | None) -> str:
    parts = [f"{subject} lasted {_limit(limit)}"]
    if setup := tuple(node for node in body or () if not isinstance(node, t.Reset)):
        parts.append(f"before its first step, {effects(setup)}")
    resets = (node for node in body or () if isinstance(node, t.Reset) and node.body)
    parts += [f"at the reset that followed it, {effects(node.body)}" for node in resets]
    return " ".join(map(sentence, parts))


def _measure(node: t.Measure) -> str:
    period, what, when = node.period, value(node.value), " once for each subject"
    if period:
        span = f"block of {amount(period.count, period.unit)}" if period.count else period.unit
        sampled = period.count or not period.unit.startswith("step")
        what = summary(node.value) if sampled else what
        when = " over the whole run" if period.unit == "run" else f" in each {span}"
        if phases := series(map(code, period.phases or ())):
            one = period.unit == "phase" and len(period.phases or ()) == 1
            when = f" in the phase {phases}" if one else f"{when} of {phases}"
    only = f". It is missing unless {condition(node.condition)}" if node.condition else ""
    indices = f",{each(node.dimensions)}," if node.dimensions else ""
    return f"{code(node.name)}{indices} is {what.rstrip(',')}, taken{when}{only}"


def _analysis(results: Results, version: str) -> str:
    text = (
        f"The simulations were run with worldspec {version} and the seed {results.seed}. The"
        " subject is the unit of analysis: each one's periods in a phase were averaged first, and"
        " means are given with Student's 95% intervals over subjects. Missing values, and last"
        " blocks that were cut short, were left out."
    )
    tests = dict.fromkeys(
        f"{each.method}s at the level {each.level:g}"
        for each in results.verdicts
        if each.method.endswith("test") and each.comparisons
    )
    if tests:
        text += f" Claims that name a test were judged by {series(tests)}, with no correction for"
        text += " multiple comparisons. Tests of a difference were two-sided."
    return text

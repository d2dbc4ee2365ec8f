"""A draft of a Methods section, from the spec. Names and formulas stand between backticks."""

from collections.abc import Iterator
from dataclasses import replace

from ... import __version__
from ...dsl import tree as t
from ...dsl.experiment import Experiment
from ...dsl.variants import Key, key_of, kind_of, name_of
from ..numbers import counted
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
    given = {*experiment.settings, *experiment.sweeps}
    nodes = _common(tuple(_overruled(node, given) for node in experiment.declarations()), results)
    borrowed = experiment.document.borrowed
    sections = {
        "Model": [*world_text.world(nodes, borrowed), *_parameters(nodes, results)],
        "Design": list(_design(nodes, borrowed, results)),
        "Procedure": list(_procedure(nodes)),
        "Measures": [sentence(_measure(node)) for node in nodes if isinstance(node, t.Measure)],
        "Analysis": [_analysis(results, version)],
    }
    return {heading: found for heading, found in sections.items() if found}


def _overruled(node: t.Node, given: set[str]) -> t.Node:
    """A factor without the values that the command line has replaced."""
    if not isinstance(node, t.Factor):
        return node

    def stands(part: t.Node) -> bool:
        return not (isinstance(part, t.Set | t.Param) and name_of(part) in given)

    levels = (
        replace(e, declarations=tuple(filter(stands, e.declarations or ()))) for e in node.levels
    )
    return replace(node, levels=tuple(levels))


def _common(nodes: t.Nodes, results: Results) -> t.Nodes:
    """Without what each level of some factor replaces, since no subject met that."""

    def keys(level: t.Level) -> set[tuple[str, Key]]:
        found = set()
        for node in level.declarations or ():
            owner = name_of(node) if isinstance(node, t.Entity) else ""
            for part in node.members if isinstance(node, t.Entity) else (node,):
                match part:
                    case t.Set(target):
                        found.add((owner, ("param", name_of(target))))
                    case t.Remove(kind, name):
                        found.add((owner, (kind.text, name_of(name))))
                    case _:
                        found.add((owner, key_of(part)))
        return found

    gone: set[tuple[str, Key]] = set()
    for factor in (node for node in nodes if isinstance(node, t.Factor)):
        run = results.factors[factor.name.text]
        gone |= set.intersection(*(keys(e) for e in factor.levels if e.name.text in run))

    def kept(parts: t.Nodes, owner: str) -> t.Nodes:
        return tuple(
            replace(e, members=kept(e.members, name_of(e))) if isinstance(e, t.Entity) else e
            for e in parts
            if not {(owner, key_of(e)), (owner, ("every", kind_of(e)))} & gone
        )

    return kept(nodes, "")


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
        yield " ".join([*parts, *map(sentence, _readers(factor, nodes))])
        for level in factor.levels:
            if level.name.text in run and level.declarations:
                yield _level(level, level.declarations, nodes + borrowed)
    for name, labels in results.sweeps.items():
        how = "was swept, on the same subjects, over" if len(labels) > 1 else "was held at"
        yield f"The parameter `{name}` {how} {_levels(labels)}."


def _readers(factor: t.Factor, nodes: t.Nodes) -> Iterator[str]:
    """Levels that change no declaration mean nothing without the definitions that read them."""
    for node in nodes:
        if isinstance(node, t.Define | t.Param) and node.value:
            if factor.name in t.walk(node.value):
                yield f"it decides {code(node.name)}, which is {value(node.value)}"
        elif isinstance(node, t.Protocol) and factor.name in t.walk(node):
            yield "the procedure depends on it"


def _level(level: t.Level, own: t.Nodes, others: t.Nodes) -> str:
    again = {key_of(node) for node in own}
    own = tuple(
        n for n in own if not (isinstance(n, t.Remove) and (n.kind.text, name_of(n)) in again)
    )
    plain = [node for node in own if not isinstance(node, t.Protocol | t.TrialType | t.Measure)]
    changes = series(map(world_text.change, plain)) or "the following held"
    return " ".join(
        [
            f"In the condition {code(level.name)}, {changes}.",
            *(world_text.about(node, own + others) for node in own if isinstance(node, t.Gamma)),
            *_procedure(own),
            *(sentence(_measure(node)) for node in own if isinstance(node, t.Measure)),
        ]
    )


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
    parts = list(t.walk(*(node for node in nodes if isinstance(node, t.Protocol))))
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
                        yield _scoped(f"took place {word} {condition(test)}", branch)
            case t.Repeat(count, inner_body) if phases:
                done = (
                    f"was done {code(count)} times, with `_1`, `_2` and so on after a phase's name"
                )
                yield _scoped(done, inner_body)
            case _:
                yield f"At this point, {effects((node,))}."


def _scoped(how: str, body: t.Nodes) -> str:
    """Brackets show where it ends, since one of these may stand in another."""
    return f"What follows in brackets {how}. [{' '.join(_stages(body))}]"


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
            parts.append(f"It repeated {effects(cycle)}.")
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
    done = (effects(node.body).replace("` becomes ", "` was set to ") for node in resets)
    parts += [f"at the reset that followed it, {text}" for text in done]
    return " ".join(map(sentence, parts))


def _measure(node: t.Measure) -> str:
    period, what, when = node.period, value(node.value), " once for each subject"
    if period:
        span = f"block of {amount(period.count, period.unit)}" if period.count else period.unit
        sampled = period.count or not period.unit.startswith("step")
        what = summary(node.value) if sampled else what
        when = " over the whole run" if period.unit == "run" else f" in each {span}"
        if phases := series(map(code, period.phases or ())):
            when = (
                f" once in each run through {phases}"
                if period.unit == "phase"
                else f"{when} of {phases}"
            )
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
        if any(
            each.method.endswith("test") and (each.between or each.within)
            for each in results.verdicts
        ):
            text += " Equivalence, or lying in a range, was judged by two one-sided tests."
    return text

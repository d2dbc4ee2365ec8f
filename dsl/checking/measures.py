"""Checks measures, and the expressions over them that criteria and claims share.

A measure has two levels. Inside a summary such as `sum(...)` stands what is sampled at each step.
Outside it stands what is worked out once for each period, which may use other measures.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, cast

from .. import limits, model, terms, tree, types
from ..diagnostics import error, listing
from ..source import Span
from ..terms import Binder, Term, Terms, Variable
from ..types import BOOL, INT, REAL, Array, Real, Type
from ..variants import name_of
from . import access, constants, domains, names
from .coercion import cellwise, coerce, common, mismatch, numbers
from .expressions import condition, fit, infer
from .functions import FUNCTIONS, given
from .scope import Function, Scope, Symbol

ABOUT = {
    "seen": "in a measure: a value as it was for this step's choice",
    "outcome": "in a measure: a value at the next look, once this step's choice has had its effect",
    "earlier": "`earlier(x, n)`, in a measure: x n steps ago, or a measure n periods ago",
    "first": "the first sample or period; `first(MEASURE, n)` is the first n periods",
    "last": "the last sample or period; `last(MEASURE, n)` is the last n periods",
    "latency": "how many steps of the period passed before a condition first held",
    "length": "how many steps or trials a phase took",
    "reached": "whether a phase ended by its `until`",
    "missing": "whether a summary or measure has no value",
    "otherwise": "`otherwise(x, y)`: x, or y where x is missing",
    "probe": "`probe(TRIAL, MEASURE)`, in a criterion: the measure in a trial that leaves no trace",
}


@dataclass(frozen=True)
class Summary:
    """Where measures can be read: in a measure with a `period`, or a criterion of a `phase`."""

    period: model.Period | None = None
    phase: int | None = None
    probe: Callable[[tree.Node, Scope], tuple[str, Terms]] | None = None
    blocks: bool = False
    """Whether the period is written with a number, even if that is 1."""


def summarising(outer: Scope, summary: Summary) -> Scope:
    scope = outer.child()
    scope.functions, scope.summary = _SUMMARY, summary
    return scope


def _sampling(outer: Scope) -> Scope:
    scope = outer.child()
    scope.functions, scope.summary = _SAMPLE, None
    return scope


@dataclass(frozen=True)
class Periods(Symbol):
    """A measure's values over time, narrowed by any indices, `during`, `first` and `last`."""

    measure: model.Measure
    cell: Terms = ()
    phase: int | None = None
    window: Literal["first", "last"] | None = None
    length: Term | None = None
    noun = "a measure"

    def index(self, node: tree.Index, scope: Scope) -> Symbol:
        left = [binder.type for binder in self.measure.binders[len(self.cell) :]]
        return replace(
            self, cell=(*self.cell, *names.index_terms(node.indices, left, scope, node.array))
        )

    def during(self, node: tree.During, scope: Scope) -> Symbol:
        phase, period = scope.phase(node.phase), self.measure.period
        if period.unit == "run" or phase not in period.phases:
            message = f"`{self.measure.name}` has no values of its own during `{node.phase.text}`"
            raise error(
                "misplaced",
                message,
                node.phase.span,
                related=[(self.measure.span, "declared here")],
            )
        return replace(self, phase=phase)

    def value(self, span: Span, scope: Scope) -> Term:
        own, period = scope.summary and scope.summary.period, self.measure.period
        if not own or own.unit == "run" or period.unit == "run" or self.phase is not None:
            return self.summed("mean", span, scope)
        if own != period:
            hint = f"give both the same `per`, or write `mean({span.text})` or `... during PHASE`"
            raise error("misplaced", f"`{self.measure.name}` has other periods", span, hint=hint)
        return self.summed("mean", span, scope, same=True)

    def summed(self, name: str, span: Span, scope: Scope, same: bool = False) -> Term:
        if scope.summary is None:
            hint = "only criteria, claims and other measures can"
            if scope.functions is _SAMPLE:
                step = f"measure hit = {self.measure.name} > 0 per ..."
                hint = f"make the formula a measure of its own, as in `{step}`, and summarise that"
            raise error(
                "cannot-read",
                f"this cannot read the measure `{self.measure.name}`",
                span,
                hint=hint,
            )
        phase, inside = self.phase, None
        if phase is None and self.measure.period.unit != "run" and not same:
            phase, inside = self._narrowed(scope.summary, span)
            if phase is not None and phase not in self.measure.period.phases:
                raise error("misplaced", f"`{self.measure.name}` is not taken in this phase", span)
        rest = [Binder("_", binder.type) for binder in self.measure.binders[len(self.cell) :]]
        cell = (*self.cell, *(terms.local(binder, span) for binder in rest))
        window = "same" if same else self.window
        series = terms.Series(
            REAL, span, name, self.measure.name, cell, phase, window, self.length, inside
        )
        return terms.build(rest, series)

    def is_row(self, scope: Scope) -> bool:
        """Whether it has several cells but a single period, so that a summary would do nothing."""
        unit, own = self.measure.period.unit, scope.summary and scope.summary.period
        one_phase = self.phase is not None or len(self.measure.period.phases) == 1
        one_phase |= bool(own and own.unit == "phase")
        single = unit == "run" or (unit == "phase" and one_phase)
        return single and len(self.cell) < len(self.measure.binders)

    def _narrowed(self, summary: Summary, span: Span) -> tuple[int | None, int | None]:
        """With no `during`, a summary is over the periods that lie in the reader's own."""
        own, inner = summary.period, self.measure.period
        if own is None:
            return summary.phase, None
        if own.unit == "run":
            if inner.phases <= own.phases:
                return None, None
            if len(own.phases) == 1:
                return min(own.phases), None
        elif (own.unit, own.length) == (inner.unit, inner.length) and not summary.blocks:
            return None, None
        elif own.unit == "phase":
            return None, 0
        elif own.unit == inner.unit and own.length % inner.length == 0:
            return None, own.length // inner.length
        message = f"the periods of `{self.measure.name}` do not fit into this measure's"
        hint = "summarise what it samples directly, or name a phase with `during`"
        raise error("misplaced", message, span, hint=hint)


def _periods(node: tree.Node, scope: Scope) -> Periods | None:
    """What a node stands for if that is a measure's values over time."""
    if isinstance(node, tree.Call) and name_of(node.function) in ("first", "last"):
        if len(node.arguments) != 2 or not (inner := _periods(node.arguments[0], scope)):
            return None
        if inner.window:
            raise error("misplaced", "one `first` or `last` cannot stand in another", node.span)
        length = fit(node.arguments[1], types.Int(1, limits.STEPS), scope, "the number of periods")
        return replace(inner, window=cast(Literal["first"], name_of(node.function)), length=length)
    root = node
    while isinstance(root, tree.Index | tree.During):
        root = root.array if isinstance(root, tree.Index) else root.measure
    lazy = scope.find(root.text) if isinstance(root, tree.Name) else None
    if lazy and isinstance(lazy.get(root.span), Periods):
        return cast(Periods, names.resolve(node, scope))
    return None


def _summary(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    name, span = name_of(node.function), node.span
    several = len(node.arguments) > 1 or any(isinstance(n, tree.Generator) for n in node.arguments)
    if several and name in FUNCTIONS:
        return FUNCTIONS[name](node, scope, hint)
    if several and _periods(node, scope):
        advice = f"say what to do with them, as in `mean({span.text})`"
        raise error("needs-summary", "these are several values", span, hint=advice)
    [subject] = given(node, 1)
    if periods := _periods(subject, scope):
        if name in ("any", "all", "latency"):
            raise error(
                "misplaced",
                f"`{name}` summarises steps, not a measure",
                span,
                hint="use `min` or `max`",
            )
        if name not in ("first", "last") and periods.is_row(scope):
            indices = ", ".join(
                "i" * (at + 1) for at in range(len(periods.measure.binders) - len(periods.cell))
            )
            advice = (
                f"for its cells, write `{name}({periods.measure.name}[{indices}] for i in ...)`"
            )
            message = f"`{name}` of a measure works on its periods, and here there is only one"
            raise error("misplaced", message, span, hint=advice)
        return periods.summed(name, span, scope)
    if not (scope.summary and scope.summary.period):
        if name in FUNCTIONS and isinstance(infer(subject, scope).type, Array):
            return FUNCTIONS[name](node, scope, hint)
        advice = "to summarise steps, a measure must end with a period, such as `per run`"
        raise error("needs-summary", f"here `{name}` needs a measure to work on", span, hint=advice)
    inner = _sampling(scope)
    when = condition(subject.condition, inner) if isinstance(subject, tree.Sampled) else None
    value = infer(subject.value if isinstance(subject, tree.Sampled) else subject, inner, hint)
    return _aggregate(name, value, when, span)


def _aggregate(name: str, value: Term, when: Term | None, span: Span) -> Term:
    """An array is summarised cell by cell."""
    if isinstance(value, terms.Items) and not any(
        isinstance(item.type, Array) for item in value.items
    ):
        parts = [_aggregate(name, item, when, span) for item in value.items]
        whole = types.array(types.dimensions(value.type), types.scalar(parts[0].type))
        return terms.Items(whole, span, tuple(parts))
    binders = [Binder("_", domain) for domain in types.dimensions(value.type)]
    cell = terms.index(value, [terms.local(binder, span) for binder in binders])
    if name in ("count", "any", "all", "latency"):
        cell = coerce(cell, BOOL, f"what `{name}` works on")
    if isinstance(cell.type, types.Enum | types.Joint):
        advice = "compare it with a label, or take its `rank(...)`"
        raise mismatch(value, "a number, or true or false", "what is measured", advice)
    truthful = cell.type == BOOL and name in ("any", "all", "first", "last")
    [cell] = numbers([cell], "what is measured")
    type = BOOL if truthful else REAL if name == "mean" or isinstance(cell.type, Real) else INT
    name = {"count": "sum", "any": "max", "all": "min"}.get(name, name)
    return terms.build(binders, terms.Aggregate(type, span, name, cell, when))


def _missing(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    span, asks = node.span, name_of(node.function) == "missing"
    operands = [infer(each, scope, hint) for each in given(node, 1 if asks else 2)]

    def cell(value: Term, *others: Term) -> Term:
        absent = terms.Missing(BOOL, span, value)
        if asks:
            return absent
        type, arms = common([others[0], value], "a value and what replaces it")
        return terms.If(type, span, absent, arms[0], arms[1])

    return (
        cellwise(operands, cell, span) if isinstance(operands[0].type, Array) else cell(*operands)
    )


def _progress(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    name, phase = name_of(node.function), scope.phase(given(node, 1)[0])
    if name == "reached" and phase not in scope.context.criteria:
        raise error("misplaced", "this phase has no `until` to reach", node.arguments[0].span)
    return terms.Progress(BOOL if name == "reached" else INT, node.span, name, phase)


def _probe(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    if not (scope.summary and scope.summary.probe):
        raise error(
            "misplaced", "`probe(...)` belongs in the `until` of a phase of trials", node.span
        )
    trial, measure = given(node, 2)
    name, arguments = scope.summary.probe(trial, scope)
    periods = _periods(measure, scope)
    result = (
        periods
        and not periods.window
        and periods.phase is None
        and periods.summed("last", node.span, scope)
    )
    if not (periods and isinstance(result, terms.Series)) or (
        (periods.measure.period.unit, periods.measure.period.length) != ("trial", 1)
    ):
        raise error(
            "type-mismatch", "a probe gives one cell of a measure taken `per trial`", measure.span
        )
    probed = terms.Probed(REAL, node.span, name, arguments, result)
    if probed.free:
        raise error("misplaced", "a probe cannot stand inside `for`", node.span)
    return probed


def _look(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    inner = scope.child()
    inner.functions = FUNCTIONS | dict.fromkeys(("seen", "outcome", "earlier"), _nested)
    value = infer(given(node, 1)[0], inner, hint)
    return terms.Look(value.type, node.span, value, name_of(node.function) == "outcome")


def _nested(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    message = f"`{name_of(node.function)}` cannot stand inside `seen` or `outcome`"
    raise error("misplaced", message, node.span, hint="for a lag, write `earlier(seen(x), n)`")


def _earlier(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    subject, lag = given(node, 2)
    if scope.summary and (periods := _periods(subject, scope)):
        back = constants.number(domains.whole(lag, scope, "the lag", 1), lag.span)
        if (
            periods.measure.period != scope.summary.period
            or periods.phase is not None
            or periods.window
        ):
            hint_text = "both measures need the same `per`; elsewhere use `last(MEASURE, n)`"
            raise error(
                "misplaced", "this has no earlier period here", subject.span, hint=hint_text
            )
        return replace(periods, length=back).summed("mean", node.span, scope, same=True)
    value = infer(subject, scope, hint)
    for part in terms.walk(value):
        if isinstance(part, terms.Earlier) or (isinstance(part, terms.Look) and part.outcome):
            message = "`earlier` cannot hold `outcome` or another `earlier`"
            raise error("misplaced", message, part.span, hint="use `seen(...)` and one lag")
    steps = domains.whole(lag, scope, "the lag", 1)
    domains.within_limit([types.Int(1, steps), *types.dimensions(value.type)], node.span)
    return terms.Earlier(value.type, node.span, value, steps)


_SUMMARIES = ("sum", "mean", "min", "max", "count", "any", "all", "first", "last", "latency")
_SAMPLE: Mapping[str, Function] = FUNCTIONS | {"seen": _look, "outcome": _look, "earlier": _earlier}
_SUMMARY: Mapping[str, Function] = {
    **_SAMPLE,
    **dict.fromkeys(_SUMMARIES, _summary),
    **{"length": _progress, "reached": _progress, "probe": _probe},
    **dict.fromkeys(("missing", "otherwise"), _missing),
}


def measure(node: tree.Measure, outer: Scope, units: Mapping[int, str]) -> Periods:
    """`units` says of each phase whether it counts steps or trials."""
    period = _period(node.period, outer, units)
    scope = outer.child()
    binders, rest = domains.bind_named(node.dimensions, scope)
    hint = types.array(rest, REAL) if rest else None
    parts = [each for each in (node.value, node.condition) if each]
    each_step = node.period and node.period.unit.startswith("step") and not node.period.count
    if each_step and not _is_summary(parts, scope):
        inner = _sampling(scope)
        sampled = condition(node.condition, inner) if node.condition else None
        value, when = (
            _aggregate("last", infer(node.value, inner, hint), sampled, node.value.span),
            None,
        )
    else:
        inner = summarising(scope, Summary(period, blocks=bool(node.period and node.period.count)))
        value = infer(node.value, inner, hint)
        when = condition(node.condition, inner) if node.condition else None
    if rest and types.dimensions(value.type) != tuple(rest):
        value = coerce(value, types.array(rest, types.scalar(value.type)), f"`{node.name.text}`")
    while isinstance(value.type, Array):
        if isinstance(value, terms.Build):
            binders, value = [*binders, value.binder], value.body
        else:
            binders.append(Binder("_", types.dimensions(value.type)[0]))
            value = terms.index(value, [terms.local(binders[-1], value.span)])
    domains.within_limit([binder.type for binder in binders], node.name.span)
    [value] = numbers([value], "a measure", as_real=True)
    for term in filter(None, (value, when)):
        police_summary(term, binders, outer, bool(period))
    whole = period or model.Period("run", 1, frozenset(units))
    return Periods(model.Measure(node.name.text, tuple(binders), value, when, whole, node.span))


def _is_summary(nodes: list[tree.Node], scope: Scope) -> bool:
    """Whether a measure `per step` uses other measures, and so is not simply sampled."""
    every = list(tree.walk(*nodes))
    # The `speed` of `mobile.speed`, of an argument's name or of an index is no use of a measure.
    given_names = {
        id(each.name) for each in every if isinstance(each, tree.Field | tree.Named | tree.Binder)
    }
    for each in every:
        lazy = (
            scope.find(each.text)
            if isinstance(each, tree.Name) and id(each) not in given_names
            else None
        )
        summary = isinstance(each, tree.Call) and name_of(each.function) in (
            "first",
            "last",
            "latency",
        )
        if (
            summary
            or isinstance(each, tree.Sampled)
            or (lazy and lazy.is_measure and not lazy.busy)
        ):
            return True
    return False


def _period(
    node: tree.Period | None, scope: Scope, units: Mapping[int, str]
) -> model.Period | None:
    if node is None:
        return None
    unit = cast(Literal["step"], node.unit.removesuffix("s"))
    if node.count and unit not in ("step", "trial"):
        raise error("misplaced", "only steps and trials form blocks", node.span)
    length = domains.whole(node.count, scope, "the length of a block", 1) if node.count else 1
    possible = {at for at in units if node.unit[0] != "t" or units[at] == "trial"}
    for name in node.phases or ():
        if not possible.issuperset(scope.rounds(name)):
            raise error("misplaced", f"phase `{name.text}` has no trials", name.span)
    if units and not possible:
        raise error("misplaced", "no phase has trials", node.span, hint="measure it `per phase`")
    phases = frozenset([at for name in node.phases or () for at in scope.rounds(name)] or possible)
    return model.Period(unit, min(length, limits.STEPS), phases)


def police_summary(
    term: Term, binders: list[Binder], scope: Scope, has_period: bool = False
) -> None:
    """Outside its summaries a term may read only what never changes."""
    context = scope.context
    for part in terms.walk(term, stop=terms.Aggregate):
        if isinstance(part, terms.Aggregate):
            _police_sample(part, binders, scope)
        elif isinstance(part, terms.Look | terms.Earlier) or (
            isinstance(part, terms.Read)
            and (part.variable.kind not in access.FIXED or part.variable.name in context.varied)
        ):
            options = listing((f"{name}(...)" for name in ("sum", "mean", "last")), "or")
            hint = f"say how to summarise it, with {options}"
            hint += "" if has_period else ", in a measure that ends with `per ...`"
            raise error(
                "needs-summary", f"`{part.span.text}` changes during the run", part.span, hint=hint
            )
    access.police(term, access.Place("a measure", lambda _: True, access.CLOSE, False), context)


def _police_sample(aggregate: terms.Aggregate, binders: list[Binder], scope: Scope) -> None:
    for part in terms.walk(aggregate):
        if isinstance(part, terms.Aggregate | terms.Earlier) and not part.free <= set(binders):
            hint = "summarise steps last, as in `sum(sum(x[i] for i in D))`, or index the measure"
            message = "a summary of steps cannot stand inside `for`, or in arithmetic on arrays"
            raise error("misplaced", message, part.span, hint=hint)
    for part in terms.walk(aggregate, stop=terms.Look):
        if isinstance(part, terms.Read) and _is_looked_at(part.variable):
            text = part.span.text
            hint = f"write `seen({text})` for before the choice, or `outcome({text})` for after it"
            raise error(
                "which-look",
                f"say which value of `{part.variable.name}` is meant",
                part.span,
                hint=hint,
            )
        if isinstance(part, terms.Look):
            access.police(
                part, access.Place("a look", lambda _: True, access.MECHANISMS), scope.context
            )


def _is_looked_at(variable: Variable) -> bool:
    return variable.kind in ("signal", "memory", "argument")

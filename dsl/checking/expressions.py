"""Checks expressions. A `hint` is the domain that the context expects, which settles labels."""

import math
from collections.abc import Sequence
from functools import reduce

from .. import limits, terms, tree, types
from ..diagnostics import error, listing
from ..source import Span
from ..terms import Binder, Const, Term
from ..types import BOOL, Array, Int, Joint, Type
from . import constants, domains, literals, names
from .coercion import cellwise, coerce, common, counted, mismatch, numbers, shared
from .constants import both, choose, either, negation, operate
from .scope import Scope, Symbol

_LONGEST_PRODUCT = 16
_LARGEST_MATCH = 4096


def fit(node: tree.Node, type: Type, scope: Scope, what: str) -> Term:
    return coerce(infer(node, scope, type), type, what)


def condition(node: tree.Node, scope: Scope) -> Term:
    return fit(node, BOOL, scope, "a condition")


def infer(node: tree.Node, scope: Scope, hint: Type | None = None) -> Term:
    term = _infer(node, scope, hint)
    if term.weight > limits.TERMS:
        message = f"with its definitions written out, this has over {limits.TERMS:,} terms"
        raise error("limit", message, node.span)
    if term.rounds > limits.CELLS:
        message = f"these loops make {term.rounds:,} rounds, and the limit is {limits.CELLS:,}"
        raise error("limit", message, node.span)
    return term


def _infer(node: tree.Node, scope: Scope, hint: Type | None) -> Term:
    span = node.span
    match node:
        case tree.Name() | tree.Field() | tree.Index() | tree.Call() | tree.During():
            found = names.resolve(node, scope, hint)
            return found.value(span, scope) if isinstance(found, Symbol) else found
        case tree.Number(text):
            value = int(text) if text.isdigit() and len(text) < 25 else float(text)
            if not math.isfinite(value) or (text.isdigit() and value > types.LARGEST):
                raise error("overflow", "this number is too large", span)
            return constants.number(value, span)
        case tree.Boolean(word):
            return constants.truth(word == "true", span)
        case tree.Unary("not", operand):
            return negation(condition(operand, scope), span)
        case tree.Unary(_, operand):
            return arithmetic("negate", [infer(operand, scope, hint)], span)
        case tree.Binary(left, "and" | "or" as word, right):
            join = both if word == "and" else either
            return join(condition(left, scope), condition(right, scope), span)
        case tree.Binary(left, "==" | "!=" | "<" | "<=" | ">" | ">=" as operator, right):
            return compare(operator, *peers([left, right], scope, None), span=span)
        case tree.Binary(left, operator, right):
            return arithmetic(operator, peers([left, right], scope, hint), span)
        case tree.Membership(value, operator, domain):
            subject = infer(value, scope)
            found = shared([subject], lambda named: _member(named, domain, scope), span)
            return found if operator == "in" else negation(found, span)
        case tree.Conditional(test, then, otherwise):
            holds = condition(test, scope)
            type, arms = _branches([then, otherwise], scope, hint, "both branches")
            return choose(holds, arms[0], arms[1], type, span)
        case tree.Match():
            return shared(
                [infer(node.subject, scope)], lambda s: _match(node, s, scope, hint), span
            )
        case tree.Array():
            return literals.array(node, scope, hint)
        case tree.Joint():
            return literals.joint(node, scope, hint)
        case tree.Map():
            return literals.grid(node, scope, hint)
    raise error("misplaced", _MISPLACED.get(node.__class__, "a value is needed here"), span)


_MISPLACED: dict[type, str] = {
    tree.Sampled: "`when` belongs inside a measure's summary, as in `mean(x when ready)`",
    tree.Generator: "`for` belongs in square brackets, or in a function such as `sum` or `count`",
    tree.Among: "`for LEVEL` belongs in a claim, where such parts are added and subtracted",
    tree.Named: "this takes no named arguments",
    tree.Range: "a range is not a value",
    tree.SetOf: "a set is not a value",
}


def peers(nodes: Sequence[tree.Node], scope: Scope, hint: Type | None) -> list[Term]:
    """Expressions that should be alike. Bare labels and lists take their type from the others."""
    open_labels = [_open_labels(node, scope) for node in nodes]
    found: dict[int, Term] = {}
    for at in sorted(range(len(nodes)), key=lambda at: open_labels[at] is not None):
        if hint is None and open_labels[at]:
            hint = names.enum_of([each for some in open_labels for each in some or ()], scope)
        found[at] = infer(nodes[at], scope, hint)
        if hint is None or _says_more(found[at].type, hint):
            hint = found[at].type
    return [found[at] for at in range(len(nodes))]


def _branches(
    nodes: Sequence[tree.Node], scope: Scope, hint: Type | None, what: str
) -> tuple[Type, list[Term]]:
    """Where a number is wanted and one branch gives one, true and false count as 1 and 0."""
    found = peers(nodes, scope, hint)
    wanted = hint is not None and types.is_number(types.scalar(hint))
    if wanted and any(types.is_number(types.scalar(each.type)) for each in found):
        found = list(map(counted, found))
    return common(found, what)


def _says_more(type: Type, hint: Type) -> bool:
    if isinstance(type, types.Enum) and isinstance(hint, types.Enum):
        return set(hint.labels) < set(type.labels)
    return isinstance(type, Array) and not isinstance(hint, Array)


def _open_labels(node: tree.Node, scope: Scope) -> list[tree.Name] | None:
    """The labels that an expression can give, if it needs context to have a type."""
    match node:
        case tree.Name() if names.is_label(node, scope):
            return [node]
        case tree.Array() | tree.Joint():
            return []
        case tree.Conditional(_, then, otherwise):
            results = [then, otherwise]
        case tree.Match(_, arms):
            results = [arm.value for arm in arms]
        case _:
            return None
    found = [_open_labels(result, scope) for result in results]
    return None if None in found else [label for some in found for label in some or ()]


def arithmetic(name: str, operands: Sequence[Term], span: Span) -> Term:
    def scalars(*given: Term) -> Term:
        what = f"what `{'-' if name == 'negate' else name}` works on"
        if name == "^":
            [base], [exponent] = numbers(given[:1], what), numbers(given[1:], what)
            return _power(base, exponent, span)
        ready = numbers(given, what, as_real=name == "/")
        if name == "div" and not types.is_whole(ready[0].type):
            raise error(
                "type-mismatch", "`div` divides whole numbers", span, hint="use `floor(a / b)`"
            )
        return operate(name, ready, span)

    return cellwise(operands, scalars, span)


def _power(base: Term, exponent: Term, span: Span) -> Term:
    if isinstance(exponent, Const) and types.is_whole(exponent.type):
        times = int(exponent.value)
        if 1 <= times <= (63 if types.is_whole(base.type) else _LONGEST_PRODUCT):
            return shared(
                [base], lambda b: reduce(lambda x, y: operate("*", [x, y], span), [b] * times), span
            )
    return operate("^", numbers([base, exponent], "", as_real=True), span)


def compare(operator: str, *sides: Term, span: Span) -> Term:
    left, right = sides
    if isinstance(left.type, Array) or isinstance(right.type, Array):
        whole = operator in ("==", "!=") and all(isinstance(side.type, Array) for side in sides)
        each = cellwise(
            sides,
            lambda a, b: compare(
                operator.replace("!", "=") if whole else operator, a, b, span=span
            ),
            span,
        )
        if not whole:
            return each
        same = reduction("all", each)
        return same if operator == "==" else negation(same, span)
    if types.is_number(left.type) and types.is_number(right.type):
        return operate(operator, numbers(sides, ""), span)
    type, ready = common(sides, f"the two sides of `{operator}`")
    if operator not in ("==", "!=") and isinstance(type, types.Bool | Joint):
        raise mismatch(left, "numbers or labels", f"the two sides of `{operator}`")
    return operate(operator, ready, span)


def reduction(name: str, array: Term) -> Term:
    """`any` or `all` over the cells of an array."""
    over = tuple(terms.Over(Binder("_", domain)) for domain in types.dimensions(array.type))
    at = [terms.local(each.binder, array.span) for each in over]

    def make(named: Term) -> Term:
        return terms.Reduce(BOOL, array.span, name, over, None, terms.index(named, at))

    return shared([array], make, array.span)


def _member(value: Term, domain: tree.Node, scope: Scope) -> Term:
    span = domain.span

    def against(operator: str, node: tree.Node) -> Term:
        return compare(operator, value, infer(node, scope, value.type), span=span)

    match domain:
        case tree.Range(low, high):
            ends = [infer(end, scope, value.type) for end in (low, high)]
            if all(isinstance(end, Const) for end in ends):
                ordered = compare("<=", *ends, span=span)
                if isinstance(ordered, Const) and not ordered.value:
                    raise error(
                        "empty-range", "this range is empty", span, hint="put the lower end first"
                    )
            return both(against(">=", low), against("<=", high), span)
        case tree.SetOf(items) if items:
            return _any_of([against("==", item) for item in items], span)
    type = domains.domain(domain, scope)
    if isinstance(value.type, Array):
        inner = types.scalar(type)
        return reduction("all", cellwise([value], lambda cell: _within(cell, inner, span), span))
    return _within(value, type, span)


def _any_of(tests: Sequence[Term], span: Span) -> Term:
    if len(tests) == 1:
        return tests[0]
    half = len(tests) // 2
    return either(_any_of(tests[:half], span), _any_of(tests[half:], span), span)


def _within(value: Term, type: Type, span: Span) -> Term:
    if isinstance(type, types.Enum) and isinstance(value.type, types.Enum):
        common([value, Const(type, span, 0)], "the two sides of `in`")
        table = tuple(int(label in type.labels) for label in value.type.labels)
        return terms.index(terms.Table(Array(value.type, BOOL), span, table), [value])
    if not types.is_number(type):
        raise mismatch(value, types.noun(type), "the left side of `in`")
    coerce(
        value, types.REAL if isinstance(type, types.Real) else types.INT, "the left side of `in`"
    )
    [number] = numbers([value], "", isinstance(type, types.Real))
    return terms.Within(BOOL, span, number, type)


def _match(node: tree.Match, subject: Term, scope: Scope, hint: Type | None) -> Term:
    if isinstance(subject.type, Array | types.Real):
        raise mismatch(
            subject, "a label, a whole number, or true or false", "what `match` looks at"
        )
    type, results = _branches([arm.value for arm in node.arms], scope, hint, "all arms")
    taken: dict[int, int] = {}
    for at, arm in enumerate(node.arms):
        if isinstance(arm.pattern, str):
            if at < len(node.arms) - 1:
                raise error("bad-match", "`else` must be the last arm", arm.span)
            continue
        for value in _pattern(arm.pattern, subject.type, scope):
            if value in taken:
                message = f"`{types.show(subject.type, value)}` has two arms"
                related = [(node.arms[taken[value]].span, "the first")]
                raise error("bad-match", message, arm.pattern.span, related=related)
            taken[value] = at
    small = types.is_finite(subject.type) and types.size(subject.type) <= _LARGEST_MATCH
    if not isinstance(node.arms[-1].pattern, str):
        left = [v for v in types.values(subject.type) if v not in taken] if small else None
        if left != []:
            which = listing(types.show(subject.type, v) for v in left) if left else "other numbers"
            hint_text = "add the arms that are missing, or a last arm `else -> ...`"
            message = f"this `match` has no arm for {which}"
            raise error("bad-match", message, node.subject.span, hint=hint_text)
    known = [constants.cells_of(result) for result in results]
    if (
        small
        and None not in known
        and types.size(subject.type) * types.cells(type) <= _LARGEST_MATCH
    ):
        table = tuple(
            c for value in types.values(subject.type) for c in known[taken.get(value, -1)] or ()
        )
        return terms.index(terms.Table(Array(subject.type, type), node.span, table), [subject])
    whole = results[-1]
    for at in reversed(range(len(results) - 1)):
        members = tuple(sorted(value for value, arm in taken.items() if arm == at))
        test = terms.Within(BOOL, node.span, subject, types.IntSet(members))
        whole = choose(test, results[at], whole, type, node.span)
    return whole


def _pattern(node: tree.Node, type: Type, scope: Scope) -> Sequence[int]:
    def value(item: tree.Node) -> int:
        return int(constants.fixed(fit(item, type, scope, "an arm"), scope.context, "an arm"))

    if isinstance(node, tree.Range):
        low, high = value(node.low), value(node.high)
        if low > high:
            raise error("empty-range", "this range is empty", node.span)
        domains.within_limit([Int(low, high)], node.span, _LARGEST_MATCH)
        return range(low, high + 1)
    if isinstance(node, tree.SetOf) and not node.items:
        raise error("empty-range", "this set is empty", node.span)
    return [value(item) for item in (node.items if isinstance(node, tree.SetOf) else [node])]

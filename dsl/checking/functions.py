"""The built-in functions. `FUNCTIONS` is the table of them, and `ABOUT` says what each does."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from .. import terms, tree, types
from ..diagnostics import error
from ..operations import OPERATIONS
from ..source import Span
from ..terms import Binder, Const, Over, Term
from ..types import BOOL, INT, REAL, Array, Int, Real, Type
from ..variants import name_of
from . import constants, domains, literals
from .coercion import cellwise, coerce, common, counted, flatten, mismatch, numbers, rank, shared
from .constants import number, operate
from .expressions import arithmetic, compare, condition, infer, peers
from .scope import Function, Scope

FUNCTIONS: dict[str, Function] = {}
ABOUT: dict[str, str] = {}


def function(**about: str) -> Callable[[Function], Function]:
    def register(check: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(about, check))
        ABOUT.update(about)
        return check

    return register


def given(node: tree.Call, *counts: int) -> tree.Nodes:
    if len(node.arguments) not in counts:
        needed = " or ".join(map(str, counts)) + (" argument" if counts == (1,) else " arguments")
        message = f"`{name_of(node.function)}` takes {needed}, not {len(node.arguments)}"
        raise error(
            "wrong-arguments", message, node.span, hint=ABOUT.get(name_of(node.function), "")
        )
    return node.arguments


def _what(node: tree.Call) -> str:
    return f"what `{name_of(node.function)}` works on"


@function(**{name: each.about for name, each in OPERATIONS.items() if each.about})
def _mathematics(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    name = name_of(node.function)
    operation = OPERATIONS[name]

    def scalars(*operands: Term) -> Term:
        ready = numbers(operands, _what(node), as_real=operation.kind == "real")
        if operation.kind == "whole" and types.is_whole(ready[0].type):
            return ready[0]
        return operate(name, ready, node.span)

    return cellwise(
        [infer(each, scope) for each in given(node, operation.arity)], scalars, node.span
    )


@function(sign="-1, 0 or 1, as a number is negative, zero or positive")
def _sign(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    def scalar(value: Term) -> Term:
        [ready], zero = numbers([value], _what(node)), number(0, node.span)
        sides = [counted(compare(each, ready, zero, span=node.span)) for each in "><"]
        return operate("-", sides, node.span, Int(-1, 1))

    operand = infer(given(node, 1)[0], scope)
    return cellwise([operand], lambda cell: shared([cell], scalar, node.span), node.span)


@function(logistic="1 / (1 + exp(-x))")
def _logistic(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    span = node.span

    def scalar(value: Term) -> Term:
        # Written with exp of nothing positive, which cannot overflow.
        [x], zero = numbers([value], _what(node), as_real=True), number(0.0, span)
        top = operate("exp", [operate("min", [x, zero], span)], span)
        tail = operate("exp", [operate("negate", [operate("abs", [x], span)], span)], span)
        return operate("/", [top, operate("+", [number(1.0, span), tail], span)], span)

    return cellwise([infer(given(node, 1)[0], scope)], lambda c: shared([c], scalar, span), span)


@function(clamp="`clamp(x, low, high)`: x, or the nearer end if it lies outside")
def _clamp(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    value, low, high = peers(given(node, 3), scope, hint)
    if isinstance(low, Const) and isinstance(high, Const) and low.value > high.value:
        raise error("empty-range", "the low end is above the high end", node.span)
    return arithmetic("min", [arithmetic("max", [value, low], node.span), high], node.span)


def _finite(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    value = infer(given(node, 1)[0], scope, hint)
    if not types.is_finite(value.type):
        raise mismatch(value, "of a finite domain", _what(node))
    return value


def at_rank(type: Type, position: Term) -> Term:
    """The value at a position, from 0, that is known to be in a finite domain."""
    span = position.span
    if isinstance(type, types.IntSet):
        table = terms.Table(Array(Int(0, types.size(type) - 1), type), span, type.values)
        return terms.index(table, [position])
    return operate("+", [position, number(types.bounds(type)[0], span)], span, type)


@function(
    above="the next value up in its domain, stopping at the top",
    below="the next value down in its domain, stopping at the bottom",
)
def _neighbour(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    value, span = _finite(node, scope, hint), node.span
    up = name_of(node.function) == "above"
    moved = operate("+", [rank(value), number(1 if up else -1, span)], span)
    end = number(types.size(value.type) - 1 if up else 0, span)
    return at_rank(value.type, operate("min" if up else "max", [moved, end], span))


@function(rank="the position of a value in its domain, from 0")
def _rank(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    return rank(_finite(node, scope, None))


@function(size="how many values a domain has, or how many cells an array has")
def _size(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    [subject] = given(node, 1)
    if _is_domain(subject, scope):
        count = types.size(domains.finite(subject, scope))
    elif isinstance((term := infer(subject, scope)).type, Array):
        count = types.cells(term.type)
    else:
        raise mismatch(term, "a domain or an array", _what(node))
    return number(count, node.span)


def _is_domain(node: tree.Node, scope: Scope) -> bool:
    named = isinstance(node, tree.Name) and scope.find_domain(node.text) is not None
    return named or isinstance(node, tree.Range | tree.SetOf)


@function(join="the cells of several values end to end, as one array indexed from 0")
def _join(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    parts = [infer(each, scope) for each in node.arguments or given(node, 1)]
    if any(types.scalar(part.type) != BOOL for part in parts):
        parts = list(map(counted, parts))
    samples = [terms.local(Binder("_", types.scalar(part.type)), part.span) for part in parts]
    element, _ = common(samples, _what(node))
    fitted = [coerce(p, types.array(types.dimensions(p.type), element), _what(node)) for p in parts]
    index = Int(0, sum(types.cells(part.type) for part in parts) - 1)
    domains.within_limit([index], node.span)
    return constants.items(Array(index, element), fitted, node.span)


@function(
    previous="an attribute or motor as it was at the start of the step",
    changed="whether an attribute or motor differs from what it was at the start of the step",
)
def _previous(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    now = infer(given(node, 1)[0], scope)
    return (
        changed(now, node.span) if name_of(node.function) == "changed" else previous(now, node.span)
    )


def previous(now: Term, span: Span) -> Term:
    found = terms.place(now)
    if not found or found[0].previous:
        hint = "name an attribute or motor; to follow anything else, keep it in an attribute"
        raise error(
            "no-previous", "this has no value from the start of the step", now.span, hint=hint
        )
    return terms.index(replace(found[0], previous=True, span=span), found[1], span)


def changed(now: Term, span: Span) -> Term:
    return compare("!=", now, previous(now, span), span=span)


Reducer = Callable[[tuple[Over, ...], Term | None, Term], Term]


def across(node: tree.Call, scope: Scope, hint: Type | None, make: Reducer) -> Term:
    """Apply `make` to `f(x for i in D where c)`, or to `f(array)` as if it were written so."""
    [subject] = given(node, 1)
    if isinstance(subject, tree.Generator):
        inner = scope.child()
        over = domains.run_through(subject.binders, inner)
        where = condition(subject.condition, inner) if subject.condition else None
        return make(over, where, infer(subject.value, inner, hint))
    array = infer(subject, scope)
    if not isinstance(array.type, Array):
        advice = "only a measure can summarise a value over time"
        raise mismatch(array, "an array, or `... for i in ...`", _what(node), advice)
    over = tuple(Over(Binder("_", domain)) for domain in types.dimensions(array.type))
    at = [terms.local(each.binder, node.span) for each in over]
    return shared([array], lambda named: make(over, None, terms.index(named, at)), node.span)


@function(
    sum="the total of an array, or of `x for i in D where c`",
    product="the product of an array, or of `x for i in D where c`",
    mean="the mean of an array, or of `x for i in D where c`",
    count="how many are true, in an array or in `c for i in D`",
    any="whether any is true, in an array or in `c for i in D`",
    all="whether all are true, in an array or in `c for i in D`",
    find="the first index at which an array, or `c for i in D`, is true",
    argmin="the first index with the least value",
    argmax="the first index with the greatest value",
    min="the least of several numbers, of an array, or of `x for i in D`",
    max="the greatest of several numbers, of an array, or of `x for i in D`",
)
def _reduce(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    name, span = name_of(node.function), node.span
    if name in ("min", "max") and len(node.arguments) > 1:
        operands = peers(node.arguments, scope, hint)
        if isinstance(operands[0].type, types.Enum):
            type, labels = common(operands, _what(node))
            return reduce(lambda a, b: operate(name, [a, b], span, type), labels)
        return reduce(lambda a, b: arithmetic(name, [a, b], span), operands)

    def make(over: tuple[Over, ...], where: Term | None, body: Term) -> Term:
        if name in ("count", "any", "all", "find"):
            body = coerce(body, BOOL, _what(node))
        if name == "find":
            where, body = constants.both(where, body, span) if where else body, number(0, span)
        if name in ("any", "all"):
            return terms.Reduce(BOOL, span, name, over, where, body)
        [body] = numbers([body], _what(node), as_real=name == "mean")
        if name.startswith("arg") or name == "find":
            kind = name.replace("find", "argmin")
            return _an_index(
                over,
                where,
                body,
                node,
                scope,
                hint,
                lambda only, *parts: terms.Reduce(only.binder.type, span, kind, (only,), *parts),
            )
        type = REAL if isinstance(body.type, Real) else INT
        return terms.Reduce(type, span, name.replace("count", "sum"), over, where, body)

    return across(node, scope, None, make)


def _an_index(
    over: tuple[Over, ...],
    where: Term | None,
    body: Term,
    node: tree.Call,
    scope: Scope,
    hint: Type | None,
    make: Callable[[Over, Term | None, Term], Term],
) -> Term:
    """Choose a value of one binder. Several binders give a position: an array of their values."""
    if len(over) == 1:
        return make(over[0], where, body)
    span, parts = node.span, [each.binder.type for each in over]
    if any(each.ends for each in over):
        raise error("not-constant", "with several indices, each needs fixed ends", span)
    joint = Binder("_", literals.joint_type(parts, span))

    def split(whole: Term) -> list[Term]:
        return [terms.Part(part, span, whole, at) for at, part in enumerate(parts)]

    def inside(term: Term) -> Term:
        for each, part in zip(over, split(terms.local(joint, span)), strict=True):
            term = terms.Let(term.type, term.span, each.binder, part, term)
        return term

    def position(whole: Term) -> Term:
        element, cells = common(split(whole), "the indices")
        [subject] = node.arguments
        named = isinstance(subject, tree.Generator) and len(subject.binders) == 1
        like = (
            domains.domain(subject.binders[0].domain, scope)
            if isinstance(subject, tree.Generator) and named
            else hint
        )
        fits = like and types.cells(like) == len(over)
        dimensions = types.dimensions(like) if like and fits else [Int(0, len(over) - 1)]
        return terms.Items(types.array(dimensions, element), span, tuple(cells))

    return shared([make(Over(joint), where and inside(where), inside(body))], position, span)


def _key(node: tree.Call, scope: Scope) -> str:
    return scope.owner + scope.context.draws[id(node)]


def _picked(
    name: str, only: Over, where: Term | None, body: Term, node: tree.Call, scope: Scope
) -> Term:
    if not types.is_finite(only.binder.type):
        raise error("type-mismatch", "the ends of this range need bounded domains", node.span)
    domains.within_limit([only.binder.type], node.span)
    [weight] = numbers([body], _what(node), as_real=True)
    return terms.Pick(only.binder.type, node.span, name, (only,), where, weight, _key(node, scope))


@function(
    weighted="an index drawn in proportion to its weight",
    softmax="an index drawn in proportion to exp of its value",
    greedy="the index with the greatest value; ties are drawn fairly",
)
def _pick(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    def make(over: tuple[Over, ...], where: Term | None, body: Term) -> Term:
        return _an_index(over, where, body, node, scope, hint, pick)

    def pick(only: Over, where: Term | None, body: Term) -> Term:
        return _picked(name_of(node.function), only, where, body, node, scope)

    if (
        node.arguments
        and isinstance(node.arguments[0], tree.Array)
        and isinstance(hint, types.Enum)
    ):
        array = infer(given(node, 1)[0], scope, Array(hint, REAL))
        inner = scope.child()
        inner.give(name := tree.Name("the weights", span=array.span), array)
        return across(replace(node, arguments=(name,)), inner, None, make)
    return across(node, scope, None, make)


@function(
    chance="true with this probability",
    uniform="`uniform(D)`: any value of a finite domain; `uniform(low, high)`: a real number",
    normal="`normal(mean, sd)`",
    exponential="`exponential(mean)`",
)
def _draw(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    name, span, key = name_of(node.function), node.span, _key(node, scope)
    nodes = given(node, *{"uniform": (1, 2), "normal": (2,)}.get(name, (1,)))
    if name == "uniform" and len(nodes) == 1 and isinstance(nodes[0], tree.Generator):
        return _any_one(node, scope, hint)
    if name == "uniform" and len(nodes) == 1:
        if isinstance(nodes[0], tree.Range):
            ends = domains.ends(nodes[0], scope)
            if not all(isinstance(end, Const) for end in ends):
                return terms.Draw(common(ends, "")[0], span, "whole", ends, key)
        type = domains.finite(nodes[0], scope)
        last = types.size(type) - 1
        domains.within_limit([type], span, 2**62)
        drawn = terms.Draw(Int(0, last), span, "whole", (number(0, span), number(last, span)), key)
        return at_rank(type, drawn)
    needs: dict[str, list[tuple[Type, str]]] = {
        "chance": [(Real(0, 1), "the probability")],
        "uniform": [(REAL, "the low end"), (REAL, "the high end")],
        "normal": [(REAL, "the mean"), (Real(0), "the standard deviation")],
        "exponential": [(Real(0), "the mean")],
    }
    operands = tuple(
        coerce(infer(each, scope), type, what, "invalid-probability")
        for each, (type, what) in zip(nodes, needs[name], strict=True)
    )
    return terms.Draw(BOOL if name == "chance" else REAL, span, name, operands, key)


def _any_one(node: tree.Call, scope: Scope, hint: Type | None) -> Term:
    """`uniform(x for i in D where c)`: x at one of those indices, all equally likely."""

    def make(over: tuple[Over, ...], where: Term | None, body: Term) -> Term:
        def pick(only: Over, allowed: Term | None, weight: Term) -> Term:
            return _picked("weighted", only, allowed, weight, node, scope)

        index = _an_index(over, where, number(1.0, node.span), node, scope, None, pick)

        def there(at: Term) -> Term:
            value = body
            for each, part in zip(over, flatten(at), strict=True):
                value = terms.Let(value.type, node.span, each.binder, part, value)
            return value

        return shared([index], there, node.span)

    return across(node, scope, hint, make)

"""Makes a term fit a domain, or says why it cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .. import terms, types
from ..diagnostics import SpecError, error
from ..source import Span
from ..terms import Binder, Const, Term
from ..types import BOOL, REAL, Array, Enum, Int, Joint, Real, Type
from . import constants


def mismatch(term: Term, needed: str, what: str, hint: str = "") -> SpecError:
    message = f"{what} must be {needed}"
    return error("type-mismatch", message, term.span, f"this is {types.noun(term.type)}", hint)


def coerce(term: Term, type: Type, what: str, code: str = "out-of-domain") -> Term:
    """The term as a value of the domain. A scalar fills an array."""
    given = term.type
    if given == type:
        return term
    if isinstance(type, Array):
        return _coerce_array(term, type, what)
    if isinstance(type, Real) and types.is_whole(given):
        return coerce(real(term), type, what, code)
    if (types.is_whole(type) and types.is_whole(given)) or (
        isinstance(type, Real) and isinstance(given, Real)
    ):
        if isinstance(term, Const):
            constants.require_within(type, term.value, what, term.span, code)
            return replace(term, type=type)
        return terms.Fit(type, term.span, term, what, code)
    if isinstance(type, Enum) and isinstance(given, Enum) and _includes(type, given):
        places = tuple(map(type.labels.index, given.labels))
        if isinstance(term, Const):
            return Const(type, term.span, places[int(term.value)])
        return terms.index(terms.Table(Array(given, type), term.span, places), [term])
    if isinstance(type, Enum) and isinstance(given, Enum) and _includes(given, type):
        return _narrowed(term, given, type, what, code)
    if isinstance(type, Joint) and isinstance(given, Array):
        cells = flatten(term)
        if len(cells) == len(type.parts):
            parts = [coerce(*pair, what) for pair in zip(cells, type.parts, strict=True)]
            return constants.pack(type, parts, term.span)
    hint = ""
    if types.is_whole(type) and isinstance(given, Real) and isinstance(term, Const):
        ranged = isinstance(type, Int) and types.is_finite(type)
        ours = f"real in {types.describe(type)}" if ranged else "real"
        hint = f"to allow fractions, declare it as `{ours}`"
    elif type == BOOL and types.is_number(given) and isinstance(term, Const):
        hint = "write `true` or `false`"
    elif isinstance(given, Array) and types.is_number(type) and isinstance(term, terms.Table):
        hint = f"an array's name is followed by its indices: `NAME[{types.describe(given.index)}]`"
    elif types.is_whole(type) and isinstance(given, Real):
        hint = "make it whole with `round`, `floor` or `ceil`; `div` divides whole numbers"
    elif type == BOOL and types.scalar(given) == BOOL:
        hint = "say how its cells count, with `all(...)` or `any(...)`"
    elif type == BOOL and types.is_number(given):
        hint = "compare it with something, as in `x > 0`"
    elif types.is_number(type) and given == BOOL:
        hint = "write `if ... then 1 else 0`"
    raise mismatch(term, types.noun(type), what, hint)


def _coerce_array(term: Term, type: Array, what: str) -> Term:
    given = term.type
    if not isinstance(given, Array):
        return terms.build([Binder("_", type.index)], coerce(term, type.element, what))
    if types.dimensions(given) != types.dimensions(type):
        counts = f"this has {types.cells(given)} cells, and {types.cells(type)} are needed"
        raise mismatch(
            term, types.noun(type), what, counts * (types.cells(given) != types.cells(type))
        )
    match term:
        case terms.Table(cells=cells):
            old, new = types.scalar(given), types.scalar(type)
            fitted = {cell: coerce(Const(old, term.span, cell), new, what) for cell in set(cells)}
            known = {cell: each.value for cell, each in fitted.items() if isinstance(each, Const)}
            return terms.Table(type, term.span, tuple(known[cell] for cell in cells))
        case terms.Build(binder=binder, body=body):
            return terms.Build(type, term.span, binder, coerce(body, type.element, what))
        case terms.Items(items=items):
            element = types.scalar(type)
            parts = [coerce(i, types.array(types.dimensions(i.type), element), what) for i in items]
            return terms.Items(type, term.span, tuple(parts))
    return cellwise([term], lambda cell: coerce(cell, types.scalar(type), what), term.span)


def _narrowed(term: Term, wide: Enum, narrow: Enum, what: str, code: str) -> Term:
    """A label of a larger set, which must turn out to be one of the smaller."""
    if isinstance(term, Const):
        if (label := wide.labels[int(term.value)]) not in narrow.labels:
            raise error(
                code,
                f"{what} would be {label}, which is outside {types.describe(narrow)}",
                term.span,
            )
        return Const(narrow, term.span, narrow.labels.index(label))
    allowed = types.IntSet(tuple(sorted(map(wide.labels.index, narrow.labels))))
    places = tuple(narrow.labels.index(wide.labels[at]) for at in allowed.values)
    fitted = terms.Fit(allowed, term.span, term, what, code)
    return terms.index(terms.Table(Array(allowed, narrow), term.span, places), [fitted])


def _includes(outer: Enum, inner: Enum) -> bool:
    return set(inner.labels) <= set(outer.labels)


def real(term: Term) -> Term:
    return term if isinstance(term.type, Real) else constants.operate("real", [term], term.span)


def numbers(operands: Sequence[Term], what: str, as_real: bool = False) -> list[Term]:
    """Scalars for arithmetic, all real if any is. True and false count as 1 and 0."""
    for operand in operands:
        if not types.is_number(operand.type) and operand.type != BOOL:
            raise mismatch(operand, "a number", what)
    as_real |= any(isinstance(operand.type, Real) for operand in operands)
    return [real(each) if as_real else counted(each) for each in operands]


def counted(term: Term) -> Term:
    """True and false as 1 and 0, in a scalar or an array. Anything else is left as it is."""
    if types.scalar(term.type) != BOOL:
        return term
    return cellwise([term], lambda cell: rank(cell), term.span)


def rank(term: Term) -> Term:
    if isinstance(term, Const):
        return constants.number(types.values(term.type).index(int(term.value)), term.span)
    return terms.Rank(Int(0, types.size(term.type) - 1), term.span, term)


def common(parts: Sequence[Term], what: str) -> tuple[Type, list[Term]]:
    """The narrowest domain that holds all of the terms, and the terms as values of it."""
    type = parts[0].type
    for part in parts[1:]:
        wider = _hull(type, part.type)
        if wider is None:
            message = f"{what} must be of one kind"
            related = [(parts[0].span, f"but this is {types.noun(parts[0].type)}")]
            label = f"this is {types.noun(part.type)}"
            counts = BOOL in map(types.scalar, (type, part.type)) and any(
                types.is_number(types.scalar(t)) for t in (type, part.type)
            )
            hint = "to count true and false as 1 and 0, write `1 * x`" * counts
            raise error("type-mismatch", message, part.span, label, hint, related)
        type = wider
    return type, [
        part if _held_alike(part.type, type) else coerce(part, type, what) for part in parts
    ]


def _held_alike(first: Type, second: Type) -> bool:
    return types.is_whole(first) and types.is_whole(second)


def _hull(first: Type, second: Type) -> Type | None:
    if first == second:
        return first
    if types.is_number(first) and types.is_number(second):
        if isinstance(first, Real) or isinstance(second, Real):
            return REAL
        ends = [int(end) for end in (*types.bounds(first), *types.bounds(second))]
        return Int(min(ends), max(ends))
    if isinstance(first, Enum) and isinstance(second, Enum):
        return first if _includes(first, second) else second if _includes(second, first) else None
    if isinstance(first, Array) and isinstance(second, Array) and first.index == second.index:
        element = _hull(first.element, second.element)
        return element and Array(first.index, element)
    return None


def shared(operands: Sequence[Term], make: Callable[..., Term], span: Span) -> Term:
    """`make` of the operands, each worked out once however often it is used."""
    simple = Const | terms.Table | terms.Local | terms.Read
    binders = [None if isinstance(each, simple) else Binder("_", each.type) for each in operands]
    pairs = list(zip(binders, operands, strict=True))
    body = make(*(terms.local(binder, each.span) if binder else each for binder, each in pairs))
    for binder, each in reversed(pairs):
        body = terms.Let(body.type, span, binder, each, body) if binder else body
    return body


def cellwise(operands: Sequence[Term], make: Callable[..., Term], span: Span) -> Term:
    """`make` of scalars, or of each cell of arrays with the same dimensions."""
    arrays = [each for each in operands if isinstance(each.type, Array)]
    if not arrays:
        return make(*operands)
    for other in arrays[1:]:
        if types.dimensions(other.type) != types.dimensions(arrays[0].type):
            raise mismatch(other, f"indexed like `{arrays[0].span.text}`", "this")
    binders = [Binder("_", domain) for domain in types.dimensions(arrays[0].type)]
    at = [terms.local(binder, span) for binder in binders]

    def build(*named: Term) -> Term:
        cells = [terms.index(n, at) if isinstance(n.type, Array) else n for n in named]
        return terms.build(binders, make(*cells))

    return shared(operands, build, span)


def flatten(term: Term) -> list[Term]:
    """A term for each cell."""
    if not isinstance(term.type, Array):
        return [term]
    if (known := constants.cells_of(term)) is not None:
        return [Const(types.scalar(term.type), term.span, cell) for cell in known]
    if isinstance(term, terms.Items):
        return [cell for item in term.items for cell in flatten(item)]
    indices = [Const(term.type.index, term.span, at) for at in types.values(term.type.index)]
    return [cell for at in indices for cell in flatten(terms.index(term, [at]))]

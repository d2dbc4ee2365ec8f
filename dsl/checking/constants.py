"""Builds terms with constant parts worked out, and finds the values that fix a shape."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .. import terms, types
from ..diagnostics import SpecError, error
from ..operations import OPERATIONS, apply
from ..source import Span
from ..terms import Binder, Const, Table, Term
from ..types import BOOL, INT, REAL, Int, Number, Real, Type
from .scope import Context


def number(value: Number, span: Span) -> Const:
    return Const(Int(value, value) if isinstance(value, int) else Real(value, value), span, value)


def truth(value: bool, span: Span) -> Const:
    return Const(BOOL, span, int(value))


def operate(name: str, operands: Sequence[Term], span: Span, type: Type | None = None) -> Term:
    """An operation on operands that already have the types it needs."""
    kind = OPERATIONS[name].kind
    is_real = kind == "real" or (kind == "same" and isinstance(operands[0].type, Real))
    result = type or (BOOL if kind == "test" else REAL if is_real else INT)
    known = [each.value for each in operands if isinstance(each, Const)]
    if name in ("/", "div", "mod") and isinstance(last := operands[1], Const) and not last.value:
        raise error("division-by-zero", "this divides by zero", span)
    if len(known) < len(operands):
        return terms.Op(result, span, name, tuple(operands))
    value = apply(name, known)
    if value is None:
        raise error("undefined", f"`{span.text}` has no value that a number can hold", span)
    return number(value, span) if result in (INT, REAL) else Const(result, span, value)


def choose(condition: Term, then: Term, otherwise: Term, type: Type, span: Span) -> Term:
    if isinstance(condition, Const) and isinstance(
        taken := then if condition.value else otherwise, Const
    ):
        return replace(taken, type=type, span=span)
    return terms.If(type, span, condition, then, otherwise)


def both(left: Term, right: Term, span: Span) -> Term:
    return choose(left, right, truth(False, span), BOOL, span)


def either(left: Term, right: Term, span: Span) -> Term:
    return choose(left, truth(True, span), right, BOOL, span)


def negation(term: Term, span: Span) -> Term:
    return operate("==", [term, truth(False, span)], span)


def cells_of(term: Term) -> tuple[Number, ...] | None:
    """The cells of a constant, scalar or array."""
    if filling := terms.uniform_value(term):
        return (filling.value,) * types.cells(term.type)
    return term.cells if isinstance(term, Table) else None


def items(type: Type, parts: Sequence[Term], span: Span) -> Term:
    known = [cells_of(part) for part in parts]
    if None in known:
        return terms.Items(type, span, tuple(parts))
    return Table(type, span, tuple(cell for part in known for cell in part or ()))


def pack(type: types.Joint, parts: Sequence[Term], span: Span) -> Term:
    position = 0
    for domain, part in zip(type.parts, parts, strict=True):
        if not isinstance(part, Const):
            return terms.Pack(type, span, tuple(parts))
        position = position * types.size(domain) + types.values(domain).index(int(part.value))
    return Const(type, span, position)


def fixed(term: Term, context: Context, what: str) -> Number:
    """The value of a scalar that must be known before the run. It may use parameters."""
    return fixed_cells(term, context, what)[0]


def fixed_cells(term: Term, context: Context, what: str) -> tuple[Number, ...]:
    called: dict[object, tuple[Number, ...]] = {}

    def refuse(reason: str, cause: Span) -> SpecError:
        message = f"{what} must be known before the run"
        if cause == term.span:
            return error("not-constant", message, term.span, reason)
        return error("not-constant", message, term.span, related=[(cause, reason)])

    def evaluate(part: Term, bound: Mapping[Binder, tuple[Number, ...]]) -> tuple[Number, ...]:
        if known := cells_of(part):
            return known
        match part:
            case terms.Local(binder=binder) if binder in bound:
                return bound[binder]
            case terms.Read(variable=variable) if variable in context.values:
                if variable.kind == "param" and variable.name in context.varied:
                    raise refuse(f"`{variable.name}` is set here", context.varied[variable.name])
                context.shaping.add(variable.name)
                return evaluate(context.values[variable], {})
            case terms.Op(name=name, operands=operands):
                known_operands = [number(evaluate(each, bound)[0], each.span) for each in operands]
                return evaluate(operate(name, known_operands, part.span), bound)
            case terms.If(condition=condition, then=then, otherwise=otherwise):
                return evaluate(then if evaluate(condition, bound)[0] else otherwise, bound)
            case terms.Let(binder=binder, value=value, body=body):
                return evaluate(body, {**bound, binder: evaluate(value, bound)})
            case terms.Call(definition=definition, arguments=arguments):
                given = tuple(evaluate(each, bound) for each in arguments)
                if (definition, given) not in called:
                    inner = dict(zip(definition.formals, given, strict=True))
                    called[definition, given] = evaluate(definition.body, inner)
                return called[definition, given]
            case terms.Within(value=value, domain=domain):
                return (int(types.contains(domain, evaluate(value, bound)[0])),)
            case terms.Fit(value=value, what=target, code=code):
                [result] = evaluate(value, bound)
                require_within(part.type, result, target, part.span, code)
                return (result,)
            case terms.Index(array=array, index=index):
                domain, [at] = types.dimensions(array.type)[0], evaluate(index, bound)
                require_within(domain, at, "this index", index.span, "bad-index")
                start = types.values(domain).index(int(at)) * types.cells(part.type)
                return evaluate(array, bound)[start : start + types.cells(part.type)]
            case terms.Items(items=parts):
                return tuple(cell for each in parts for cell in evaluate(each, bound))
        raise refuse("this is worked out only during the run", part.span)

    return evaluate(term, {})


def require_within(domain: Type, value: Number, what: str, span: Span, code: str) -> None:
    if not types.contains(domain, value):
        message = f"{what} would be {value}, which is outside {types.describe(domain)}"
        raise error(code, message, span)

"""Checks what is given to a run from outside: parameters, sweeps, factors and data."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from .. import limits, model, terms, tree, types
from ..data import read_columns
from ..diagnostics import error, unknown
from ..source import Source
from ..terms import Term, Variable
from ..types import Array, Enum, Number, Real, Type
from . import access, constants, definitions, domains
from .coercion import coerce
from .expressions import fit
from .names import respan
from .scope import Lazy, Scope, Symbol

_DEFAULT = access.Place(
    "a parameter", access.kinds(access.FIXED), hint="a parameter is fixed before the first step"
)


class Parameters:
    def __init__(
        self, scope: Scope, sweeps: Mapping[str, tree.Sweep], point: Mapping[str, Number]
    ) -> None:
        self.scope, self.context, self.sweep_nodes, self.point = scope, scope.context, sweeps, point
        self.sweeps: dict[str, model.Sweep] = {}
        self.values: list[model.Value] = []

    def _add(self, variable: Variable, term: Term) -> Term:
        self.values.append(model.Value(variable, term))
        self.context.values[variable] = term
        return terms.read(variable, variable.span)

    def param(self, node: tree.Param) -> None:
        declared = definitions.declared_type(node, self.scope)
        self.scope.add(Lazy(self.context, node.name, partial(self._param, node), declared))

    def _param(self, node: tree.Param) -> Term:
        name, scope = node.name.text, self.scope
        type = domains.full_type(node.dimensions, node.domain, scope)
        variable = Variable(name, "param", type, node.name.span)
        if sweep := self.sweep_nodes.get(name):
            self.sweeps[name] = model.Sweep(variable, self._swept(sweep, type))
            value = self.point.get(name, self.sweeps[name].values[0])
            return self._add(variable, terms.Const(type, sweep.values.span, value))
        if node.value is None:
            hint = "add `= VALUE`, or `set` it in every level of a factor"
            raise error(
                "missing-value", f"parameter `{name}` has no value", node.name.span, hint=hint
            )
        term = domains.valued(node.dimensions, node.domain, node.value, scope, f"`{name}`")
        access.police(term, _DEFAULT, self.context)
        varied = self.context.varied
        drawn = terms.draws(term)
        for read in terms.reads(term) if name not in varied and not drawn else ():
            if (other := read.variable.name) in varied:
                message = f"`{name}` is worked out once, and would not follow `{other}`"
                hint = f"write `define {name} = ...`, which is worked out whenever it is read"
                related = [(varied[other], f"`{other}` is set here")]
                raise error("not-constant", message, read.span, hint=hint, related=related)
        return self._add(variable, term)

    def _swept(self, node: tree.Sweep, type: Type) -> tuple[Number, ...]:
        what, span = f"`{node.name.text}`", node.values.span

        def value(each: tree.Node, domain: Type = type) -> Number:
            return constants.fixed(fit(each, domain, self.scope, what), self.context, "a sweep")

        if isinstance(type, Array):
            raise error(
                "type-mismatch", "an array cannot be swept", node.name.span, hint="use a factor"
            )
        if isinstance(node.values, tree.Range) and types.is_number(type):
            if isinstance(type, Real) and not node.step:
                raise error(
                    "missing-value", "say how far apart the values are", span, hint="add `by STEP`"
                )
            step = (
                value(node.step, types.REAL if isinstance(type, Real) else types.INT)
                if node.step
                else 1
            )
            found = _stepped(value(node.values.low), value(node.values.high), step, node)
        elif node.step:
            raise error("misplaced", "`by` follows a range of numbers", node.step.span)
        elif isinstance(node.values, tree.Array):
            message = "the values of a sweep go in braces"
            raise error("type-mismatch", message, span, f"write `{{{span.text[1:-1]}}}`")
        elif isinstance(node.values, tree.SetOf):
            found = tuple(map(value, node.values.items))
        elif isinstance(node.values, tree.Name) and self.scope.find_domain(node.values.text):
            domain = domains.finite(node.values, self.scope)
            domains.within_limit([domain], span, limits.SWEEP_VALUES)
            fitted = [
                coerce(terms.Const(domain, span, v), type, what) for v in types.values(domain)
            ]
            found = tuple(constants.fixed(each, self.context, "a sweep") for each in fitted)
        else:
            found = (value(node.values),)
        if not found:
            raise error(
                "empty-range", "this sweep has no values", span, hint="put the lower end first"
            )
        if len(set(found)) < len(found):
            raise error("duplicate-name", "this sweep has a value twice", span)
        for each in found:
            constants.require_within(type, each, what, span, "out-of-domain")
        return found

    def factor(self, node: tree.Factor, level: str) -> None:
        type = Enum(tuple(each.name.text for each in node.levels), node.name.text)
        self.context.learn(type)
        variable = Variable(node.name.text, "factor", type, node.name.span)
        self.scope.give(
            node.name, self._add(variable, terms.Const(type, node.span, type.labels.index(level)))
        )
        self.scope.domains.setdefault(node.name.text, Lazy(self.context, node.name, lambda: type))

    def data(self, node: tree.Data, source: Source) -> None:
        def make() -> _Data:
            columns = {}
            for column in node.columns:
                columns[column.name.text] = domains.full_type(
                    column.dimensions, column.domain, self.scope
                )
                if isinstance(columns[column.name.text], Array | types.Joint):
                    raise error("type-mismatch", "a column holds single values", column.span)
            if not columns or len(columns) < len(node.columns):
                raise error(
                    "missing-value", "name each column that the spec uses, once", node.name.span
                )
            cells = read_columns(source, columns, node.span)
            rows = types.Int(0, len(next(iter(cells.values()))) - 1)
            members = {}
            for column in node.columns:
                name = column.name.text
                type = Array(rows, columns[name])
                variable = Variable(f"{node.name.text}.{name}", "data", type, column.name.span)
                members[name] = self._add(variable, terms.Table(type, column.span, cells[name]))
            return _Data(rows, members)

        lazy = Lazy(self.context, node.name, make)
        self.scope.add(lazy)
        self.scope.domains.setdefault(
            node.name.text, Lazy(self.context, node.name, lambda: lazy.get().rows)
        )


def _stepped(low: Number, high: Number, step: Number, node: tree.Sweep) -> tuple[Number, ...]:
    """Counted in decimal, so that 0.1..0.3 by 0.1 ends at exactly 0.3."""
    if step <= 0:
        raise error("empty-range", "the step of a sweep must be above 0", (node.step or node).span)
    first, last, stride = (Decimal(repr(each)) for each in (low, high, step))
    if (last - first) / stride >= limits.SWEEP_VALUES:
        raise error("limit", f"a sweep has at most {limits.SWEEP_VALUES:,} values", node.span)
    count = int((last - first) // stride) + 1 if last >= first else 0
    return tuple(type(low)(first + at * stride) for at in range(count))


@dataclass(frozen=True)
class _Data(Symbol):
    rows: Type
    members: Mapping[str, Term]
    noun = "a data file"

    def field(self, node: tree.Field, scope: Scope) -> Term:
        name = node.name.text
        if name not in self.members:
            raise unknown(f"no column `{name}` is declared", name, node.name.span, self.members)
        return respan(self.members[name], node.span)

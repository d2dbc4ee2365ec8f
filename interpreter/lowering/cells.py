"""Reads and writes cells through views, whether the array is plain or sparse."""

import math

from ...dsl import terms, types
from ...dsl.diagnostics import Diagnostic
from ...dsl.terms import Variable
from ..native.builder import Operand, Value
from .randomness import GOLDEN
from .unit import Env, Unit, View, is_real, range_of, sparse_cells, sparse_room


def view_of(variable: Variable, env: Env, previous: bool = False) -> View:
    slot = env.instead.get(variable) or env.unit.slot(variable, previous, env.moment)
    return View(slot, env.b.value(0), variable if variable.holding else None)


def load(view: View, unit: Unit) -> Value:
    b = unit.b
    if not (variable := view.sparse):
        return b.load(view.slot, view.at)
    place, found = _find(view, variable, unit)
    value = b.load(view.slot, place + 1, is_real(variable.type))
    return b.assume(b.select(found, value, _default(variable, unit)), *range_of(variable.type))


def store(view: View, value: Value, unit: Unit) -> Value:
    """Gives the place in the slot that was written."""
    b = unit.b
    if not (variable := view.sparse):
        b.store(view.slot, value, view.at)
        return view.at
    place, found = _find(view, variable, unit)
    with b.when(~found):
        count = _table(view.at, variable) + (sparse_cells(variable) - 1)
        message = f"`{variable.name}` is full: it holds {variable.holding:,} cells"
        full = b.load(view.slot, count) >= (variable.holding or 0)
        unit.stop(full, lambda *_: Diagnostic("limit", message, variable.span))
        b.add(view.slot, 1, count)
        b.store(view.slot, view.at + 1, place)
    b.store(view.slot, value, place + 1)
    return place


def copy(target: View, source: View, count: int, unit: Unit) -> None:
    if not source.sparse:
        unit.b.copy(target.slot, target.at, source.slot, source.at, count)
        return
    for at in unit.b.count(count):
        store(target.plus(at), load(source.plus(at), unit), unit)


def clear(view: View, count: int, unit: Unit) -> None:
    """Empty the hash tables of the instances that these cells of a sparse array belong to."""
    assert view.sparse
    tables = count // _per_instance(view.sparse)
    unit.b.fill(view.slot, 0, _table(view.at, view.sparse), tables * sparse_cells(view.sparse))


def _per_instance(variable: Variable) -> int:
    return math.prod(types.shape(variable.type)[variable.instances :])


def _table(at: Value, variable: Variable) -> Value:
    return at // _per_instance(variable) * sparse_cells(variable)


def _default(variable: Variable, unit: Unit) -> Operand:
    filling = terms.uniform_value(unit.defaults[variable])
    assert filling
    return filling.value


def _find(view: View, variable: Variable, unit: Unit) -> tuple[Value, Value]:
    """Linear probing. A key is the cell's position plus 1, so that 0 is an empty place."""
    b, room, key = unit.b, sparse_room(variable), view.at + 1
    start = _table(view.at, variable)
    probe = b.local((key * GOLDEN) >> (65 - room.bit_length()), (0, room - 1))
    with b.loop():
        held = b.load(view.slot, start + b.load(probe) * 2)
        b.leave(held.equals(0) | held.equals(key))
        b.store(probe, (b.load(probe) + 1) & (room - 1))
    place = start + b.load(probe) * 2
    return place, b.load(view.slot, place).differs(0)

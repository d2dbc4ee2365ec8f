"""Queues triggers at the close of a step, and delivers them in stage 2 of a later one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ...dsl import model, terms, types
from ...dsl.terms import Variable
from ..native.builder import Value
from ..native.ir import Slot
from . import arithmetic, blocks, cells, stage, values
from .unit import Env, Note, Unit, View, is_real, range_of


@dataclass(frozen=True)
class _Queue:
    """For each source and each step ahead: whether a trigger is due, and its arguments."""

    due: Slot
    arguments: list[Slot]


def _queue(link: model.Link, unit: Unit) -> _Queue:
    size = terms.combinations(link.binders) * link.longest_delay
    return _Queue(
        unit.flag(("due", link.name), "world", size),
        [
            unit.cell(
                (link.name, formal),
                "world",
                size * types.cells(formal.type),
                is_real(formal.type),
                range_of(formal.type),
            )
            for formal in link.trigger.formals
        ],
    )


def empty(link: model.Link, unit: Unit) -> None:
    queue = _queue(link, unit)
    for slot in (queue.due, *queue.arguments):
        unit.wipe(slot)


def queue_all(env: Env) -> None:
    for link in env.unit.model.links:
        for source, inner in values.nested(
            link.binders, blocks.weight([link.condition, link.arguments]), env
        ):
            _queue_one(link, source, inner)


def _queue_one(link: model.Link, source: Value, env: Env) -> None:
    b, unit, queue = env.b, env.unit, _queue(link, env.unit)
    tied = b.load(unit.slot(link.tied), source) if link.tied in unit.varied else b.value(1)
    fires = b.choose(tied, lambda: values.scalar(link.condition, env), lambda: b.value(0))

    def put() -> None:
        place = source * link.longest_delay + values.scalar(link.delay, env) - 1
        if link.longest_delay > 1 and not isinstance(link.delay, terms.Const):
            message = f"two firings of link `{link.name}` would arrive at the same step"
            env.require(b.load(queue.due, place), "double-write", link.span, lambda: message)
        if link.longest_delay > 1:
            b.store(queue.due, 1, place)
        for slot, argument in zip(queue.arguments, link.arguments, strict=True):
            values.write(View(slot, place * types.cells(argument.type)), argument, env)
        unit.note(
            Note("fired", link.name, link.span), source, place - source * link.longest_delay + 1
        )

    if link.longest_delay == 1:
        b.store(queue.due, fires, source)
    b.branch(fires, put)


def deliver_all(env: Env) -> None:
    """Each firing is a stage of its own, so that it sees those before it at the same instance.

    Where triggers read what others write elsewhere, the buffer keeps the values from before the
    stage, and an instance's own latest values are swapped in only while its trigger runs.
    """
    b, unit = env.b, env.unit
    apart = {
        variable: (
            unit.slot(variable),
            *(
                b.slot(name, "local", unit.slot(variable).size, is_real(variable.type))
                for name in ("before", "after")
            ),
        )
        for variable in _read_from_outside(unit.model)
    }
    for live, *copies in apart.values():
        for each in copies:
            b.copy(each, 0, live, 0, live.size)
    for link in unit.model.links:
        queue = _queue(link, unit)
        for source, inner in values.nested(link.binders, blocks.weight(link.trigger), env):
            place = source * link.longest_delay
            b.branch(b.load(queue.due, place), partial(_deliver, link, place, apart, inner))
            for slot in (queue.due, *queue.arguments):
                width = slot.size // queue.due.size
                waiting = (link.longest_delay - 1) * width
                b.copy(slot, place * width, slot, place * width + width, waiting)
                unit.wipe(slot, place * width + waiting, width)
    for live, _, after in apart.values():
        b.copy(live, 0, after, 0, live.size)


def _deliver(
    link: model.Link, place: Value, apart: dict[Variable, tuple[Slot, ...]], env: Env
) -> None:
    b, unit, given = env.b, env.unit, []
    for slot, formal in zip(_queue(link, unit).arguments, link.trigger.formals, strict=True):
        view = View(slot, place * types.cells(formal.type))
        given.append(view if isinstance(formal.type, types.Array) else cells.load(view, unit))
        env = env.bind(formal, given[-1])
    swaps = []
    for variable, (live, before, after) in apart.items():
        if variable.owner == link.entity:
            domains = types.dimensions(variable.type)[: variable.instances]
            count = live.size // math.prod(map(types.size, domains))
            whose = [each for each in given[: len(domains)] if isinstance(each, Value)]
            swaps.append((live, before, after, arithmetic.pack(whose, domains, b) * count, count))
    for live, _, after, start, count in swaps:
        b.copy(live, start, after, start, count)
    body = replace(link.trigger, name=f"{link.trigger.name}, by link {link.name}")
    stage.run([body], replace(env, prefix=f"link {link.name}/"))
    for live, before, after, start, count in swaps:
        b.copy(after, start, live, start, count)
        b.copy(live, start, before, start, count)


def _read_from_outside(checked: model.Model) -> list[Variable]:
    """What triggers write, and triggers of another entity or instance may read."""
    bodies = [model.statements(link.trigger.statements) for link in checked.links]
    written = [each.variable for block in bodies for each in block if isinstance(each, model.Write)]
    instances = {entity.name: len(entity.dimensions) for entity in checked.entities}
    outside: set[Variable] = set()
    for link in checked.links:
        own = tuple(
            terms.local(each, link.span) for each in link.trigger.formals[: instances[link.entity]]
        )
        for term in model.terms_in(link.trigger):
            outside.update(_foreign(term, link.entity, own))
    return [variable for variable in dict.fromkeys(written) if variable in outside]


def _foreign(term: terms.Term, entity: str, own: terms.Terms) -> Iterator[Variable]:
    found = terms.place(term)
    if found and (found[0].variable.owner != entity or found[1][: len(own)] != own):
        yield found[0].variable
    if isinstance(term, terms.Call):
        same = not own or term.arguments[: len(own)] == own
        yield from _foreign(term.definition.body, entity if same else "", own)
    for part in found[1] if found else terms.children(term):
        yield from _foreign(part, entity, own)

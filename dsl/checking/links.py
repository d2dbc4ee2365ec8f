"""Checks links."""

from .. import model, terms, tree, types
from ..diagnostics import error, unknown
from ..terms import Variable
from . import access, constants, domains, names
from .entities import instance
from .expressions import condition, fit, infer
from .functions import changed
from .scope import Scope


def link(node: tree.Link, outer: Scope) -> model.Link:
    scope, name = outer.child(), node.name.text
    binders = tuple(domains.bind(node.dimensions, scope))
    tests = [changed(infer(node.source, scope), node.source.span)] if node.source else []
    tests += [condition(node.condition, scope)] if node.condition else []
    if not tests:
        hint = "name an attribute before `->`, or write `when CONDITION`"
        raise error("missing-value", f"nothing fires link `{name}`", node.name.span, hint=hint)
    fires = constants.both(tests[0], tests[1], node.span) if len(tests) == 2 else tests[0]

    target, given = names.split_call(node.target)
    if not isinstance(target, tree.Field):
        raise error("type-mismatch", "a link ends at a trigger, as in `mobile.pulled`", target.span)
    aimed = instance(target.owner, scope)
    entity, trigger = aimed.entity, target.name.text
    if trigger not in entity.triggers:
        message = f"entity `{entity.name}` has no trigger `{trigger}`"
        if trigger in entity.members:
            hint = f"a link ends at a trigger; give `{entity.name}` one that changes `{trigger}`"
            raise error("unknown-name", message, target.name.span, hint=hint)
        raise unknown(message, trigger, target.name.span, entity.triggers)
    if len(aimed.whose) < len(entity.binders):
        hint = f"to reach them all, give the link an index: `link {name}[i in ...]`"
        raise error("bad-index", f"say which `{entity.name}`", target.owner.span, hint=hint)
    body = scope.use(entity.triggers[trigger], target.name.span)
    formals = [(each.name, each.type) for each in body.formals[len(aimed.whose) :]]
    arguments = aimed.whose + names.arguments(
        given, formals, scope, f"`{trigger}`", node.target.span
    )

    delay, longest = _delay(node, scope)
    queue = [binder.type for binder in binders] + [types.Int(1, longest)]
    carried = sum(types.cells(each.type) for each in arguments)
    domains.within_limit([*queue, types.Int(1, max(1, carried))], (node.delay or node.name).span)
    hint = "only measures and tests can look inside a mechanism"
    place = access.Place("a link", access.kinds(access.WORLD | {"signal"}), access.CLOSE, hint=hint)
    access.police([fires, arguments, delay], place, scope.context)
    switch = types.array([binder.type for binder in binders], types.BOOL)
    tied = Variable(f"link {name}", "switch", switch, node.name.span)
    return model.Link(
        name, binders, fires, entity.name, body, arguments, delay, longest, tied, node.span
    )


def _delay(node: tree.Link, scope: Scope) -> tuple[terms.Term, int]:
    """A delay whose domain has no top fixes the length of the queue, so it must be constant."""
    if node.delay is None:
        return constants.number(1, node.span), 1
    type = infer(node.delay, scope).type
    if types.is_whole(type) and types.is_finite(type):
        longest = max(1, int(types.bounds(type)[1]))
    else:
        longest = domains.whole(node.delay, scope, "a delay with no bounded domain", 1)
    return fit(node.delay, types.Int(1, longest), scope, "the delay"), longest

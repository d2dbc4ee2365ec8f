"""Finds the parameters whose starting values are never used, so that varying them shows nothing."""

from .. import model, terms
from ..source import Span


def overwritten(checked: model.Model) -> dict[str, Span]:
    """Those that the protocol surely sets before the first step, with where it does."""
    opening: list[model.Statement] = []
    ways = [opening]
    early: list[object] = [checked.initial, checked.computed]
    for statement in checked.protocol:
        if not isinstance(statement, model.Phase):
            opening.append(statement)
            continue
        opening += [*statement.setup, model.Branch(statement.span, statement.count, ())]
        entries = list(model.entries(statement.entries))
        if (
            entries
            and isinstance(statement.count, terms.Const)
            and not any(e.probe for e in entries)
        ):
            ways = [[*opening, *checked.trials[each.trial].setup] for each in entries]
            early.append(statement.entries)
        break
    used = _read([early, [gamma.arguments for gamma in checked.gammas if gamma.memory]])
    found = [_set_first(way, used) for way in ways]
    return {name: span for name, span in found[0].items() if all(name in each for each in found)}


def _read(part: object) -> set[terms.Variable]:
    return {read.variable for read in terms.reads(*model.terms_in(part))}


def _set_first(block: list[model.Statement], used: set[terms.Variable]) -> dict[str, Span]:
    found: dict[str, Span] = {}
    for statement in block:
        if any(isinstance(each, model.Phase) for each in model.statements((statement,))):
            break
        used = used | _read(statement)
        match statement:
            case model.Set(variable=variable, indices=()) if variable not in used:
                found.setdefault(variable.name, statement.span)
    return found

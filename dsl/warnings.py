"""Finds what is legal and almost surely wrong."""

from . import tree
from .diagnostics import Diagnostic, in_order
from .experiment import Experiment
from .variants import name_of, name_span


def warnings(experiment: Experiment) -> tuple[Diagnostic, ...]:
    checked = [experiment.checked(levels) for levels in experiment.crossing]
    used = {each.declaration for found in checked for each in found.references}
    return in_order(
        Diagnostic("unused", f"nothing uses `{name_of(n)}`", name_span(n), severity="warning")
        for n in experiment.document.declarations
        if isinstance(n, tree.Param)
        and n.span.source == experiment.document.source
        and name_span(n) not in used
    )

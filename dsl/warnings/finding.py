"""Finds what is legal and almost surely wrong.

A warning is given only if it holds in every condition, since a control condition is meant to leave
something idle, and only for the spec's own text, since a variant need not use all of its base.
"""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from .. import model, terms, tree
from ..diagnostics import Diagnostic, in_order
from ..experiment import Experiment
from ..source import Span
from ..terms import Variable
from ..variants import name_of
from .constancy import constant

N = TypeVar("N", bound=tree.Node)
_NOUNS = {
    tree.Param: "parameter",
    tree.Define: "definition",
    tree.Data: "data file",
    tree.TrialType: "trial",
    tree.Mechanism: "mechanism",
}


def warnings(experiment: Experiment) -> tuple[Diagnostic, ...]:
    """Those of a valid experiment."""
    spec = _Spec(experiment)
    unfired = list(spec.unfired_triggers())
    found = [
        *unfired,
        *spec.unused_names(),
        *spec.idle_factors(),
        *spec.unsensed_signals(),
        *spec.idle_motors(),
        *spec.late_sets(),
        *spec.needless_ties(),
        *spec.arrows(),
        *constant(spec.models, spec.nodes, comparisons=not unfired),
    ]
    return in_order(each for each in found if spec.owns(each.span))


def _warning(code: str, message: str, span: Span, hint: str = "") -> Diagnostic:
    return Diagnostic(code, message, span, hint=hint, severity="warning")


def _read(parts: object) -> set[Span]:
    """The variables that parts of models read, by where they are declared."""
    return {each.variable.span for each in terms.reads(*model.terms_in(parts))}


def _commands(checked: model.Model) -> list[model.Set]:
    blocks = [checked.protocol, *(trial.setup for trial in checked.trials.values())]
    return [s for block in blocks for s in model.statements(block) if isinstance(s, model.Set)]


class _Spec:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.source = experiment, experiment.document.source
        self.models = list(
            {id(m): m for m in map(experiment.model, experiment.distinct())}.values()
        )
        self.every_node = list(tree.walk(*experiment.document.declarations))
        self.nodes = [node for node in self.every_node if self.owns(node.span)]
        set_here = {_root(n.target).span for n in self.every_node if isinstance(n, tree.Set)}
        uses = [r for levels in experiment.crossing for r in experiment.checked(levels).references]
        self.named = {each.declaration for each in uses}
        self.used = {each.declaration for each in uses if each.span not in set_here}

    def owns(self, span: Span) -> bool:
        return span.source.path == self.source.path

    def all(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes if isinstance(node, kind)]

    def variables(self, kind: str) -> Iterable[Variable]:
        found = (v.variable for m in self.models for v in m.initial + m.signals)
        return {each.span: each for each in found if each.kind == kind}.values()

    def unfired_triggers(self) -> Iterator[Diagnostic]:
        for entity in self.all(tree.Entity):
            for node in entity.members:
                if isinstance(node, tree.Trigger) and node.name.span not in self.used:
                    name = f"{entity.name.text}.{node.name.text}"
                    hint = f"add one, as in `link NAME: when CONDITION -> {name}`"
                    message = f"no link fires the trigger `{name}`"
                    yield _warning("unfired-trigger", message, node.name.span, hint)

    def unused_names(self) -> Iterator[Diagnostic]:
        """A file with no entities is a library, and one with no protocol may be a base for some."""
        if not any(each.entities for each in self.models):
            return
        kinds = [k for k in _NOUNS if k is not tree.TrialType or any(m.phases for m in self.models)]
        # Nothing looks inside an unbound mechanism, one in Python, or a value that is replaced.
        closed = [
            m for m in self.all(tree.Mechanism) if m.in_python or m.name.span not in self.used
        ]
        unchecked = {id(node) for each in closed for node in tree.walk(*each.parts)}
        replaced = [p for p in self.all(tree.Param) if p.name.text in self.experiment.settings]
        spared = {name_of(n) for p in replaced if p.value for n in tree.walk(p.value)}
        shown = {id(n) for m in self.all(tree.Mechanism) for n in m.parts if type(n) is tree.Define}
        for node in self.nodes:
            if type(node) not in (*kinds, tree.Let) or id(node) in unchecked or id(node) in shown:
                continue
            name: tree.Name = vars(node)["name"]
            if name.span in self.used or name.text in spared:
                continue
            if isinstance(node, tree.Let):
                hint = "`let` only names a value; `next` changes an attribute"
                yield _warning("unused", f"nothing uses `{name.text}`", name.span, hint)
            else:
                verb = (
                    "is set, but nothing reads it" if name.span in self.named else "is never used"
                )
                yield _warning(
                    "unused", f"the {_NOUNS[type(node)]} `{name.text}` {verb}", name.span
                )

    def idle_factors(self) -> Iterator[Diagnostic]:
        for node in self.all(tree.Factor):
            changes = any(level.declarations for level in node.levels)
            if len(node.levels) > 1 and not changes and node.name.span not in self.used:
                message = f"the levels of `{node.name.text}` do not differ in anything"
                hint = f"give a level changes in braces, or read it: `if {node.name.text} == ...`"
                yield _warning("unused", message, node.name.span, hint)

    def unsensed_signals(self) -> Iterator[Diagnostic]:
        """An entity with motors may be driven from Python, which gets all that it senses."""
        sensed = {each.span for m in self.models for e in m.entities for each in e.sensed}
        driven = {each.owner for each in self.variables("motor")}
        emits = {node.name.span: node.modality.text for node in self.all(tree.Emit)}
        for signal in self.variables("signal"):
            if signal.span in self.used or signal.span in sensed:
                continue
            if signal.span in emits:
                hint = f"add `senses {emits[signal.span]}` to the entity that should"
                message = f"nobody senses the signal `{signal.name}`, and nothing reads it"
                yield _warning("unsensed-signal", message, signal.span, hint)
            elif signal.owner not in driven or self._learns(signal.owner):
                hint = "a mechanism sees only the arguments of its `gamma`"
                message = f"nothing reads the signal `{signal.name}`"
                yield _warning("unsensed-signal", message, signal.span, hint)

    def _learns(self, entity: str) -> bool:
        given = [g.arguments for m in self.models for g in m.gammas if g.entity == entity]
        return any(each.variable.kind == "signal" for each in terms.reads(*model.terms_in(given)))

    def idle_motors(self) -> Iterator[Diagnostic]:
        motors = list(self.variables("motor"))
        parts = [
            [v for k, v in vars(m).items() if k not in ("tests", "inputs")] for m in self.models
        ]
        read = _read(parts) if motors else set()
        chosen = {motor.span for m in self.models for g in m.gammas for motor, _ in g.motors}
        protocols, told = self.all(tree.Protocol), set()
        for motor in motors:
            if motor.span not in read:
                hint = "read it in an `action`, a link or a measure"
                message = f"the motor `{motor.name}` has no effect"
                yield _warning("idle-motor", message, motor.span, hint)
            if (
                motor.span in chosen
                or motor.owner in told
                or not any(m.phases for m in self.models)
            ):
                continue
            told.add(motor.owner)
            message = f"`{motor.owner}` has no mechanism, so its motors will only ever rest"
            hint = f"give it one, as in `gamma {motor.owner} = random`"
            span = protocols[0].span if protocols and not self.owns(motor.span) else motor.span
            yield _warning("no-mechanism", message, span, hint)

    def late_sets(self) -> Iterator[Diagnostic]:
        """Initial values are worked out at the start and at resets, before any command."""
        late: dict[Span, Diagnostic | None] = {}
        for m in self.models:
            sets = [each for each in _commands(m) if each.variable.kind == "param"]
            early = [v for v in m.computed + m.initial if v.variable.kind != "motor"] * bool(sets)
            if not (first := {span: v.variable for v in early for span in _read(v)}):
                late |= dict.fromkeys(each.span for each in sets)
                continue
            others = [v for k, v in vars(m).items() if k not in ("computed", "initial", "tests")]
            read = _read([others, [v for v in m.initial if v.variable.kind == "motor"]])
            for each in sets:
                reader = None if each.variable.span in read else first.get(each.variable.span)
                if not reader or late.get(each.span, True) is None:
                    late[each.span] = None
                    continue
                until = "" if reader.kind == "param" or not m.trials else " until the next reset"
                late[each.span] = Diagnostic(
                    "late-set",
                    f"setting `{each.variable.name}` here changes nothing{until}",
                    each.span,
                    hint=f"set `{reader.name}` itself",
                    related=((reader.span, "only starting values read it, such as this one's"),),
                    severity="warning",
                )
        return filter(None, late.values())

    def needless_ties(self) -> Iterator[Diagnostic]:
        commands = [n for n in self.every_node if isinstance(n, tree.Command)]
        cut = {name_of(_root(t)) for n in commands if n.verb == "cut" for t in n.targets}
        for target in (t for n in commands if n.verb == "tie" for t in n.targets):
            if (name := name_of(_root(target))) not in cut:
                hint = f"links start tied; to start without it, first `cut {name}`"
                yield _warning("never-cut", f"link `{name}` is never cut", target.span, hint)

    def arrows(self) -> Iterator[Diagnostic]:
        for node in self.all(tree.Binary):
            at = node.right.span.start
            if node.operator == "<" and self.source.text[at - 1 : at + 1] == "<-":
                message = f"this asks whether `{node.left.span.text}` is less than a negative value"
                hint = "to compare, write `< -`; to give a value, use `next` or `let` with `=`"
                yield _warning("arrow", message, Span(self.source, at - 1, at + 1), hint)


def _root(target: tree.Node) -> tree.Node:
    return _root(target.array) if isinstance(target, tree.Index) else target

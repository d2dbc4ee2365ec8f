"""Checks the protocol: phases, trials, endings, criteria and resets."""

from collections.abc import Mapping, Sequence
from functools import partial

from .. import limits, model, terms, tree, types
from ..diagnostics import error, unknown
from ..terms import Binder, Term, Terms, Variable
from ..types import Int
from ..variants import duplicate
from . import access, commands, domains, measures, names, statements
from .access import Place, kinds, police
from .commands import Commands
from .entities import Entity, Instance
from .expressions import condition, fit
from .scope import Context, Lazy, Scope

_STATE = ("attribute", "timer")


def phase_nodes(
    nodes: tree.Nodes | None, context: Context, suffix: str = ""
) -> dict[str, tree.Phase]:
    """The phases by name, in order. Each round of a `repeat` has its own, as `name_1` and so on."""
    found: dict[str, tree.Phase] = {}
    for node in nodes or ():
        with context.attempt():
            parts = []
            if isinstance(node, tree.Phase):
                parts = [{node.name.text + suffix: node}]
            elif isinstance(node, tree.If):
                parts = [phase_nodes(arm, context, suffix) for arm in (node.then, node.otherwise)]
            elif isinstance(node, tree.Repeat):
                parts = [phase_nodes(node.body, context, each) for each in _rounds(node, suffix)]
            for name, phase in (pair for part in parts for pair in part.items()):
                if name in found:
                    raise duplicate(f"phase `{name}`", phase.name.span, found[name].name.span)
                found[name] = phase
    return found


def _rounds(node: tree.Repeat, suffix: str) -> list[str]:
    text = node.count.text if isinstance(node.count, tree.Number) else ""
    if suffix:
        raise error("misplaced", "one `repeat` of phases cannot stand in another", node.count.span)
    if not (text.isdigit() and len(text) < 9 and 1 <= int(text) <= limits.ROUNDS):
        message = f"phases are repeated a written number of times, from 1 to {limits.ROUNDS}"
        raise error("not-constant", message, node.count.span)
    return [f"_{number + 1}" for number in range(int(text))]


class Protocol:
    def __init__(
        self,
        trial_types: Sequence[tree.TrialType],
        scope: Scope,
        entities: Mapping[str, Entity],
        commands: Commands,
    ) -> None:
        self.scope, self.context, self.entities, self.commands = (
            scope,
            scope.context,
            entities,
            commands,
        )
        self.trials = {
            node.name.text: Lazy(
                self.context, node.name, partial(self._trial, node.name.text, node)
            )
            for node in trial_types
        }
        self.named = list(self.trials)

    def block(self, nodes: tree.Nodes | None) -> model.Block:
        found: list[model.Statement] = []
        for node in nodes or ():
            with self.context.attempt():
                if isinstance(node, tree.Phase):
                    found.append(self._phase(node))
                elif isinstance(node, tree.If):
                    arms = self.block(node.then), self.block(node.otherwise)
                    test = condition(node.condition, self.scope)
                    police(test, commands.PLACE, self.context)
                    found.append(model.Branch(node.span, test, *arms))
                elif isinstance(node, tree.Repeat):
                    for suffix in _rounds(node, self.context.round):
                        self.context.round = suffix
                        found += self.block(node.body)
                    self.context.round = ""
                elif isinstance(node, tree.Let):
                    raise statements.misplaced(node)
                else:
                    found += self._setup((node,), self.scope)
        return tuple(found)

    def _setup(self, nodes: tree.Nodes, scope: Scope) -> model.Block:
        block = statements.block(nodes, scope, self.commands)
        police(block, commands.PLACE, self.context)
        return block

    def _limit(self, node: tree.Limit | tree.Endless, what: str) -> tree.Limit:
        if isinstance(node, tree.Endless):
            unit = "trials" if what == "phase" else "steps"
            hint = f"give it a cap, as in `for 100 {unit} or until ...`"
            raise error("endless", f"this {what} might never end", node.span, hint=hint)
        if node.unit.removesuffix("s") not in (("step", "trial") if what == "phase" else ("step",)):
            units = "steps or trials" if what == "phase" else "steps"
            raise error("misplaced", f"a {what} is counted in {units}", node.span)
        if node.every and (node.unit.startswith("step") or not node.until):
            raise error(
                "misplaced", "`every` follows the `until` of a phase of trials", node.every.span
            )
        return node

    def _count(self, node: tree.Node, scope: Scope, what: str, least: int = 1) -> Term:
        term = fit(node, Int(least, limits.STEPS), scope, what)
        if isinstance(term, terms.Const) and not term.value:
            raise error("out-of-domain", f"{what} must be at least 1", node.span)
        police(term, commands.PLACE, self.context)
        return term

    def _until(self, node: tree.Node | None, scope: Scope, place: Place) -> Term | None:
        if node is None:
            return None
        term = condition(node, scope)
        if isinstance(term, terms.Const) and not term.value:
            raise error("endless", "this can never hold", node.span)
        police(term, place, self.context)
        return term

    def _phase(self, node: tree.Phase) -> model.Phase:
        number, body = self.scope.phase(node.name), node.body or ()
        name = self.context.phases.labels[number]
        limit = self._limit(node.limit, "phase")
        count = self._count(limit.count, self.scope, f"the length of `{name}`", 0)
        if node.stop and not limit.until:
            raise error("misplaced", "`else stop` follows `until`", node.name.span)
        if limit.unit.startswith("step"):
            if node.shuffled:
                raise error("misplaced", "only trials can be shuffled", node.name.span)
            place = Place("the `until` of a phase", kinds(access.EVERYTHING), access.CLOSE, False)
            until = self._until(limit.until, self.scope, place)
            setup = self._setup(body, self.scope)
            return model.Phase(
                node.span, name, number, "step", count, setup, until, None, bool(node.stop)
            )
        first = next((at for at, each in enumerate(body) if _has_trials(each)), None)
        if first is None:
            hint = "add one, as in `trial for 10 steps`"
            raise error("missing-value", f"phase `{name}` has no trial", node.name.span, hint=hint)
        setup = self._setup(body[:first], self.scope)
        entries = self._entries(body[first:], self.scope, name, [])
        return model.Phase(
            node.span, name, number, "trial", count, setup,
            self._criterion(limit.until, number, entries),
            self._count(limit.every, self.scope, "`every`") if limit.every else None,
            bool(node.stop), bool(node.shuffled), entries,
        )  # fmt: skip

    def _criterion(
        self, node: tree.Node | None, phase: int, entries: tuple[model.Entry | model.Round, ...]
    ) -> Term | None:
        used = [self.trials[each.trial].get() for each in model.entries(entries) if not each.probe]

        def may_read(variable: Variable) -> bool:
            if variable.kind in _STATE:
                return all(variable in trial.kept for trial in used)
            return variable.kind in access.FIXED | {"clock", "memory", "argument"}

        hint = "it is read after the reset; measure this `per trial`, and use `last(MEASURE)`"
        scope = measures.summarising(self.scope, measures.Summary(phase=phase, probe=self._probe))
        return self._until(node, scope, Place("a criterion", may_read, 0, False, hint))

    def _probe(self, node: tree.Node, scope: Scope) -> tuple[str, Terms]:
        name, given = names.split_call(node)
        return self._use(name, given, node, scope)

    def _use(
        self, name: tree.Node, given: tree.Nodes, node: tree.Node, scope: Scope
    ) -> tuple[str, Terms]:
        text = name.text if isinstance(name, tree.Name) else name.span.text
        if text not in self.named:
            raise unknown(f"there is no trial `{text}`", text, name.span, self.named)
        trial = scope.use(self.trials[text], name.span)
        formals = [(each.name.rpartition(".")[2], each.type) for each in trial.formals]
        arguments = names.arguments(given, formals, scope, f"trial `{text}`", node.span)
        police(arguments, commands.PLACE, self.context)
        return text, arguments

    def _entries(
        self, nodes: tree.Nodes, scope: Scope, phase: str, around: list[types.Type]
    ) -> tuple[model.Entry | model.Round, ...]:
        found: list[model.Entry | model.Round] = []
        for node in nodes:
            match node:
                case tree.Trial(kind, name, given):
                    found.append(
                        model.Entry(*self._use(name, given or (), node, scope), kind == "probe")
                    )
                case tree.InlineTrial(kind, name):
                    key = f"{phase}.{name.text if name else len(self.trials)}"
                    called = name or tree.Name(key, span=node.span)
                    if key in self.trials:
                        raise duplicate(
                            f"trial `{called.text}`", called.span, self.trials[key].name.span
                        )
                    self.trials[key] = Lazy(self.context, called, partial(self._trial, key, node))
                    self.trials[key].get()
                    found.append(model.Entry(key, (), kind == "probe"))
                case tree.For(body=body) | tree.Repeat(body=body) if _has_trials(node):
                    inner = scope.child()
                    if isinstance(node, tree.For):
                        binders = domains.bind(node.binders, inner)
                    else:
                        binders = [
                            Binder("_", Int(1, domains.whole(node.count, scope, "the count", 1)))
                        ]
                    deeper = around + [binder.type for binder in binders]
                    domains.within_limit(deeper, node.span, unit="trials")
                    entries = self._entries(body, inner, phase, deeper)
                    for binder in reversed(binders):
                        entries = (model.Round(binder, entries),)
                    found += entries
                case tree.If() if _has_trials(node):
                    hint = "put `if` around whole phases, or give the trial an argument"
                    raise error(
                        "misplaced", "trials cannot stand inside `if`", node.span, hint=hint
                    )
                case _:
                    hint = "move it above the first trial, into a trial, or into a phase of its own"
                    raise error("misplaced", "only trials can follow a trial", node.span, hint=hint)
        return tuple(found)

    def _trial(self, name: str, node: tree.TrialType | tree.InlineTrial) -> model.TrialType:
        scope, body = self.scope.child(), node.body or ()
        formals = statements.stored_formals(getattr(node, "formals", ()), scope, name)
        limit = self._limit(node.limit, "trial")
        resets = [each for each in body if isinstance(each, tree.Reset)]
        if len(resets) > 1:
            raise duplicate("`reset`", resets[1].span, resets[0].span)
        reset = resets[0].body if resets else ()
        verbs = {
            v: [n for n in reset if isinstance(n, tree.Command) and n.verb == v]
            for v in ("keep", "forget")
        }
        kept: set[Variable] = set()
        kept_entities: set[str] = set()
        for each in (target for command in verbs["keep"] for target in command.targets):
            with self.context.attempt():
                kept.update(self._kept(each, scope, kept_entities))
        special = statements.writes(lambda v, _: v.kind in _STATE, "a reset writes attributes")
        writes = statements.block(
            tuple(each for each in reset if each not in verbs["keep"] + verbs["forget"]),
            scope,
            special,
        )
        police(writes, Place("a reset", kinds(access.EVERYTHING - {"argument"})), self.context)
        stage = model.Body(f"reset after {name}", writes, resets[0].span if resets else node.span)
        access.police_writes([stage], self.context)
        ending = Place(
            "the `until` of a trial",
            kinds(access.EVERYTHING - {"argument"}),
            access.MECHANISMS,
            False,
        )
        return model.TrialType(
            name=name,
            formals=formals,
            setup=self._setup(
                tuple(each for each in body if not isinstance(each, tree.Reset)), scope
            ),
            cap=self._count(limit.count, scope, "the length of the trial"),
            until=self._until(limit.until, scope, ending),
            reset=stage,
            forgetting=self._setup(tuple(verbs["forget"]), scope),
            kept=frozenset(kept),
            kept_entities=frozenset(kept_entities),
        )

    def _kept(self, node: tree.Node, scope: Scope, whole: set[str]) -> list[Variable]:
        found = names.resolve(node, scope)
        if isinstance(found, Instance) and not found.whose:
            whole.add(found.entity.name)
            return found.entity.variables(*_STATE)
        if isinstance(found, terms.Read) and found.variable.kind in _STATE:
            return [found.variable]
        hint = "to keep part of one, write `next x[i] = x[i]`"
        raise error(
            "type-mismatch", "`keep` names whole entities or attributes", node.span, hint=hint
        )


def _has_trials(node: tree.Node) -> bool:
    return any(isinstance(each, tree.Trial | tree.InlineTrial) for each in tree.walk(node))

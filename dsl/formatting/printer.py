"""Writes a syntax tree as text: how each kind of node is spelt, and where it may break."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from .. import tree as t
from .layout import HARD, SOFT, SPACE, Comma, Doc, Group, Indent, Line, Word, render

# How tightly each form binds, as in the grammar.
_ANY, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGNED, _POWER, _OPERAND = range(10)
_BINDING = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "^": _POWER} | dict.fromkeys(
    ["*", "/", "div", "mod"], _PRODUCT
)
_UNITS = {"step", "steps", "trial", "trials", "phase", "run"}
_BRACKETED = t.Match | t.Call | t.Array | t.SetOf | t.Joint | t.Index
_SECTIONS = (
    *(t.Entity, t.Rule, t.Action, t.Trigger, t.Mechanism, t.Update),
    *(t.Protocol, t.TrialType, t.Factor, t.View, t.Test, t.Claim),
)


def unparse(node: t.Node) -> str:
    """Text that parses back to an equal node. Only a whole spec ends with a line end."""
    text = render(document(node))
    return f"{text}\n" if text and isinstance(node, t.Spec) else text


def document(root: t.Node, enclosed: Collection[int] = ()) -> Doc:
    """`enclosed` has the `id` of each node that is to keep brackets which it does not need."""
    printer = _Printer(enclosed)
    # From the leaves up, so that a deep tree needs no deep recursion.
    for node in reversed(list(t.walk(root))):
        printer.docs[id(node)] = printer.spell(node)
    return printer.docs[id(root)]


def _binding(node: t.Node) -> int:
    match node:
        case t.Conditional() | t.Map():
            return _ANY
        case t.Binary(operator=operator) | t.Membership(operator=operator):
            return _BINDING.get(operator, _COMPARISON)
        case t.Unary(operator):
            return _NOT if operator == "not" else _SIGNED
    return _OPERAND


def _joined(separator: Doc, docs: Iterable[Doc]) -> list[Doc]:
    return [part for doc in docs for part in (separator, doc)][1:]


def _hang(*parts: Doc, hugs: bool = False) -> Doc:
    """A space and the parts, which move to an indented line of their own if need be."""
    return Group(Indent([SPACE, *parts]), hugs=hugs)


def _within(brackets: str, body: Doc, edge: Line = SOFT) -> Doc:
    return [brackets[0], Indent([edge, body]), edge, brackets[1]] if body else list(brackets)


def _is_plain(node: t.Node) -> bool:
    return isinstance(node.operand if isinstance(node, t.Unary) else node, t.Name | t.Number)


def _unit(count: t.Node, word: str) -> str:
    return f" {word}" if isinstance(count, t.Number) and count.text == "1" else f" {word}s"


class _Printer:
    def __init__(self, enclosed: Collection[int]) -> None:
        self.enclosed = enclosed
        self.docs: dict[int, Doc] = {}

    def of(self, node: t.Node | str, binding: int = _ANY) -> Doc:
        """A child, in parentheses if it binds more loosely than its place needs."""
        if isinstance(node, str):
            return node
        doc = self.docs[id(node)]
        if id(node) in self.enclosed or _binding(node) < binding:
            return Group(_within("()", doc))
        return doc

    def after(self, words: str, node: t.Node | str | None, binding: int = _ANY) -> Doc:
        return [] if node is None else [words, self.of(node, binding)]

    def clause(self, words: str, node: t.Node | str | None, binding: int = _ANY) -> Doc:
        return [] if node is None else _hang(self.after(words, node, binding))

    def value(self, sign: str, node: t.Node | None, binding: int = _ANY) -> Doc:
        if node is None:
            return []
        hugs = isinstance(node, _BRACKETED) or id(node) in self.enclosed
        return [sign, _hang(self.of(node, binding), hugs=hugs)]

    def series(self, nodes: Sequence[t.Node] | None, words: str = " ", joint: str = ",") -> Doc:
        """A list with no brackets around it."""
        if not nodes:
            return []
        before, behind = (joint, "") if joint == "," else ("", f"{joint} ")
        rest = [[before, _hang(behind, self.of(node))] for node in nodes[1:]]
        return [words, self.of(nodes[0]), rest]

    def listed(
        self,
        brackets: str,
        nodes: Sequence[t.Node] | None,
        edge: Line = SOFT,
        binding: int = _ANY,
        comma: bool = True,
    ) -> Doc:
        if nodes is None:
            return []
        docs = [self.of(node, binding) for node in nodes]
        if all(map(_is_plain, nodes)):
            body = docs[:1] + [[",", Group([SPACE, doc])] for doc in docs[1:]]
        else:
            body = _joined([",", Line(" ", optional=True)], docs)
        if comma and nodes and not isinstance(nodes[0], t.Generator):
            body.append(Comma())
        roomy = len(nodes) > 2 and isinstance(nodes[0], t.Arm)
        return Group(_within(brackets, body, edge), roomy=roomy)

    def head(
        self,
        words: Doc,
        name: t.Name,
        dimensions: t.Nodes = (),
        domain: t.Node | None = None,
        formals: t.Nodes = (),
    ) -> Doc:
        return [
            [words, self.of(name), self.listed("()", formals or None)],
            self.listed("[]", dimensions or None, binding=_SUM, comma=False),
            self.after(": ", domain, _SUM),
        ]

    def stacked(self, nodes: Sequence[t.Node], top: bool = False) -> Doc:
        docs = [self.docs[id(node)] for node in nodes[:1]]
        for pair in pairwise(nodes):
            apart = any(isinstance(node, _SECTIONS) for node in pair)
            apart |= top and type(pair[0]) is not type(pair[1])
            docs += [Line(None, blank=apart), self.docs[id(pair[1])]]
        return docs

    def braced(self, nodes: Sequence[t.Node]) -> Doc:
        return [" ", _within("{}", self.stacked(nodes), SPACE)]

    def block(self, nodes: Sequence[t.Node] | None) -> Doc:
        return [] if nodes is None else Group(self.braced(nodes), roomy=bool(nodes))

    def continued(self, node: t.Node) -> Doc | None:
        """The `if` after an `else`, out of its group so that the whole chain breaks as one."""
        doc = self.docs[id(node)]
        chains = isinstance(node, t.If | t.Conditional) and id(node) not in self.enclosed
        return [" ", doc.body] if chains and isinstance(doc, Group) else None

    def spell(self, node: t.Node) -> Doc:
        for part in (self.expression, self.statement, self.world, self.experiment):
            if (doc := part(node)) is not None:
                return doc
        raise NotImplementedError(f"no layout for {type(node).__name__}")

    def expression(self, node: t.Node) -> Doc | None:
        of = self.of
        match node:
            case t.Name(text) | t.Number(text) | t.Row(text) | t.Boolean(text):
                return Word(text)
            case t.Text(text):
                return Word(f'"{text}"')
            case t.Field(owner, name):
                return [of(owner), ".", of(name)]
            case t.Index(array, indices):
                return [of(array), self.listed("[]", indices)]
            case t.Call(function, arguments):
                return [of(function), self.listed("()", arguments)]
            case t.During(measure, phase):
                return [of(measure), " during ", of(phase)]
            case t.Unary(operator, operand):
                return ["not " if operator == "not" else operator, of(operand, _binding(node))]
            case t.Binary(left, "^", right):
                return [of(left, _OPERAND), " ^ ", of(right, _SIGNED)]
            case t.Binary(left, operator, right) | t.Membership(left, operator, right):
                level = _binding(node)
                hugs = level == _COMPARISON and isinstance(right, _BRACKETED)
                rest = _hang(f"{operator} ", of(right, level + 1), hugs=hugs)
                return [of(left, level + (level == _COMPARISON)), rest]
            case t.Conditional(condition, then, otherwise):
                last = self.continued(otherwise) or self.value("", otherwise)
                first = _hang("then ", of(then), hugs=isinstance(then, _BRACKETED))
                chain = isinstance(otherwise, t.Conditional)
                return Group(["if ", of(condition), first, SPACE, "else", last], roomy=chain)
            case t.Match(subject, arms):
                return ["match ", of(subject), " ", self.listed("{}", arms, SPACE)]
            case t.Arm(pattern, value) | t.Key(pattern, value):
                return [of(pattern, _SUM), self.value(" ->", value)]
            case t.Joint(parts):
                return self.listed("()", parts, comma=False)
            case t.Array(items):
                return self.listed("[]", items)
            case t.Named(name, value):
                return [of(name), self.value(":", value)]
            case t.Sampled(value, condition):
                return [of(value), self.clause("when ", condition)]
            case t.Binder(name, domain):
                return [of(name), " in ", of(domain, _SUM)]
            case t.Generator(value, binders, condition):
                where: Doc = [] if condition is None else Group([SPACE, "where ", of(condition)])
                return [of(value), Group([SPACE, self.series(binders, "for ")]), where]
            case t.Map(rows, keys):
                return [
                    [[of(row), HARD] for row in rows],
                    "legend ",
                    self.listed("{}", keys, SPACE),
                ]
            case t.Range(low, high):
                return [of(low, _SUM), "..", of(high, _SUM)]
            case t.SetOf(items):
                return self.listed("{}", items)
            case t.Bounded(base, bounds):
                return [of(base, _SUM), " in ", of(bounds)]
            case t.HalfBounded(base, operator, bound):
                return [of(base, _SUM), f" {operator} ", of(bound, _SUM)]
            case t.Formal(name, dimensions, domain):
                return self.head("", name, dimensions, domain)
        return None

    def statement(self, node: t.Node) -> Doc | None:
        of, block, clause = self.of, self.block, self.clause
        match node:
            case t.Let(target, value) | t.Next(target, value) | t.Set(target, value):
                return [f"{type(node).__name__.lower()} ", of(target), self.value(" =", value)]
            case t.If(condition, then, otherwise):
                parts = ["if ", of(condition), self.braced(then)]
                if otherwise is not None:
                    chain = self.continued(otherwise[0]) if len(otherwise) == 1 else None
                    parts += [" else", chain or self.braced(otherwise)]
                return Group(parts, roomy=True)
            case t.For(binders, body):
                return [self.series(binders, "for "), block(body)]
            case t.Repeat(count, body):
                return ["repeat ", of(count, _SUM), " times", block(body)]
            case t.Command(verb, targets):
                return [verb, self.series(targets)]
            case t.Reset(body):
                return ["reset", block(body)]
            case t.Limit(count, unit, until, every):
                spaced = _hang("every ", of(every, _SUM), _unit(every, "trial")) if every else []
                return ["for ", of(count, _SUM), f" {unit}", clause("or until ", until), spaced]
            case t.Endless(until):
                return ["until ", of(until)]
            case t.Phase(name, limit, shuffled, stop, body):
                ending = [clause("", shuffled), clause("else ", stop)]
                return ["phase ", of(name), " ", of(limit), ending, block(body)]
            case t.Trial(kind, name, arguments):
                return [f"{kind} ", of(name), self.listed("()", arguments)]
            case t.InlineTrial(kind, label, limit, body):
                return [kind, self.after(" ", label), " ", of(limit), block(body)]
            case t.Given(target, value):
                return [of(target), self.value(" =", value)]
            case t.Step(givens, drawing):
                draws = _hang(self.series(drawing, "drawing ")) if drawing else []
                return ["step", self.series(givens), draws]
            case t.Expect(condition, within):
                return ["expect ", of(condition), clause("within ", within, _SUM)]
        return None

    def world(self, node: t.Node) -> Doc | None:
        of, block, clause, head = self.of, self.block, self.clause, self.head
        match node:
            case t.Spec(header, declarations):
                return self.stacked([header, *declarations] if header else declarations, top=True)
            case t.Header(name, title, base):
                return ["world ", of(name), clause("", title), clause("extends ", base)]
            case t.Use(file):
                return ["use ", of(file)]
            case t.TypeName(name, dimensions, domain):
                return [head("type ", name, dimensions), self.value(" =", domain, _SUM)]
            case t.Param(name, dimensions, domain, default):
                return [head("param ", name, dimensions, domain), self.value(" =", default)]
            case t.Define(name, formals, dimensions, domain, value):
                return [head("define ", name, dimensions, domain, formals), self.value(" =", value)]
            case t.Data(name, file, columns):
                return [
                    "data ",
                    of(name),
                    " from ",
                    of(file),
                    " ",
                    self.listed("{}", columns, SPACE),
                ]
            case t.TimeStep(value):
                return ["time step ", of(value)]
            case t.Entity(name, dimensions, members):
                return [head("entity ", name, dimensions), block(members)]
            case t.Attribute(kind, name, dimensions, domain, value):
                return [head(f"{kind} ", name, dimensions, domain), self.value(" =", value)]
            case t.Rule(label, body) | t.Action(label, body):
                return [type(node).__name__.lower(), self.after(" ", label), block(body)]
            case t.Trigger(name, formals, steps) | t.Briefing(name, formals, steps):
                return [
                    head(f"{type(node).__name__.lower()} ", name, formals=formals),
                    block(steps),
                ]
            case t.Emit(modality, name, dimensions, domain, value):
                signal = head(["emit ", of(modality), "."], name, dimensions, domain)
                return [signal, self.value(" =", value)]
            case t.Sense(name, dimensions, domain, value):
                return [head("sense ", name, dimensions, domain), self.value(" =", value)]
            case t.Senses(name, sources):
                return ["senses ", of(name), self.series(sources, " from ")]
            case t.Rate(name, dimensions, value, noise):
                rate = [head("rate ", name, dimensions), self.value(" =", value)]
                return [rate, clause("noise ", noise)]
            case t.Link(name, dimensions, source, condition, target, delay):
                late = _hang("after ", of(delay, _SUM), _unit(delay, "step")) if delay else []
                cause = [clause("", source), clause("when ", condition)]
                return [head("link ", name, dimensions), ":", cause, clause("-> ", target), late]
            case t.Gamma(entity, mechanism, arguments, per_motor):
                call = _hang(of(mechanism), self.listed("()", arguments), hugs=True)
                return ["gamma ", of(entity), " =", call, clause("", per_motor)]
            case t.Mechanism(name, in_python, parts):
                return ["mechanism ", of(name), self.after(" ", in_python), block(parts)]
            case t.Memory(name, dimensions, domain, value, holding):
                size = _hang("holding ", of(holding, _SUM), " cells") if holding else []
                return [head("memory ", name, dimensions, domain), self.value(" =", value), size]
            case t.Update(kind, body):
                return [kind, block(body)]
            case t.Choose(value):
                return self.value("choose", value)
        return None

    def experiment(self, node: t.Node) -> Doc | None:
        of, block, clause, head = self.of, self.block, self.clause, self.head
        match node:
            case t.Protocol(body):
                return ["protocol", block(body)]
            case t.TrialType(name, formals, limit, steps):
                return [head("trial ", name, formals=formals), _hang(of(limit)), block(steps)]
            case t.Measure(name, dimensions, value, condition, period):
                measure = [head("measure ", name, dimensions), self.value(" =", value)]
                return [measure, clause("when ", condition), clause("", period)]
            case t.Period(count, unit, phases):
                # Straight after `per`, a name such as `trials` would be read as the unit.
                names = {n.text for n in t.walk(count) if isinstance(n, t.Name)} if count else set()
                size = self.after(" ", count, _OPERAND + 1 if names & _UNITS else _SUM)
                return ["per", size, f" {unit}", self.series(phases, " during ")]
            case t.Factor(name, matched, levels):
                bare = all(level.declarations is None for level in levels)
                body_doc = [" ", self.listed("{}", levels, SPACE)] if bare else block(levels)
                return ["factor ", of(name), self.after(" ", matched), body_doc]
            case t.Level(name, None):
                return of(name)
            case t.Level(name, tuple(declarations)):
                return [of(name), Group(self.braced(declarations))]
            case t.Sweep(name, values, step):
                swept = ["sweep ", of(name), self.value(" =", values, _SUM)]
                return [swept, clause("by ", step, _SUM)]
            case t.Replicates(count):
                return ["replicates ", of(count, _SUM)]
            case t.Remove(kind, what):
                return ["remove ", of(kind), " ", of(what)]
            case t.Condition(name, setting):
                return [of(name), self.after(" = ", setting, _SUM)]
            case t.Among(value, conditions):
                return ["(", of(value), self.conditions(conditions), ")"]
            case t.Side(value, conditions):
                return [of(value, _SUM), self.conditions(conditions)]
            case t.Relation(operator, side):
                return [f"{operator} ", of(side)]
            case t.Between(bounds):
                return ["in ", of(bounds)]
            case t.Claim():
                title = [f"{node.kind} ", of(node.title), self.conditions(node.conditions), ":"]
                parts = [of(each) for each in node.relations]
                parts += [self.after("within ", node.within, _SUM), self.after("by ", node.method)]
                parts += [self.after("at ", node.level, _SUM), self.after("", node.not_reproduced)]
                return [title, _hang(of(node.first), [Group([SPACE, p]) for p in parts if p])]
            case t.View(name, dimensions, layers):
                return [head("view ", name, dimensions), block(layers)]
            case t.Layer(kind, symbol, by, colour, condition):
                return [
                    f"{kind} ",
                    of(symbol),
                    self.after(" by ", by, _SUM),
                    self.after(" in ", colour),
                    clause("when ", condition),
                ]
            case t.Shade(value):
                return self.value("shade", value)
            case t.Test(title, conditions, using, fault, body):
                helpers = _hang(self.series(using, "with ")) if using else []
                terms = [self.conditions(conditions), helpers, clause("fails with ", fault)]
                return ["test ", of(title), terms, block(body)]
        return None

    def conditions(self, nodes: t.Nodes) -> Doc:
        return _hang(self.series(nodes, "for ", "and")) if nodes else []

"""Describes the model in words: its entities, links and learners."""

from collections.abc import Iterator

from ...dsl import catalogue
from ...dsl import tree as t
from ...dsl.variants import kind_of, name_of
from ..numbers import counted
from .wording import amount, code, condition, domain, each, effects, sentence, series, value


def world(nodes: t.Nodes, borrowed: t.Nodes) -> Iterator[str]:
    """Paragraphs."""
    entities = [node for node in nodes if isinstance(node, t.Entity)]
    names = series(code(entity.name) for entity in entities)
    opening = [
        f"The world holds {counted(len(entities), 'entity', 'entities')}"
        + f", {names}" * bool(names)
    ]
    opening.append(
        "time passes in steps. In each, rules run first, and then any triggers that links have"
        " queued. Signals are then sensed, learners learn and choose, and their actions take effect"
    )
    opening += [
        f"a step lasts {code(n.value)} units of time" for n in nodes if isinstance(n, t.TimeStep)
    ]
    yield " ".join(map(sentence, opening))
    kinds = [
        f"{code(node.name)} is {domain(node.domain)}{each(node.dimensions)}"
        for node in nodes
        if isinstance(node, t.TypeName) and node.domain
    ]
    if kinds:
        yield f"Among the types of values, {series(kinds)}."
    for entity in entities:
        many = f" comes in one instance{each(entity.dimensions)}. Each" * bool(entity.dimensions)
        state = [_stored(m) for m in entity.members if isinstance(m, t.Attribute)]
        has = f"has {series(state)}" if state else "has no state of its own"
        rest = (_member(m) for m in entity.members if not isinstance(m, t.Attribute))
        yield " ".join([f"The entity {code(entity.name)}{many} {has}.", *map(sentence, rest)])
    if links := [sentence(_link(node)) for node in nodes if isinstance(node, t.Link)]:
        yield " ".join(links)
    for node in nodes:
        if isinstance(node, t.Gamma):
            yield f"{sentence(learner(node))} {about(node, nodes + borrowed)}".strip()
    tables = [code(node.name) for node in nodes if isinstance(node, t.Data)]
    defined = [code(node.name) for node in nodes if isinstance(node, t.Define)]
    notes = [f"the values of {series(tables)} are read from files"] * bool(tables)
    notes += [f"the spec, which is given below, defines {series(defined)}"] * bool(defined)
    if notes:
        yield " ".join(map(sentence, notes))


def _stored(node: t.Attribute) -> str:
    article = "an attribute" if node.kind == "attribute" else f"a {node.kind}"
    start = "at rest" if node.kind == "motor" else "initially"
    facts = f"{domain(node.domain)}; {start} {value(node.value)}"
    return f"{article} {code(node.name)}{each(node.dimensions)} ({facts})"


def _member(node: t.Node) -> str:
    match node:
        case t.Rule(name, body):
            return f"at every step, by its rule {code(name)}, {effects(body) or 'nothing happens'}"
        case t.Action(_, body):
            return f"when it acts, {effects(body) or 'nothing happens'}"
        case t.Trigger(name, formals, body):
            given = f" with {series(code(f.name) for f in formals)}" if formals else ""
            return (
                f"when its trigger {code(name)} fires{given}, {effects(body) or 'nothing happens'}"
            )
        case t.Emit(modality, name, dimensions, _, what):
            signal = f"{code(name)}{each(dimensions)}"
            return f"to {code(modality)} it gives the signal {signal}, which is {value(what)}"
        case t.Sense(name, dimensions, _, what):
            return f"it senses {code(name)}{each(dimensions)}, which is {value(what)}"
        case t.Senses(name, sources):
            whose = f" from {series(map(code, sources))}" if sources else ""
            return f"it receives signals by {code(name)}{whose}"
        case t.Rate(name, dimensions, drift, noise):
            added = f", with noise of size {code(noise)}" if noise else ""
            return f"{code(name)}{each(dimensions)} changes at the rate {code(drift)}{added}"
        case t.Define(name, (), (), _, what):
            return f"{code(name)} stands for {value(what)}"
    return f"it has the {kind_of(node).replace('define', 'definition')} `{name_of(node)}`"


def _link(node: t.Link) -> str:
    causes = [f"{code(node.source)} changes"] if node.source else []
    causes += [condition(node.condition)] if node.condition else []
    delay = f"{amount(node.delay, 'step')} later" if node.delay else "in the next step"
    return (
        f"the link {code(node.name)}{each(node.dimensions)} fires {code(node.target)} {delay}"
        f" whenever {' and '.join(causes) or 'a step ends'}"
    )


def learner(node: t.Gamma) -> str:
    given = [
        f"{code(part.name)} = {code(part.value)}" if isinstance(part, t.Named) else code(part)
        for part in node.arguments or ()
    ]
    copies = ", one copy for each motor" * bool(node.per_motor)
    settings = f", with {series(given)}" if given else ""
    mechanism = f"the mechanism {code(node.mechanism)}"
    return f"{code(node.entity)} is controlled by {mechanism}{copies}{settings}"


def about(node: t.Gamma, nodes: t.Nodes) -> str:
    """What a registered mechanism says of itself, and the defaults that were left to it."""
    name = node.mechanism.text
    own = [each for each in nodes if isinstance(each, t.Mechanism) and each.name.text == name]
    shipped = catalogue.mechanism(name)
    if not (found := own[0] if own else shipped):
        return ""
    text = f"The mechanism `{name}` is written out in the spec, or in a file that it uses."
    # A run's folder holds a copy of each shipped mechanism, without its comments.
    if shipped and found == shipped:
        text = shipped.span.comment and f"(`{name}`: {shipped.span.comment})"
    given = [part.name.text for part in node.arguments or () if isinstance(part, t.Named)]
    params = [part for part in found.parts if isinstance(part, t.Param)]
    defaults = [
        f"{code(param.name)} = {code(param.value)}"
        for param in params[len(node.arguments or ()) - len(given) :]
        if param.value and param.name.text not in given
    ]
    return text + f" Left at their defaults: {series(defaults)}." * bool(defaults)


def change(node: t.Node) -> str:
    """What a declaration in a level of a factor does."""
    match node:
        case t.Gamma():
            return learner(node)
        case t.Link():
            return _link(node)
        case t.Set(target, new) | t.Param(name=target, value=t.Node() as new):
            return f"{code(target)} is {value(new)}"
        case t.Remove(t.Name("every"), name):
            return f"there is no {name_of(name)}"
        case t.Remove(kind, name):
            return f"the {kind.text} is removed" + f": `{name_of(name)}`" * isinstance(name, t.Name)
        case t.Entity(name, _, members):
            parts = (
                f"it has {_stored(m)}" if isinstance(m, t.Attribute)
                else change(m) if isinstance(m, t.Remove) else _member(m)
                for m in members
            )  # fmt: skip
            return f"in {code(name)}, {series(parts)}"
    return f"the {kind_of(node)} `{name_of(node)}` is its own, as the spec gives it"

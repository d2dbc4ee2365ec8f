"""Which measures each declaration can affect, and which part of an experiment it belongs to.

It errs towards yes: a measure that is not listed has no path from the declaration.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal

from .. import tree as t
from ..source import NOWHERE
from .outline import Key, Outline, Part, own_name

Group = Literal["world", "learner", "protocol", "analysis"]
GROUPS: tuple[Group, ...] = ("world", "learner", "protocol", "analysis")
_GROUPS: dict[str, Group] = {
    **dict.fromkeys(["gamma", "mechanism"], "learner"),
    **dict.fromkeys(["protocol", "trial", "factor", "sweep", "replicates"], "protocol"),
    **dict.fromkeys(["measure", "claim", "published", "test", "view"], "analysis"),
}
_SHARED = ("param", "define", "type", "data")
_REACH_ALL = ("protocol", "trial", "factor", "replicates", "time step")
_STATE = ("attribute", "timer", "motor", "emit", "sense")
PROTOCOL, LEARNER = Key("protocol", "protocol"), Key("gamma", "learner")
_REACH_NONE = ("claim", "published", "test", "view")


class Reach:
    def __init__(self, outline: Outline) -> None:
        self.parts = outline.parts
        self.affects: dict[Key, set[Key]] = defaultdict(set)
        self.readers: dict[Key, set[Key]] = defaultdict(set)
        declared = {name.span: k for k, p in self.parts.items() if (name := own_name(p.alone))}
        for key, part in self.parts.items():
            if key.kind in _REACH_NONE:
                continue
            nodes = list(t.walk(part.alone))
            written = set(map(id, _written(nodes)))
            for node in (each for each in nodes if isinstance(each, t.Name)):
                other = declared.get(outline.references.get(node.span, NOWHERE), key)
                if other != key:
                    source, target = (key, other) if id(node) in written else (other, key)
                    self.affects[source].add(target)
                    self.readers[other].add(key)
            for source, target in self._implied(part):
                self.affects[source].add(target)

    def _implied(self, part: Part) -> Iterator[tuple[Key, Key]]:
        """Paths that no name shows."""
        key = part.key
        if key.owner:
            yield key.owner, key
        match part.alone:
            case t.Sweep():
                yield key, Key("param", key.name)
            case t.Rate():
                yield key, Key("attribute", key.name, key.owner)
            case t.Senses():
                yield from ((key, k) for k in self.parts if k.owner == key.owner)
            case t.Gamma(mechanism=mechanism):
                entity = Key("entity", key.name.partition("[")[0])
                for other in self.parts:
                    motor = other.owner == entity and other.kind == "motor"
                    if motor or other.owner == Key("mechanism", mechanism.text):
                        yield from ((key, other), (other, key))

    def _spread(self, key: Key, stops: Collection[Key] = ()) -> set[Key]:
        found, stack = {key}, [key]
        while stack:
            fresh = self.affects[stack.pop()] - found
            found |= fresh
            stack += [each for each in fresh if each not in stops]
        return found

    def downstream(self, key: Key) -> set[Key]:
        found = self._spread(key)
        return set(self.parts) if any(each.kind in _REACH_ALL for each in found) else found

    def touched(self, key: Key, shared: Collection[Key]) -> set[Key]:
        """The shared state that it affects with none in between, and `PROTOCOL` or `LEARNER`."""
        state = {each for each in shared if each.kind in _STATE}
        found = {key} if key in state else self._spread(key, state)
        beyond = {PROTOCOL for each in found if each.kind in _REACH_ALL}
        return found & state | beyond | {LEARNER for each in found if each.kind == "gamma"}

    def group(self, key: Key) -> Group:
        """A parameter, definition, type or table goes with its readers, if they agree."""
        key = key.owner or key
        if key.kind not in _SHARED:
            return _GROUPS.get(key.kind, "world")
        groups = {self.group(each) for each in self.readers[key] if each.kind != "sweep"}
        return groups.pop() if len(groups) == 1 else "world"


def _written(nodes: list[t.Node]) -> Iterator[t.Node]:
    """The names of what a declaration changes or fires."""
    for each in nodes:
        match each:
            case t.Next(target) | t.Set(target) | t.Link(target=target):
                while isinstance(target, t.Index | t.Call):
                    target = next(t.children(target))
                yield target.name if isinstance(target, t.Field) else target

"""Opens one side of a comparison, named `SPEC[@REVISION][:CHOICE,...]` or by a run's folder."""

import errno
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ... import __version__
from ...dsl import tree
from ...dsl.diagnostics import SpecError, UsageError, listing, suggestion
from ...dsl.excerpts import short_path
from ...dsl.experiment import Experiment
from ...dsl.limits import FILE_BYTES
from ...dsl.loading import decode, load, locate, read_file
from ...dsl.source import Source, Span
from ...paths import MECHANISMS, SPECS

_REVISED = re.compile(r"(.*?\.world)@(.*)|([^@]*)@(.*)")


@dataclass(frozen=True)
class Side:
    label: str
    experiment: Experiment
    spec: str
    """What other commands would call it."""
    revisions: Mapping[str, str] = field(default_factory=dict)
    """The git revision of each file that came from one."""
    seed: int | None = None
    replicates: int | None = None
    """With the seed, what an earlier run used."""
    note: str = ""

    def file(self, span: Span) -> str:
        path = span.source.path
        if path in self.revisions:
            return f"{short_path(path)}@{self.revisions[path]}"
        shipped = path.startswith((str(SPECS), str(MECHANISMS))) and short_path(path) == path
        return os.path.relpath(path, SPECS.parent) if shipped else short_path(path)


def open_side(
    name: str,
    settings: Mapping[str, str] | None = None,
    only: Mapping[str, Iterable[str]] | None = None,
) -> Side:
    """A valid experiment. The name's own choices win over `settings` and `only`."""
    spec, choices = split_choices(name)
    shared = [f"{key}={value}" for key, value in (settings or {}).items()]
    shared += [f"{key}={level}" for key, levels in (only or {}).items() for level in levels]
    try:
        side = _whole(spec)
        base = side.experiment
        own_settings, own_only = _chosen(choices, base)
        own = own_settings.keys() | own_only.keys()
        experiment = (
            base.varied(settings, only=only).varied(own_settings, only=own_only).validated()
        )
    except SpecError as problem:
        noted = (replace(each, notes=(*each.notes, f"in {name}")) for each in problem.diagnostics)
        raise SpecError(*noted) from None
    choices += [each for each in shared if each.partition("=")[0] not in own]
    label = f"{spec}:{','.join(choices)}" if choices else spec
    return replace(side, label=label, experiment=experiment)


def split_choices(name: str) -> tuple[str, list[str]]:
    """The spec, and what follows its colon. A file's own name may hold a colon too."""
    start = len(os.path.splitdrive(name)[0])
    ends = [at for at in range(start, len(name)) if name[at] == ":"] + [len(name)]
    end = next((at for at in reversed(ends) if os.path.exists(name[:at])), ends[0])
    return name[:end], list(_outside_brackets(name[end + 1 :]))


def _outside_brackets(text: str) -> Iterator[str]:
    depth, start = 0, 0
    for at, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            yield text[start:at].strip()
            start = at + 1
    if text:
        yield text[start:].strip()


def _chosen(choices: list[str], base: Experiment) -> tuple[dict[str, str], dict[str, list[str]]]:
    factors = {f.name.text: [level.name.text for level in f.levels] for f in base.factors}
    params = [n.name.text for n in base.document.declarations if isinstance(n, tree.Param)]
    settings: dict[str, str] = {}
    only: dict[str, list[str]] = {}
    for choice in choices:
        name, equals, value = (part.strip() for part in choice.partition("="))
        holders = [factor for factor, levels in factors.items() if name in levels]
        if not equals and len(holders) == 1:
            only.setdefault(holders[0], []).append(name)
        elif not equals and holders:
            options = listing((f"{factor}={name}" for factor in holders), "or")
            raise UsageError(f"several factors have the level `{name}`; write {options}")
        elif not equals and name not in [*params, *factors]:
            known = [level for levels in factors.values() for level in levels]
            advice = suggestion(name, known) or "after the colon write LEVEL or NAME=VALUE"
            raise UsageError(f"`{base.document.name}` has no level `{name}`; {advice}")
        elif not value:
            raise UsageError(f"give `{name}` a value, as in `{name}=VALUE`")
        elif name in factors:
            only.setdefault(name, []).append(value)
        elif settings.setdefault(name, value) != value:
            raise UsageError(f"`{name}` is given twice")
    return settings, only


def _whole(spec: str) -> Side:
    if not spec:
        raise UsageError("name a spec before the colon, as in `crib:kick=4`")
    if os.path.isdir(spec) and (earlier := _earlier_run(spec)):
        return earlier
    if os.path.exists(spec) or not (found := _REVISED.fullmatch(spec)):
        return Side(spec, Experiment(load(spec)), spec)
    name, revision = found[1] or found[3], found[2] or found[4] or ""
    path = Path(name) if name.endswith(".world") else locate(name)
    reader = _Revision(path, revision)
    try:
        source = reader.committed(path)
    except OSError as problem:
        raise UsageError(f"cannot read `{name}`: {problem.strerror}") from None
    return Side(spec, Experiment(load(source, reader)), name, reader.revisions)


def _earlier_run(spec: str) -> Side | None:
    from ..output import folders

    if not folders.names_output(spec):
        return None
    record, note = folders.read_manifest(Path(spec)), ""
    if (version := record.versions.get("worldspec")) != __version__:
        note = f"{spec} was run by worldspec {version}, whose Python learners may have differed"
    experiment = folders.open_experiment(Path(spec))
    return Side(spec, experiment, spec, {}, record.seed, record.replicates, note)


class _Revision:
    """Reads files as they were at a git revision. Those outside the repository are read as they
    are now, and so is a shipped spec that the revision does not hold."""

    def __init__(self, path: Path, revision: str) -> None:
        self.name = revision
        self.revisions: dict[str, str] = {}
        self.root = next(each for each in path.resolve().parents if each.is_dir())
        if (top := self._git("rev-parse", "--show-toplevel")) is None:
            raise UsageError(f"`{path}` is not in a git repository")
        self.root = Path(os.fsdecode(top.removesuffix(b"\n"))).resolve()
        found = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if found is None:
            raise UsageError(f"git knows no revision `{revision}` in {self.root}")
        self.commit = found.decode().strip()

    def _git(self, *arguments: str) -> bytes | None:
        try:
            done = subprocess.run(["git", "-C", self.root, *arguments], capture_output=True)
        except FileNotFoundError:
            raise UsageError("reading a revision needs git, which is not installed") from None
        return None if done.returncode else done.stdout

    def committed(self, path: Path, most: int = FILE_BYTES) -> Source:
        inside = path.resolve().relative_to(self.root).as_posix()
        content = self._git("cat-file", "blob", f"{self.commit}:{inside}")
        if content is None:
            raise OSError(errno.ENOENT, f"it is not in revision {self.name}")
        self.revisions[str(path)] = self.name
        return decode(content, str(path), most)

    def __call__(self, path: Path, most: int) -> Source:
        try:
            if path.resolve().is_relative_to(self.root):
                return self.committed(path, most)
        except OSError:
            if not path.is_relative_to(SPECS):
                raise
        return read_file(path, most)

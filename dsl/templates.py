"""The templates that a new spec can start from."""

import os
import re
from pathlib import Path

from ..paths import TEMPLATES
from .diagnostics import SpecError, UsageError, listing, suggestion
from .loading import load
from .parser import parse
from .source import Source

DEFAULT = "basic"


def titles() -> dict[str, str]:
    return {path.stem: load(path).title for path in sorted(TEMPLATES.glob("*.world"))}


def create(template: str, file: str) -> list[Path]:
    """Write the spec, and then any data file that it reads. If one exists, write nothing."""
    if template not in (known := titles()):
        advice = suggestion(template, known) or f"there is {listing(known)}"
        raise UsageError(f"there is no template `{template}`; {advice}")
    if os.path.basename(file).removesuffix(".world") in ("", ".", ".."):
        raise UsageError(
            f"`{file}` is not the name of a file; try `{Path(file).parent / 'my.world'}`"
        )
    path = Path(f"{file.removesuffix('.world')}.world")
    name = _world_name(path.stem)
    text = (TEMPLATES / f"{template}.world").read_text(encoding="utf-8")
    texts = {path: text.replace(f"world {template} ", f"world {name} ", 1)}
    if (data := TEMPLATES / f"{template}.csv").exists():
        texts[path] = texts[path].replace(data.name, f"{name}.csv")
        texts[path.with_name(f"{name}.csv")] = data.read_text(encoding="utf-8")
    for each in texts:
        if os.path.lexists(each):
            raise UsageError(f"`{each}` exists already; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    for each, content in texts.items():
        with each.open("x", encoding="utf-8") as new:
            new.write(content)
    return list(texts)


def _world_name(stem: str) -> str:
    """A name like the file's, that the language takes: `2-back` gives `my_2_back`."""
    name = re.sub(r"\W+", "_", stem)
    try:
        parse(Source("", f'world {name} ""'))
    except SpecError:
        return f"my_{name}"
    return name

"""Turns figures into PNG, SVG and PDF. The same figure always gives the same bytes."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ...dsl.diagnostics import UsageError, listing
from .style import Plate, house_style

_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render(figure: Figure, format: str = "png") -> bytes:
    if format not in _UNDATED:
        raise UsageError(f"a figure can be {listing(_UNDATED, 'or')}, not `{format}`")
    with house_style(), io.BytesIO() as file:
        figure.savefig(file, format=format, metadata=_UNDATED[format])
        return file.getvalue()


def check_free(paths: Sequence[Path], overwrite: bool) -> None:
    """Raises UsageError if writing would replace anything unasked."""
    if not overwrite and (taken := [path for path in paths if os.path.lexists(path)]):
        more = f", as do {len(taken) - 1} more" * (len(taken) > 1)
        raise UsageError(f"`{taken[0]}` exists already{more}; add --overwrite to replace it")


def save(
    plates: Sequence[Plate], folder: Path, format: str = "png", overwrite: bool = False
) -> list[Path]:
    """Nothing is written unless all can be drawn."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"`{folder}` is a file; name a folder")
    paths = [folder / f"{plate.name}.{format}" for plate in plates]
    check_free(paths, overwrite)
    contents = [render(plate.draw(), format) for plate in plates]
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    return paths

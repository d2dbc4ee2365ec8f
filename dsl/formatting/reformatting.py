"""Lays out files in place. A file is replaced whole or not at all."""

import codecs
import errno
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from .. import limits
from ..loading import decode
from .formatter import format_source


def format_bytes(content: bytes, path: str) -> bytes:
    """Keeps a byte-order mark, and ends all lines as the first one ends, so that a checkout with
    CRLF is as well laid out as one without."""
    text = format_source(decode(content, path))
    if content.partition(b"\n")[0].endswith(b"\r"):
        text = text.replace("\n", "\r\n")
    return codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8) + text.encode()


def format_file(path: Path, write: bool = True) -> bool:
    """Whether the layout needed changing. Raises SpecError or OSError, and then changes nothing."""
    if path.exists() and not path.is_file():
        raise OSError(0, "Not an ordinary file")
    with path.open("rb") as file:
        content = file.read(limits.FILE_BYTES + 1)
    laid_out = format_bytes(content, str(path))
    if write and laid_out != content:
        _replace(path.resolve(), laid_out)
    return laid_out != content


def _replace(path: Path, content: bytes) -> None:
    # Renaming needs leave of the folder only, and would get round a read-only file.
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".fmt-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(temporary, path.stat().st_uid, path.stat().st_gid)
        shutil.copymode(path, temporary)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)

"""A per-user cache of build products, which may be missing, damaged, shared or read-only."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_KEPT = 500


def cache_folder() -> Path:
    """`WORLDSPEC_CACHE`, or else `worldspec` in the user's cache folder."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("WORLDSPEC_CACHE") or Path(home, "worldspec"))


def cached(kind: str, key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, from the cache if an intact entry with this key is there."""
    name = sha256(f"{sys.version}{key}".encode()).hexdigest()
    path = cache_folder() / kind / name
    with suppress(OSError):
        entry = path.read_bytes()
        if sha256(entry[32:]).digest() == entry[:32]:
            return entry[32:]
    content = build()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        draft.write_bytes(sha256(content).digest() + content)
        draft.replace(path)
        if len(entries := list(path.parent.iterdir())) > 2 * _KEPT:
            for old in sorted(entries, key=os.path.getmtime)[:-_KEPT]:
                old.unlink()
    return content

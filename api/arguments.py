"""Turns the Python values that the API is given into the text of a spec, and checks their kinds."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real

import numpy as np

from ..analysis.parameter_files import sweep_values
from ..dsl.diagnostics import UsageError


def literal(value: object) -> str:
    """A string is taken to be an expression already, such as a label or `uniform(0, 1)`."""
    match value.tolist() if isinstance(value, np.ndarray | np.generic) else value:
        case bool(truth):
            return "true" if truth else "false"
        case str(text):
            return text
        case Integral() as number:
            return str(number)
        case Real() as number if np.isfinite(float(number)):
            return repr(float(number))
        case Mapping() as cells:
            return f"[{', '.join(f'{literal(k)}: {literal(v)}' for k, v in cells.items())}]"
        case list() | tuple() | range() as cells:
            return f"[{', '.join(map(literal, cells))}]"
    raise UsageError(f"{value!r:.200} cannot be a value in a spec")


def several(given: object) -> list[str]:
    """One value, or any collection of them."""
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return [literal(each) for each in (given if many else [given])]  # type: ignore[attr-defined]


def swept(given: object) -> str:
    if isinstance(given, range) and given and given.step > 0:
        return f"{given[0]}..{given[-1]} by {given.step}".removesuffix(" by 1")
    return sweep_values(given) if isinstance(given, str) else f"{{{', '.join(several(given))}}}"


def whole(value: object, name: str, least: int | None = None, most: int | None = None) -> int:
    """`1.0` is refused, since as a seed it would not give the subjects of `1`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise UsageError(f"`{name}` must be a whole number, not {value!r:.200}")
    if least is not None and most is not None and not least <= int(value) <= most:
        raise UsageError(f"`{name}` must be from {least} to {most:,}, not {value}")
    return int(value)


def stretch(given: int | range | None, name: str) -> range | None:
    """A number or a range of steps or trials."""
    if given is None:
        return None
    if not isinstance(given, range):
        return range(first := whole(given, name, 0, 2**60), first + 1)
    if given.step != 1 or not 0 <= given.start < given.stop:
        raise UsageError(f"`{name}` must be a range such as range(10, 20), not {given}")
    return range(min(given.start, 2**60), min(given.stop, 2**61))

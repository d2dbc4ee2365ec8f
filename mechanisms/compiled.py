"""The way to write a heavy learner: one function, compiled by Numba and called without the GIL.

`NAME.world` declares the parameters, memory and briefings, and `NAME.py` holds:

    @kernel
    def respond(m, event, detail):
        if event == Event.LOOK:
            if m.rate < 0:
                return NEGATIVE_RATE
            m.count[0] += 1
            m.choice[0] = below(m.random, m.options[0])
        return DONE

    def attach(site):
        return hook(site, respond, {NEGATIVE_RATE: "the rate is negative"})

`m` has each field of the site by name, for the copy that is being called. Arrays are views, of
int64 or float64, indexed from 0. A single parameter is a plain value; a single memory, `choice` and
`last_choice` are views of one cell. The argument `dx` of a briefing `moved` is `m.moved_dx`. Cells
hold what the buffer does: a label's rank, 0 or 1, or the number itself. `m.options` has the number
of values of each motor cell, and `m.random` is the state for `bits`, `fraction` and `below`.

Test a flag as `detail & Look.FROZEN.value`. Mark helpers with `@kernel` too. Nothing checks a
kernel's indices, and it must report faults by status, not by raising. Importing this module
imports Numba, so only the modules of such learners may do so.
"""

import pickle
import sys
from collections import namedtuple
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import ccallback, compiler, registry, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import NDArray

from ..caching import cached
from .interface import Site

F = TypeVar("F", bound=Callable[..., Any])
Fields = Any
"""The `m` of a kernel: a named tuple whose members depend on the declaration."""


def kernel(function: F) -> F:
    """Marks a function as compiled. Dividing by zero gives infinity or NaN, so check results."""
    # A call would pass every member of `m` and count references to each, so kernels are inlined.
    options = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(**options)(function))


@kernel
def bits(random: NDArray[np.uint64]) -> np.uint64:
    """The next number of the SplitMix64 sequence that the call's key starts."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed: np.uint64 = random[0]
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@kernel
def fraction(random: NDArray[np.uint64]) -> float:
    """A real that is at least 0 and below 1."""
    return float(bits(random) >> np.uint64(11)) * 2.0**-53


@kernel
def below(random: NDArray[np.uint64], count: int) -> int:
    """A whole number from 0 to `count - 1`."""
    return int(fraction(random) * count)


@dataclass(frozen=True)
class Compiled:
    """The `Hook` of a kernel. It keeps alive the arrays that `context` points into."""

    address: int
    context: int
    faults: Mapping[int, str]
    held: tuple[NDArray[Any], ...]

    def failure(self, status: int) -> tuple[str, tuple[str, ...]]:
        return self.faults.get(status, "its compiled code raised an exception"), ()

    def interrupt(self) -> None:
        """Native code cannot be cut short; the interpreter stops between calls."""


@dataclass(frozen=True)
class _Member:
    """What the compiled code depends on. Addresses and sizes are read when it runs."""

    name: str
    dtype: str
    dimensions: int
    by_value: bool = False


def hook(
    site: Site,
    respond: Callable[[Fields, int, int], int],
    faults: Mapping[int, str],
    **extra: NDArray[Any],
) -> Compiled:
    """Bind a kernel to a site. `faults` says what each status from 2 up means.

    Each `extra` array joins `m` under its name: a table worked out beforehand, or room to work
    in. All copies share it, and neither a probe nor a new replicate puts it back.
    """
    extra = {"options": np.array(site.options), **extra, "random": np.zeros(1, np.uint64)}
    held = {name: np.ascontiguousarray(array) for name, array in extra.items()}
    members, table = [], []
    for name, field in site.fields.items():
        by_value = not (field.shape or field.is_memory or name in ("choice", "last_choice"))
        shape, dtype = field.shape or (1,), "float64" if field.real else "int64"
        members.append(_Member(name.replace(".", "_"), dtype, len(shape), by_value))
        table += [site.buffer.ctypes.data + 8 * field.offset, 8 * field.stride, *shape]
    for name, array in held.items():
        members.append(_Member(name, array.dtype.name, array.ndim))
        table += [array.ctypes.data, 0, *array.shape]
    context = np.array(table, np.int64)
    address = _address(respond, tuple(members))
    return Compiled(address, context.ctypes.data, faults, (context, site.buffer, *held.values()))


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(numba.types.int64), generate


def _entry(name: str, members: tuple[_Member, ...]) -> str:
    """The source of the C function, which reads the table of addresses that `hook` made."""
    views, at = [], 0
    for member in members:
        shape = "".join(f"table[{at + 2 + each}], " for each in range(member.dimensions))
        start = f"pointer(table[{at}] + copy * table[{at + 1}])"
        views.append(f"carray({start}, ({shape}), np.{member.dtype})" + "[0]" * member.by_value)
        at += 2 + member.dimensions
    return (
        f"def {name}(buffer, context, event, copy, key, detail):\n"
        f"    table = carray(pointer(context), ({at},), np.int64)\n"
        f"    m = Fields({', '.join(views)})\n"
        "    m.random[0] = key\n"
        "    return respond(m, event, detail)\n"
    )


@cache
def _sources(module: str) -> bytes:
    """Numba's own cache misses edits to helpers, so this covers all that a kernel can import."""
    folders = {Path(str(sys.modules[each].__file__)).parent for each in (module, __name__)}
    paths = sorted(path for folder in folders for path in folder.glob("*.py"))
    return sha256(b"\0".join(path.read_bytes() for path in paths)).digest()


_LOADED: dict[tuple[Any, tuple[_Member, ...]], Any] = {}


def _address(respond: Any, members: tuple[_Member, ...]) -> int:
    with global_compiler_lock:
        if (respond, members) not in _LOADED:
            _LOADED[respond, members] = _load(respond, members)
        code = _LOADED[respond, members]
        return int(code.library.get_pointer_to_function(code.fndesc.llvm_cfunc_wrapper_name))


def _load(respond: Any, members: tuple[_Member, ...]) -> Any:
    target = registry.cpu_target.target_context
    identity = (respond.__module__, respond.__qualname__, _sources(respond.__module__), members)
    key = repr((identity, numba.__version__, np.__version__, target.codegen().magic_tuple()))
    # Symbols are shared by the whole process, so those of each entry get a name of their own.
    name = f"hook_{sha256(key.encode()).hexdigest()[:16]}"

    def build() -> bytes:
        fields = namedtuple(f"Fields_{name}", [each.name for each in members])  # type: ignore[misc]
        scope = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": _pointer}
        scope |= {"Fields": fields, "respond": respond}
        exec(_entry(name, members), scope)
        signature = numba.int64(numba.types.voidptr, *[numba.int64] * 5)
        function: Any = ccallback.CFunc(
            scope[name], (signature.args, signature.return_type), {}, {}
        )
        code = function._compile_uncached()
        return bytes(serialize.dumps(code._reduce()))

    rtsys.initialize(target)
    return compiler.CompileResult._rebuild(target, *pickle.loads(cached("kernels", key, build)))

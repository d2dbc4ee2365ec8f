"""Runs a plug-in: turns the interpreter's events into calls of its methods, and checks them."""

import ctypes
import math
import sys
from copy import deepcopy
from threading import get_ident
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dsl import types
from .interface import DONE, Event, Field, Look, Site
from .plugins import Plugin, own_traceback
from .situation import Call, Situation, Values, decoded, describe, encoded, rank

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 5)
_CLOSING, _NO_LESSON = int(Look.ENDED | Look.TIMED_OUT), int(Look.FIRST | Look.FROZEN)


class Breach(Exception):
    """A plug-in has broken the interface, at no line in particular."""


class Copy:
    """One copy of the mechanism: a learner, and its part of the buffer."""

    def __init__(self, made_by: type[Plugin], site: Site, number: int) -> None:
        self.made_by, self.site, self.call = made_by, site, Call()
        self.cells = {name: _view(site, field, number) for name, field in site.fields.items()}
        self.memory = [name for name, field in site.fields.items() if field.is_memory]
        own = {name: view for name, view in self.cells.items() if "." not in name}
        self._choice = own.pop("choice")
        self._choice.flags.writeable = True
        # The buffer gives the last choice by position, and a situation holds values.
        self._position, own["last_choice"] = own["last_choice"], np.zeros((), np.int64)
        self._last_choice, self._commands = own["last_choice"], types.values(site.choice)
        params = {name: site.fields[name] for name in own.keys() - {*self.memory, "last_choice"}}
        self._previous = {name: own[name].copy() for name in params}
        self.m = Situation(site, own, Values(params, self._previous), self.call)
        self.learner: Plugin
        self._saved: tuple[Plugin, dict[str, NDArray[Any]], int]

    def handle(self, event: int, key: int, detail: int) -> None:
        self.call.begin(key, detail if event == Event.LOOK else 0)
        if event == Event.LOOK:
            self._look(detail)
        elif event == Event.START:
            self._start()
        elif event == Event.BRIEF:
            self._brief(self.site.briefings[detail])
        elif event == Event.SAVE:
            self._saved = self.learner, deepcopy(self._previous), self._last_choice.item()
            self.learner = self._stand_in()
        else:
            self.learner, previous, self._last_choice[()] = self._saved
            self._remember(previous)
        for name in self.memory:
            _check(name, self.site.fields[name], self.cells[name])

    def _remember(self, params: dict[str, NDArray[Any]]) -> None:
        for name, kept in self._previous.items():
            kept[...] = params[name]

    def _start(self) -> None:
        self._last_choice[()] = self._commands[0]
        self._remember(self.cells)
        self.learner = self.made_by()
        self.learner.start(self.m)

    def _look(self, look: int) -> None:
        self._last_choice[()] = self._commands[self._position.item()]
        if look & Look.FIRST.value:
            self._remember(self.cells)
        self.learner.observe(self.m)
        if not look & _NO_LESSON:
            self.learner.update(self.m)
        if not look & _CLOSING:
            command = self.learner.choose(self.m)
            try:
                self._choice[()] = rank(self.site.choice, encoded(self.site.choice, command))
            except ValueError as problem:
                raise Breach(f"`choose` must return one of `m.commands`, but {problem}") from None
        self._remember(self.cells)

    def _brief(self, briefing: str) -> None:
        arguments = [
            self.cells[name].copy() if field.shape else decoded(field.type, self.cells[name].item())
            for name, field in self.site.fields.items()
            if name.startswith(f"{briefing}.")
        ]
        if method := getattr(self.learner, briefing, None):
            method(self.m, *arguments)

    def _stand_in(self) -> Plugin:
        """A probe is given a copy, so that the learner itself is never touched."""
        shared = [*self.cells.values(), *self._previous.values(), self.call.made]
        try:
            return deepcopy(self.learner, {id(each): each for each in shared})
        except Exception as problem:
            message = f"a probe needs a copy of the learner, but `copy.deepcopy` says: {problem}"
            raise Breach(message) from None


def _view(site: Site, field: Field, number: int) -> NDArray[Any]:
    cells = site.buffer[field.offset + number * field.stride :][: math.prod(field.shape)]
    view = cells.view(np.float64 if field.real else np.int64).reshape(field.shape)
    view.flags.writeable = field.is_memory
    return view


def _check(name: str, field: Field, cells: NDArray[Any]) -> None:
    """Compiled code trusts each domain, and NumPy writes to an array without asking."""
    if not field.shape:
        return
    domain = types.scalar(field.type)
    low, high = types.bounds(domain)
    low, high = max(low, -sys.float_info.max), min(high, sys.float_info.max)
    if isinstance(domain, types.IntSet):
        inside = np.isin(cells, domain.values)
    else:
        inside = (cells >= low) & (cells <= high)
    if not inside.all():
        at = int(inside.argmin())
        cell = f"{name}{types.show_cell(field.type, at)}"
        raise Breach(f"it left {cells.flat[at]} in `{cell}`, which is not in {describe(domain)}")


class Host:
    """The `Hook` of a plug-in."""

    context = 0

    def __init__(self, learner: type[Plugin], site: Site) -> None:
        self.copies = [Copy(learner, site, number) for number in range(site.copies)]
        self._raised: BaseException = KeyboardInterrupt()
        self._thread: int | None = None
        self._interrupted = False
        self._function = _SIGNATURE(self._respond)
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0

    def _respond(self, _: int, __: int, event: int, copy: int, key: int, detail: int) -> int:
        try:
            try:
                self._thread = get_ident()
                if self._interrupted:
                    raise KeyboardInterrupt
                self.copies[copy].handle(event, key, detail)
            finally:
                self._thread = None
        except BaseException as problem:
            self._raised = problem
            return 0
        return DONE

    def failure(self, status: int) -> tuple[str, tuple[str, ...]]:
        problem = self._raised
        if isinstance(problem, KeyboardInterrupt):
            raise problem
        if isinstance(problem, Breach):
            return str(problem), ()
        summary = f"{type(problem).__name__}: {problem}".splitlines()[0].removesuffix(": ")
        return summary, (own_traceback(problem),)

    def interrupt(self) -> None:
        """Only the main thread hears Ctrl-C, and a worker may be in an endless loop."""
        self._interrupted = True
        if (thread := self._thread) is not None:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
            )

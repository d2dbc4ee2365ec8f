"""The table of states that a search has reached: packed rows, and a hash index over them."""

from collections.abc import Iterator, Sequence

from ..lowering.randomness import GOLDEN, mix
from ..native.builder import Builder, Value
from ..native.ir import Function, Slot

PARENT, ORDINAL, BEGAN, OLDER = range(4)
"""A row starts with the row that it came from, and by which combination of choices. Then come its
counters, of which these two add up to the time taken to reach it; then its timing, and the rest."""
_WORD = 62
_FEW = 32

Field = tuple[Slot, int, int]
"""A slot, a cell of it, and the bit of a word at which that starts."""


def _bits(slot: Slot) -> int:
    return 64 if slot.real else int(slot.high - slot.low).bit_length()


class States:
    """Row 0 stands for the time before the start. The row after the last is where a new state is
    put together. Python provides the memory, with a power of two of `places` in the index."""

    def __init__(
        self, b: Builder, counters: int, timing: Sequence[Slot], rest: Sequence[Slot]
    ) -> None:
        self.b = b
        self.rows, self.index = b.slot("rows", "heap"), b.slot("index", "heap")
        self.count, self.places = (
            b.slot(n, "scratch", bounds=(0, 2**40)) for n in ("count", "places")
        )
        self.words: dict[int, list[Field]] = {}
        self.runs: dict[int, Slot] = {}
        self.key = self.width = BEGAN + counters
        self._lay_out(timing)
        self.untimed = self.width
        """The first column that does not depend on timing."""
        self._lay_out(rest)
        with b.define(Function("reindex", exported=True)):
            for row in b.count(b.load(self.count), start=1):
                for _ in self._probe(row):
                    pass

    def _lay_out(self, slots: Sequence[Slot]) -> None:
        taken, word = _WORD, -1
        for slot in (each for each in slots if _bits(each)):
            if slot.size > _FEW or _bits(slot) > _WORD:
                self.runs[self.width] = slot
                self.width += -(-slot.size // max(1, _WORD // _bits(slot)))
                continue
            for cell in range(slot.size):
                if taken + _bits(slot) > _WORD:
                    taken, word, self.width = 0, self.width, self.width + 1
                self.words.setdefault(word, []).append((slot, cell, taken))
                taken += _bits(slot)

    def cell(self, row: Value, column: Value | int) -> Value:
        return self.b.load(self.rows, row * self.width + column)

    def put(self, row: Value, column: Value | int, value: Value) -> None:
        self.b.store(self.rows, value, row * self.width + column)

    def _packed(self) -> Iterator[tuple[Value | int, Sequence[tuple[Slot, Value | int, int]]]]:
        """Repeat what follows for each word, with its column and the cells that it holds."""
        yield from self.words.items()
        for column, slot in self.runs.items():
            each = max(1, _WORD // _bits(slot))
            whole, over = divmod(slot.size, each)
            for at in self.b.count(whole, 2):
                yield at + column, [(slot, at * each + n, n * _bits(slot)) for n in range(each)]
            if over:
                yield (
                    column + whole,
                    [(slot, whole * each + n, n * _bits(slot)) for n in range(over)],
                )

    def pack(self, row: Value) -> None:
        b = self.b
        for column, fields in self._packed():
            word = b.value(0)
            for slot, cell, shift in fields:
                value = b.load(slot, cell)
                word = value if _bits(slot) > _WORD else word + (value - slot.low) * (1 << shift)
            self.put(row, column, word)

    def unpack(self, row: Value) -> None:
        b = self.b
        for column, fields in self._packed():
            word = b.load(self.rows, row * self.width + column, fields[0][0].real)
            for slot, cell, shift in fields:
                if _bits(slot) > _WORD:
                    b.store(slot, word, cell)
                else:
                    bits = (word >> shift if shift else word) & ((1 << _bits(slot)) - 1)
                    b.store(slot, bits + slot.low, cell)

    def _probe(self, row: Value) -> Iterator[Value]:
        """Repeat what follows for each row that may equal this one, and then index this one."""
        b = self.b
        digest = b.local(0)
        for column in b.count(self.width, 16, self.key):
            mixed = (b.load(digest) ^ self.cell(row, column)) * GOLDEN
            b.store(digest, mixed ^ (mixed >> 32))
        last = b.load(self.places) - 1
        place = b.local(mix(b.load(digest)) & last)
        with b.loop():
            b.leave((other := b.load(self.index, b.load(place))).equals(0))
            yield other
            b.store(place, (b.load(place) + 1) & last)
        b.store(self.index, row, b.load(place))

    def keep(self, row: Value) -> None:
        """Add the new row, or return if the same state has been reached with no counter higher."""
        b = self.b
        for other in self._probe(row):
            covered = b.local(1, (0, 1))
            for column in b.count(self.width, 16, self.key):
                b.store(
                    covered,
                    b.load(covered) & self.cell(other, column).equals(self.cell(row, column)),
                )
            for counter in range(BEGAN, self.key):
                b.store(
                    covered,
                    b.load(covered) & (self.cell(other, counter) <= self.cell(row, counter)),
                )
            b.leave(b.load(covered), "return")
        b.add(self.count)

"""Keeps the chunks of an unfinished run on disk, so that it can go on from where it stopped.

The rows go to one file. For each chunk the other gets a record with its summaries, and with the
length and checksum of its rows. Whatever is torn or damaged, and all after it, is worked out again.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ...dsl.experiment import Experiment
from ...interpreter.runner import Chunk, Job, Measured, Moments

_HEAD = struct.Struct("<QI")
"""The length and checksum of a record."""
_BLOCK = 1 << 20


class Journal:
    def __init__(self, records: BinaryIO, rows: BinaryIO, experiment: Experiment) -> None:
        self.records, self.rows, self.experiment = records, rows, experiment
        self.todo: Iterable[Job] = ()

    def replay(self, jobs: Iterator[Job]) -> Iterator[Chunk]:
        """The chunks that are intact, without their rows. `todo` then has the other jobs."""
        size = self.records.seek(0, io.SEEK_END)
        ends = self.records.seek(0), self.rows.seek(0)
        for job in jobs:
            if not (chunk := self._read(job, size)):
                self.todo = chain([job], jobs)
                break
            ends = self.records.tell(), self.rows.tell()
            yield chunk
        for file, end in zip((self.records, self.rows), ends, strict=True):
            file.truncate(file.seek(end))

    def append(self, chunk: Chunk, pieces: Iterable[bytes]) -> None:
        length = checksum = 0
        for piece in pieces:
            length, checksum = length + self.rows.write(piece), crc32(piece, checksum)
        self.rows.flush()
        arrays: list[NDArray[Any]] = [
            np.array([chunk.job.first, chunk.job.count, length, checksum]),
            chunk.quantities,
            *chunk.criteria.values(),
        ]
        for each in chunk.measures.values():
            arrays += [each.curve.stacked(), each.means.stacked(), np.array(each.short_blocks)]
        record = io.BytesIO()
        for array in arrays:
            np.save(record, array)
        self.records.write(_HEAD.pack(record.tell(), crc32(record.getvalue())) + record.getvalue())
        self.records.flush()

    def _read(self, job: Job, size: int) -> Chunk | None:
        if len(head := self.records.read(_HEAD.size)) < _HEAD.size:
            return None
        length, checksum = _HEAD.unpack(head)
        if not 0 < length <= size or crc32(record := self.records.read(length)) != checksum:
            return None
        stream = io.BytesIO(record)
        first, count, length, checksum = np.load(stream).tolist()
        if (first, count) != (job.first, job.count) or self._checksum(length) != checksum:
            return None
        checked, quantities = self.experiment.model(job.condition), np.load(stream)
        criteria = {phase.name: np.load(stream) for phase in checked.phases if phase.until}
        measures = {}
        for measure in checked.measures:
            curve, means, short = (np.load(stream) for _ in range(3))
            measures[measure.name] = Measured(Moments(*curve), Moments(*means), int(short), None)
        return Chunk(job, measures, quantities, criteria)

    def _checksum(self, length: int) -> int | None:
        """Of so many more bytes of rows, if there are that many."""
        checksum = 0
        while length and (block := self.rows.read(min(length, _BLOCK))):
            length, checksum = length - len(block), crc32(block, checksum)
        return None if length else checksum


@contextmanager
def opened(records: Path, rows: Path, experiment: Experiment) -> Iterator[Journal]:
    with records.open("a+b") as first, rows.open("a+b") as second:
        yield Journal(first, second, experiment)

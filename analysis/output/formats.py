"""The formats of a folder's rows. Each is written as pieces, so that a run can be resumed."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from ...interpreter.runner import Chunk
from ..extras import extra
from ..tidy import Batch, Columns, Tidy, read_csv

_ROW_GROUP = 262_144


class Csv:
    """The pieces, end to end, are the file."""

    file = "data.csv"

    def __init__(self, tidy: Tidy) -> None:
        self.tidy = tidy

    def opening(self) -> bytes:
        return self.tidy.csv_header()

    def pieces(self, chunk: Chunk) -> Iterator[bytes]:
        return self.tidy.csv(chunk)

    def finish(self, pieces: Path) -> Path:
        """The whole file, somewhere in the same folder."""
        return pieces

    @staticmethod
    def read(path: Path, kinds: Mapping[str, str]) -> Columns:
        return read_csv(path, kinds)


class Parquet:
    """A Parquet file cannot be added to, so each piece is a small one, after its length."""

    file = "data.parquet"

    def __init__(self, tidy: Tidy) -> None:
        self.tidy, self.parquet = tidy, _parquet()
        import pyarrow

        types = {"text": pyarrow.string(), "whole": pyarrow.int64(), "real": pyarrow.float64()}
        self.schema = pyarrow.schema([(name, types[kind]) for name, kind in tidy.kinds.items()])

    def opening(self) -> bytes:
        return b""

    def pieces(self, chunk: Chunk) -> Iterator[bytes]:
        for batch in self.tidy.batches(chunk):
            self.parquet.write_table(self._table(batch), piece := io.BytesIO())
            yield piece.tell().to_bytes(8, "little") + piece.getvalue()

    def _table(self, batch: Batch) -> Any:
        import pyarrow

        columns = []
        for field, (values, places) in zip(
            self.schema, self.tidy.coded(batch).values(), strict=True
        ):
            absent = values == "" if values.dtype == object else values != values
            columns.append(pyarrow.array(values, field.type, mask=absent).take(places))
        return pyarrow.table(columns, schema=self.schema)

    def finish(self, pieces: Path) -> Path:
        whole = pieces.with_name(self.file)
        with (
            pieces.open("rb") as source,
            whole.open("wb") as file,
            self.parquet.ParquetWriter(file, self.schema, compression="zstd") as writer,
        ):
            for table in self._row_groups(source):
                writer.write_table(table)
        return whole

    def _row_groups(self, source: BinaryIO) -> Iterator[Any]:
        import pyarrow

        held, rows = [], 0
        while size := int.from_bytes(source.read(8), "little"):
            piece = self.parquet.ParquetFile(pyarrow.BufferReader(source.read(size)))
            held.append(piece.read(use_threads=False))
            if (rows := rows + len(held[-1])) >= _ROW_GROUP:
                yield pyarrow.concat_tables(held)
                held, rows = [], 0
        if held:
            yield pyarrow.concat_tables(held)

    @staticmethod
    def read(path: Path, kinds: Mapping[str, str]) -> Columns:
        table = _parquet().read_table(path)
        return {
            name: (table[name].fill_null("") if kind == "text" else table[name]).to_numpy()
            for name, kind in kinds.items()
        }


def _parquet() -> Any:
    return extra("pyarrow.parquet", "parquet", "Parquet")


FORMATS: Mapping[str, type[Csv] | type[Parquet]] = {Csv.file: Csv, Parquet.file: Parquet}

"""Parquet outputs. They are converted from the text formats, so both hold exactly the same values."""

import csv
import importlib.util
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from mien.core.atomic_write import OutputFile
from mien.core.errors import MienError
from mien.outputs.provenance import PARQUET_METADATA_KEY, Provenance

_TEXT_COLUMNS = frozenset({"source", "zone", "emotion", "name", "metric", "interval"})
_INTEGER_COLUMNS = frozenset({"frame", "face", "face_id"})
_BLOCK_BYTES = 8 << 20


def require_pyarrow(path: Path) -> None:
    if not importlib.util.find_spec("pyarrow"):
        raise MienError(f"{path}: Parquet needs pyarrow; install it, or the extra mien[tools]")


@contextmanager
def open_parquet_writer(output: OutputFile, provenance: Provenance, *, is_events: bool) -> Iterator[TextIO]:
    """Yields a file for CSV text, or for events as JSON lines. It is converted when the block ends."""
    import pyarrow.parquet

    with output.open_binary() as file, tempfile.TemporaryFile(dir=output.path.parent) as text_file:
        yield (text := io.TextIOWrapper(text_file, "utf-8", "replace", newline=""))
        text.flush()
        text_file.seek(0)
        schema, batches = (_read_events if is_events else _read_csv)(text_file)
        metadata = {PARQUET_METADATA_KEY: provenance.to_json()}
        with pyarrow.parquet.ParquetWriter(file, schema.with_metadata(metadata), compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch)


def _read_csv(file: BinaryIO) -> tuple[Any, Iterator[Any]]:
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv

    def unescape_labels(batch: Any) -> Any:
        """Undoes the protection against spreadsheet formulas."""
        if (index := batch.schema.get_field_index("interval")) < 0:
            return batch
        return batch.set_column(
            index, "interval", pa.compute.replace_substring_regex(batch[index], r"^'([-=+@\t\r])", r"\1")
        )

    names = next(csv.reader([file.readline().decode()]))
    file.seek(0)
    types = {
        name: pa.string() if name in _TEXT_COLUMNS else pa.int64() if name in _INTEGER_COLUMNS else pa.float64()
        for name in names
    }
    reader = pa.csv.open_csv(
        file,
        pa.csv.ReadOptions(block_size=_BLOCK_BYTES, use_threads=False),
        pa.csv.ParseOptions(newlines_in_values=True),
        pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    return reader.schema, map(unescape_labels, reader)


def _read_events(file: BinaryIO) -> tuple[Any, Iterator[Any]]:
    import pyarrow as pa
    import pyarrow.json

    schema = pa.schema(
        dict.fromkeys("source device boot time model kind name phase".split(), pa.string())
        | dict.fromkeys("schema seq face".split(), pa.int64())
        | dict.fromkeys("t onset duration probability intensity".split(), pa.float64())
        | {"because": pa.list_(pa.string()), "untracked": pa.list_(pa.list_(pa.float64()))}
    )
    if not file.read(1):
        return schema, iter(())
    file.seek(0)
    options = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    return schema, iter(pa.json.read_json(file, pa.json.ReadOptions(False, _BLOCK_BYTES), options).to_batches())

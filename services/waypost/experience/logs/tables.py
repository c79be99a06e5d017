"""The columns of a CSV or Parquet file, or of a table in memory."""

import csv
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from waypost.experience.logs import fields
from waypost.experience.logs.fields import Fields, bad
from waypost.files import WorldFile

_DELIMITERS = "\t;,| "
_HEAD_LINES, _HEAD_BYTES = 50, 4 << 20
_WORDS = {"^(true|yes)$": "1", "^(false|no)$": "0", "^(|na|n/a|none|null)$": "nan", "−": "-"}
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)$"
_UNREADABLE = (pa.ArrowException, OSError, UnicodeError, csv.Error)


@contextmanager
def csv_fields(file: WorldFile) -> Iterator[Fields]:
    if file.path.stat().st_size > fields.MAX_LOG_BYTES:
        raise fields.too_large(file.name)
    try:
        delimiter, skipped = _header(file)
        table = arrow_csv.read_csv(
            file.path,
            arrow_csv.ReadOptions(use_threads=False, block_size=_HEAD_BYTES, skip_rows=skipped),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=_blank
            ),
            arrow_csv.ConvertOptions(strings_can_be_null=True),
        )
        table = table.filter(reduce(pc.or_, (column.is_valid() for column in table.columns)))
        yield table_fields(table, decimal_comma=delimiter != ",")
    except _UNREADABLE as error:
        raise bad(f"it is not a CSV table in UTF-8: {' '.join(str(error).split()):.200}") from None


def _header(file: WorldFile) -> tuple[str, int]:
    """The delimiter, and the lines above the header: the first to be as wide as most are."""
    with file.path.open(encoding="utf-8-sig") as text:
        lines = text.read(_HEAD_BYTES).split("\n")[:_HEAD_LINES]
    for delimiter in _DELIMITERS:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
        width = statistics.mode([len(row) for row in rows if row] or [0])
        for index, row in enumerate(rows):
            if len(row) == width > 1 and sum(bool(cell.strip()) for cell in row) > max(
                width / 2, 1
            ):
                return delimiter, index
    if "[" in "".join(lines[1:]):  # Rows of several lines, as numpy prints a long vector.
        return ",", 0
    raise bad("it has no header row with two or more columns")


def _blank(row: Any) -> str:
    return "error" if row.text.strip(_DELIMITERS) and not row.text.startswith("#") else "skip"


@contextmanager
def parquet_fields(file: WorldFile) -> Iterator[Fields]:
    try:
        with parquet.ParquetFile(file.path) as data:
            groups = map(data.metadata.row_group, range(data.num_row_groups))
            chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
            size = sum(max(4 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
            if size > fields.MAX_LOG_BYTES:
                raise fields.too_large(file.name)
            yield {
                name: partial(lambda n: _array(data.read([n], use_threads=False)[0], n), name)
                for name in data.schema_arrow.names
            }
    except _UNREADABLE:
        raise bad("it is damaged, or is not a Parquet file") from None


def table_fields(table: Any, decimal_comma: bool = False) -> Fields:
    """Of an Arrow table, or anything that becomes one, such as a data frame."""
    table = pa.table(table)
    names = [name.strip(" \xa0#") for name in table.column_names]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise bad(f"{count} columns are called {name!r}")
    columns = zip(names, table.columns, strict=True)
    return {name: partial(_array, column, name, decimal_comma) for name, column in columns}


def _array(column: Any, name: str, decimal_comma: bool = False) -> NDArray[Any]:
    """Numbers if it can be, with NaN for an empty cell. A cell that holds a list adds an axis."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        text = pc.utf8_lower(pc.utf8_trim(column.fill_null(""), " \t\xa0"))
        if len(text) and pc.all(pc.match_substring_regex(text, r"^[\[(]")).as_py():
            text = pc.utf8_trim(text, "[]() ,\n")
            return _array(pc.split_pattern_regex(text, r"[\s,;]+"), name)
        return _parsed(pc.replace_substring(text, ",", ".") if decimal_comma else text, column)
    if hasattr(column.type, "value_type"):
        if len(pc.list_value_length(column).unique()) != 1 or column.null_count:
            raise bad(f"{name} has rows of unequal length")
        inner = _array(pc.list_flatten(column), name)
        return inner.reshape(len(column), -1, *inner.shape[1:])
    if pa.types.is_temporal(column.type) and column.type.bit_width == 64:
        column = column.cast(pa.int64())
    if column.null_count and (pa.types.is_boolean(column.type) or pa.types.is_null(column.type)):
        column = column.cast(pa.float64())
    return np.asarray(column)


def _parsed(text: Any, column: Any) -> NDArray[Any]:
    """Text stays text unless every cell is a number: it may be the name of an episode."""
    for words, number in _WORDS.items():
        text = pc.replace_substring_regex(text, words, number)
    if not pc.all(pc.match_substring_regex(text, _NUMBER), min_count=0).as_py():
        return np.asarray(column.fill_null(""), object)
    numbers = np.asarray(text.cast(pa.float64()))
    whole = not pc.any(pc.match_substring_regex(text, "[.a-z]")).as_py()
    return numbers.astype(np.int64) if whole else numbers

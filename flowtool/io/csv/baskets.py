"""Read a basket file: each line lists the items of one transaction, so the lines differ in length."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues, Role, Table, arrow, normalize_nfc
from flowtool.data.basket_detection import is_basket_sample
from flowtool.errors import LineError
from flowtool.io.csv.separator import SEPARATORS_BY_NAME, parse_separator
from flowtool.io.limits import TableSizeGuard
from flowtool.io.text.chunk_reader import iter_file_chunks, strip_gzip_suffix
from flowtool.language import tr
from flowtool.parsing.options import FileOptions, LoadResult, format_loader_setting_name
from flowtool.utils.parallel import ProgressCallback

_SAMPLE_BYTES = 1 << 16
_PROBE_ROWS = 50
_MAX_HEADER_ROW = 10
_MIN_ROWS = 4
_MAX_COMMON_LENGTH_FRACTION = 0.8
_LINES_PER_PROGRESS_CHECK = 5000
_ITEM_HEADER = re.compile(r"(?i)(?:items?|products?|baskets?)(?: list)?|sản phẩm|mặt hàng")  # not translated


class _BasketFormat(NamedTuple):
    separator: str
    has_header: bool
    has_ids: bool


def read_baskets(path: Path, progress_callback: ProgressCallback, options: FileOptions) -> LoadResult | None:
    """Return a table with the columns item_1, item_2 and so on, or None if `path` is not a basket file."""
    encoding, separator = options.encoding, options.separator
    if options.header_row:
        return None
    with closing(iter_file_chunks(path, encoding, progress_callback)) as chunks:
        sample = b"".join(chunk.content[:_SAMPLE_BYTES] for chunk in islice(chunks, 1))
    lines = sample.decode(errors="ignore").split("\n")[:-1]
    separators = [*SEPARATORS_BY_NAME.values()] if separator == "auto" else [parse_separator(separator)]
    if separator == "auto" and re.fullmatch(rb"[0-9 \r\n]*", sample):  # the format of the FIMI benchmarks
        separators = [" "]
    if not (basket_format := next(filter(None, (_detect_format(lines, option) for option in separators)), None)):
        return None
    with closing(iter_file_chunks(path, encoding, progress_callback)) as chunks:
        all_lines = (line for chunk in chunks for line in chunk.content.decode(errors="replace").split("\n"))
        table = _build_table(_split_lines(all_lines, basket_format.separator), basket_format, path, progress_callback)
    note = tr(
        "Read each line as a basket of items, for Association Rules. To read a table instead, use {setting}.",
        setting=format_loader_setting_name("header_row"),
    )
    inferred = {"separator": basket_format.separator, "header_row": int(basket_format.has_header)}
    return LoadResult(table, [note], inferred_options=inferred)


def _split_lines(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Yield the cells of each line that is not blank, without its trailing empty cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield cells
    except csv.Error as error:
        raise LineError(reader.line_num, f"{error}.") from None


def _is_ragged(rows: list[list[str]]) -> bool:
    lengths = Counter(map(len, rows))
    return len(rows) >= _MIN_ROWS and max(lengths.values()) <= _MAX_COMMON_LENGTH_FRACTION * len(rows)


def _detect_format(lines: list[str], separator: str) -> _BasketFormat | None:
    if not any(separator in line for line in lines[:_PROBE_ROWS]):
        return None
    try:
        if not _is_ragged(list(_split_lines(iter(lines[:_PROBE_ROWS]), separator))):
            return None
        rows = list(_split_lines(iter(lines), separator))
    except LineError:
        return None
    counts, width = Counter(cell for row in rows for cell in row), max(map(len, rows))
    # A table whose last cells are often empty has a header: a full row of names that occur nowhere else.
    if any(len(row) == width and all(counts[cell] == 1 for cell in row if cell) for row in rows[:_MAX_HEADER_ROW]):
        return None
    has_header = len(rows[0]) <= 2 and _ITEM_HEADER.fullmatch(rows[0][-1].strip()) is not None
    rows = rows[has_header:]
    has_ids = len({row[0] for row in rows}) == len(rows) and all(len(row) > 1 for row in rows)
    has_ids = has_ids and all(counts[row[0]] == 1 or row[0].isdecimal() for row in rows)
    baskets = [row[has_ids:] for row in rows]
    has_measurements = any(re.fullmatch(r"-?\d*[.,]\d+|-\d+", cell) for basket in baskets for cell in basket)
    is_basket_file = _is_ragged(baskets) and not has_measurements and all(map(all, baskets))
    return _BasketFormat(separator, has_header, has_ids) if is_basket_file and is_basket_sample(baskets) else None


def _build_table(
    rows: Iterator[list[str]], basket_format: _BasketFormat, path: Path, progress_callback: ProgressCallback
) -> Table:
    ids, lengths, codes, codes_by_cell = list[str](), list[int](), list[int](), dict[str, int]()
    for index, row in enumerate(islice(rows, int(basket_format.has_header), None)):
        if index % _LINES_PER_PROGRESS_CHECK == 0:
            progress_callback()
        if basket_format.has_ids:
            ids.append(row.pop(0))
        lengths.append(len(row))
        codes += [codes_by_cell.setdefault(cell, len(codes_by_cell)) for cell in row]
    width = max(lengths)
    TableSizeGuard(path.name, width).add_rows(len(lengths), 1.0)
    names = [normalize_nfc(cell.strip()) for cell in codes_by_cell]
    codes_by_name = {name: code for code, name in enumerate(dict.fromkeys(filter(None, names)))}
    matrix = np.full((width, len(lengths)), -1, np.int32)
    matrix.T[np.arange(width) < np.array(lengths)[:, None]] = np.array([codes_by_name.get(n, -1) for n in names])[codes]
    labels = tuple(codes_by_name)
    columns = [Column(f"item_{number}", ColumnType.NOMINAL, labels) for number in range(1, width + 1)]
    values: list[ColumnValues] = list(matrix)
    if basket_format.has_ids:
        columns.insert(0, Column("basket_id", ColumnType.STRING, role=Role.ID))
        values.insert(0, arrow.from_strings(ids))
    return Table.from_columns(columns, values, name=strip_gzip_suffix(path).stem)

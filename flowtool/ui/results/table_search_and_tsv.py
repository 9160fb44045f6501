"""Text search in a table, and formatting of its cells for the clipboard."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import Column, ColumnType, ColumnValues, Table, arrow, to_string_array
from flowtool.language import uses_decimal_comma
from flowtool.utils import parallel
lazy from flowtool.io.csv.write import write_csv

_SEARCHABLE_PATTERNS = {ColumnType.NUMERIC: re.compile(r"[-.\d]+"), ColumnType.DATE: re.compile(r"[-:.\d]+")}


def search_rows(columns: Sequence[tuple[Column, ColumnValues]], query: str) -> NDArray[np.bool_]:
    """Return a mask of the rows in which each word of `query` occurs in some cell, ignoring case and accents."""
    words = _fold_case_and_accents(arrow.from_strings([query]))[0].as_py().split()
    word_masks = np.zeros((len(words), len(columns[0][1])), bool)
    for matches in parallel.imap_parallel(lambda pair: _search_column(*pair, words), columns):
        for index, mask in matches.items():
            word_masks[index] |= mask
    return np.asarray(word_masks.all(axis=0))


def _search_column(column: Column, values: ColumnValues, words: list[str]) -> dict[int, NDArray[np.bool_]]:
    """Return a row mask for each of `words` that could occur in `column`, keyed by the word's index."""
    if column.type == ColumnType.NUMERIC and uses_decimal_comma():
        words = [word.replace(",", ".") for word in words]
    pattern = _SEARCHABLE_PATTERNS.get(column.type)
    candidates = {index: word for index, word in enumerate(words) if not pattern or pattern.fullmatch(word)}
    if not candidates:
        return {}
    is_nominal = column.type == ColumnType.NOMINAL
    texts = _fold_case_and_accents(
        arrow.from_strings([*column.labels, ""]) if is_nominal else to_string_array(column, values)
    )
    masks = {index: arrow.to_numpy(pc.match_substring(texts, word), False) for index, word in candidates.items()}
    return {index: label_mask[values] for index, label_mask in masks.items()} if is_nominal else masks


def _fold_case_and_accents(texts: arrow.StringArray) -> arrow.StringArray:
    if arrow.get_string_buffers(texts)[1].max(initial=0) < 128:
        return pc.ascii_lower(texts)
    unaccented = pc.replace_substring_regex(pc.utf8_normalize(pc.utf8_lower(texts), "NFD"), r"\p{Mn}", "")
    return pc.replace_substring(unaccented, "đ", "d")


def format_tsv(columns: Sequence[Column], values: Sequence[ColumnValues], include_header: bool) -> str:
    """Format the columns as tab-separated text, escaped as in CSV so that spreadsheets evaluate no formulas."""
    buffer = io.BytesIO()
    write_csv(Table.from_columns(columns, values), buffer)
    parts = buffer.getvalue().decode("utf-8-sig").split('"')
    # The parts at even indices are outside quotes.
    parts[::2] = [part.replace(",", "\t").replace("\r\n", "\n") for part in parts[::2]]
    text = '"'.join(parts)
    return text if include_header else re.sub(r'\A(?:"[^"]*"|[^"\n])*\n', "", text).removesuffix("\n")

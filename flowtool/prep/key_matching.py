"""Decide which spellings of a text key are equal, for joining, grouping and removing duplicates."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

lazy import numpy as np
lazy import pyarrow.compute as pc

from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray
lazy from flowtool.data import (
    Column,
    ColumnType,
    ColumnValues,
    arrow,
    factorize_rows,
    normalize_nfc,
    take_values,
    to_string_array,
)
lazy from flowtool.parsing.label_variants import LabelKind, classify_labels, normalize_accents

type KeyMatching = Literal["auto", "ignore-case", "exact"]

SAMPLE_ROWS = 2000
_ACCENT_VARIANT_PATTERN = r"(?i)[óòỏõọ][ae]|[úùủũụ]y|\p{Mn}"
"""Matches the texts that `normalize_accents` may change after they are composed again."""


class MatchedGroups(NamedTuple):
    codes: IndexArray
    first_rows: IndexArray
    merged_row_counts: dict[str, int]
    """By key column, the number of rows that are spelled differently from the first row of their group."""


def factorize_keys(
    columns: Sequence[Column],
    values: Sequence[ColumnValues],
    matching: KeyMatching,
    progress_callback: ProgressCallback,
    samples: Sequence[ColumnValues] = (),
) -> MatchedGroups:
    """Like `factorize_rows`, with the spellings that `matching` treats as equal in one group.

    If `values` are a part of a table, `samples` has the table's first `SAMPLE_ROWS` values of each column.
    """
    normalized = []
    for column, column_values, sample in zip(columns, values, samples or values, strict=True):
        progress_callback()
        normalized.append(normalize_key(column, column_values, matching, sample=sample))
    codes, first_rows = factorize_rows(normalized, progress_callback)
    counts = {
        column.name: count_unequal_keys(original, take_values(original, first_rows[codes]))
        for column, original, key in zip(columns, values, normalized, strict=True)
        if key is not original and len(first_rows) < len(codes)
    }
    return MatchedGroups(codes, first_rows, {name: count for name, count in counts.items() if count})


def count_unequal_keys(first: ColumnValues, second: ColumnValues) -> int:
    """Count the positions at which two arrays of label codes or strings differ. Nulls are skipped."""
    differs = first != second if isinstance(first, np.ndarray) else arrow.to_numpy(pc.not_equal(first, second))
    return int(np.count_nonzero(differs))


def fold_key(column: Column, values: ColumnValues) -> ColumnValues:
    """Return values that are equal wherever any `KeyMatching` matches the keys, also between blocks."""
    if column.type != ColumnType.STRING:
        return normalize_key(column, values, "ignore-case")
    texts = _normalize_spacing_and_accents(values)
    is_ascii = arrow.get_string_buffers(texts)[1].max(initial=0) < 128
    return pc.ascii_lower(texts) if is_ascii else pc.utf8_lower(texts)


def normalize_key(
    column: Column,
    values: ColumnValues,
    matching: KeyMatching,
    left_row_count: int | None = None,
    sample: ColumnValues | None = None,
) -> ColumnValues:
    """Return values that are equal where the keys match: `values` itself if no two spellings can match.

    For a join, `values` holds the `left_row_count` rows of the left table and then those of the right.
    """
    if matching == "exact" or column.type not in (ColumnType.NOMINAL, ColumnType.STRING) or not len(values):
        return values
    is_nominal = column.type == ColumnType.NOMINAL
    original = arrow.from_strings(column.labels) if is_nominal else values
    texts = _normalize_spacing_and_accents(original)
    if _has_both_cases(texts):
        parts = [values if sample is None else sample]
        if left_row_count is not None:
            parts = [values[:left_row_count], values[left_row_count:]]
        if matching == "ignore-case" or not any(
            _is_case_sensitive(column, part, left_row_count is not None) for part in parts
        ):
            texts = pc.utf8_lower(texts)
    if texts is original or texts.equals(original):
        return values
    if not is_nominal:
        return texts
    label_groups, first_labels = factorize_rows([texts])
    return values if len(first_labels) == len(texts) else np.append(label_groups, -1).astype(np.int32)[values]


def _normalize_spacing_and_accents(texts: arrow.StringArray) -> arrow.StringArray:
    utf8 = arrow.get_string_buffers(texts)[1] if len(texts) else np.empty(0, np.uint8)
    if utf8.min(initial=33) > 32 and utf8.max(initial=0) < 128:
        return texts
    if utf8.max(initial=0) >= 128:
        texts = arrow.transform_strings_matching_regex(
            texts,
            _ACCENT_VARIANT_PATTERN,
            lambda matches: arrow.map_strings(matches, lambda text: normalize_nfc(normalize_accents(text))),
        )
    space = r"[\s\p{Z}]"
    return arrow.transform_strings_matching_regex(
        texts,
        rf"^{space}|{space}$|{space}{{2}}|[^ \P{{Z}}]|[\t\n\r]",
        lambda matches: pc.utf8_trim(pc.replace_substring_regex(matches, f"{space}+", " "), " "),
    )


def _has_both_cases(texts: arrow.StringArray) -> bool:
    """Whether some letter occurs in both cases. It is a quick test on the bytes, which any non-ASCII text passes."""
    utf8 = arrow.get_string_buffers(texts)[1] if len(texts) else np.empty(0, np.uint8)
    if utf8.max(initial=0) >= 128:
        return True
    if utf8.max(initial=0) < ord("a"):
        return False
    content = utf8.tobytes()
    return any(letter in content and letter + 32 in content for letter in range(ord("A"), ord("Z") + 1))


def _is_case_sensitive(column: Column, values: ColumnValues, is_join_side: bool) -> bool:
    """Whether `values` are codes in which case has a meaning. In names and e-mail addresses it never has."""
    head = values[:SAMPLE_ROWS]
    texts = to_string_array(column, head).drop_null().to_pylist()
    counts = Counter(texts)
    if (kind := classify_labels(counts, are_keys=True)) is not LabelKind.CODES:
        return kind is LabelKind.GENERATED_CODES
    # Typing errors are a minority, so a1 and A1 are two codes if they are about equally frequent.
    majority_counts = {text.lower(): count for text, count in reversed(counts.most_common())}
    if sum(majority_counts.values()) < 0.6 * len(texts):
        return True
    if not is_join_side or len(counts) < len(texts):
        return False
    # A table with one row for each code shows that two codes are distinct by listing both.
    strings = to_string_array(column, values)
    folded_count = len(factorize_rows([pc.utf8_lower(strings)]).first_rows)
    return folded_count < len(strings) and folded_count < len(factorize_rows([strings]).first_rows)

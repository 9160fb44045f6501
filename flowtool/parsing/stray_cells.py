"""Decide whether the cells that fail to parse are missing values, or show that the column is categorical."""

from flowtool.parsing.column_evidence import CellSummary

MIN_QUANTITY_VALUES = 8
"""With fewer distinct numbers, a word or a letter is part of a scale of categories: 2, 4, more; 3M, 6M, 12M."""
MIN_CONTINUOUS_VALUES = 21
"""With this many distinct values, a column is of no use as categories."""

_MIN_ROWS_PER_CODE = 3
_MAX_WORD_RATIO = 1 / 3
_MAX_MALFORMED_RATIO, _MAX_MALFORMED_INTEGER_RATIO = 0.05, 0.01


def are_failures_stray(cells: CellSummary, may_be_codes: bool = False) -> bool:
    """Whether the column keeps its type, with its failures as missing values.

    Placeholders may be any number of the cells, and other words a minority. Cells with a digit must be rare, and more
    so if the values `may_be_codes`, as plain integers may: C536379 among invoice numbers is no typing error.
    """
    distinct_count = len(cells.distinct_values)
    max_malformed_ratio = _MAX_MALFORMED_INTEGER_RATIO if may_be_codes else _MAX_MALFORMED_RATIO
    # 0 to 9 and "noise" are the labels of classes.
    has_repeated_codes = may_be_codes and cells.parsed_count > _MIN_ROWS_PER_CODE * distinct_count
    limits = (
        (cells.placeholder_count, 2, float("inf")),  # a column of only 1 and - is a flag
        (cells.word_count, MIN_CONTINUOUS_VALUES if has_repeated_codes else MIN_QUANTITY_VALUES, _MAX_WORD_RATIO),
        (cells.malformed_count, MIN_CONTINUOUS_VALUES, max_malformed_ratio),
    )
    return cells.parsed_count > 0 and all(
        not count or (distinct_count >= min_distinct_count and count <= max_ratio * cells.parsed_count)
        for count, min_distinct_count, max_ratio in limits
    )

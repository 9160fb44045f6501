"""Telling lists of items from the rows of an ordinary table."""

from collections import Counter
from collections.abc import Sequence

_MIN_SHARED_FRACTION = 0.3
_MAX_REPEATING_ROW_FRACTION = 0.2


def is_basket_sample(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the values of `rows` occur at several positions, but seldom twice in one row.

    In a table each position has its own values, or, as in a questionnaire, a row repeats them.
    """
    long_rows = [row for row in rows if len(row) > 1]
    if sum(len(set(row)) < len(row) for row in long_rows) > _MAX_REPEATING_ROW_FRACTION * len(long_rows):
        return False
    position_counts = Counter(value for _, value in {entry for row in rows for entry in enumerate(row)})
    shared_count = sum(position_counts[value] > 1 for row in rows for value in row)
    return shared_count > _MIN_SHARED_FRACTION * sum(map(len, rows))

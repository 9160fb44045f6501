"""The distance from a row to a centroid, written out with its numbers as in a calculation by hand."""

import math

from flowtool.cluster.points import Space
from flowtool.utils.formatting import format_display_number
from flowtool.utils.typing import FloatArray


def format_distance_formula(
    space: Space, row: FloatArray, centroid: FloatArray, max_terms: int, column_count: int
) -> str:
    """Return a formula such as √((4 − 1)² + (3 − 1)²). An ellipsis stands for the rest of the `column_count` terms."""
    terms = [_format_term(space, j, row[j], centroid[j]) for j in range(min(max_terms, len(row)))]
    total = " + ".join(terms + ["…"] * (column_count > len(terms)))
    return total if space.manhattan else f"√({total})"


def _format_term(space: Space, index: int, value: float, centroid_value: float) -> str:
    if space.category_counts[index]:
        return "0" if value == centroid_value else format_display_number(space.mismatch_costs[index])
    scale = space.scale[index]
    if math.isinf(scale):  # a constant column
        return "0"
    if math.isnan(value) or math.isnan(centroid_value):
        return "?"
    subtrahend = format_display_number(centroid_value)
    difference = f"{format_display_number(value)} − {f'({subtrahend})' if centroid_value < 0 else subtrahend}"
    if space.manhattan:
        return f"|{difference}|" + f"/{format_display_number(scale)}" * bool(scale != 1)
    return f"({difference})²" if scale == 1 else f"(({difference})/{format_display_number(scale)})²"

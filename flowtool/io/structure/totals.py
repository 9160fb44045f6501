"""Totals and subtotals: rows whose numbers are the sums of the rows next to them.

A label alone proves nothing, since a customer may be named Tong or Total. So each candidate row is compared with the
sums, and the less its label says, the more evidence is required that the match is no coincidence.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from flowtool.io.structure.total_rows import Label
from flowtool.io.structure.total_scan import Candidate, Scan, compute_summands
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray

_MAX_GROUP_COUNT = 1000
"""The most subtotals that one subtotal of a higher level can cover."""
_EMPTY_KEY_BITS = 10
"""The evidence that a row is no record when it leaves a column empty that all other rows fill."""


def match_statistics_to_totals(scan: Scan) -> dict[int, int]:
    """Map the number of each statistic row that directly follows a labeled total, or its statistics, to the total's."""
    total_numbers, total = {}, None
    for row in scan.candidates:
        if row.label is Label.TOTAL:
            total = row
        elif total and row.is_statistic and row.rows_before == total.rows_before:
            total_numbers[row.number] = total.number
        else:
            total = None
    return total_numbers


class _Match(NamedTuple):
    bits: float
    is_grand_total: bool


@np.errstate(all="ignore")
def find_totals(scan: Scan, progress_callback: parallel.ProgressCallback) -> set[int]:
    """Return the row numbers of the candidates that are totals or subtotals, below or above their rows."""
    total_numbers: set[int] = set()
    # A grand total may be at the other end from its subtotals, so the first direction is repeated.
    for is_above_rows in False, True, False:
        candidates = [candidate for candidate in scan.candidates if candidate.number not in total_numbers]
        candidates_by_form = defaultdict(list)
        for candidate in candidates:
            candidates_by_form[candidate.form].append(candidate)
        groups = list(candidates_by_form.values())
        while groups:
            numbers = {candidate.number for group in groups for candidate in group}
            matches = _match_candidates(scan, candidates, numbers, is_above_rows, progress_callback)
            rejected = [
                group
                for group in groups
                if any(row.number in matches for row in group) and not _has_enough_evidence(scan, group, matches)
            ]
            if not rejected:
                total_numbers.update(matches)
                break
            # The rejected matches were left out of the later sums, so these are computed again.
            groups = [group for group in groups if not any(group is other for other in rejected)]
        # The grand total counts by itself, even if records have a similar label or the same empty cells.
        candidates = [candidate for candidate in candidates if candidate.number not in total_numbers]
        for edge in candidates[:1] if is_above_rows else candidates[-1:]:
            matches = _match_candidates(scan, candidates, {edge.number}, is_above_rows, progress_callback)
            if matches and matches[edge.number].is_grand_total and _has_enough_evidence(scan, [edge], matches):
                total_numbers.add(edge.number)
    return total_numbers


def _match_candidates(
    scan: Scan,
    candidates: Sequence[Candidate],
    numbers: Collection[int],
    is_above_rows: bool,
    progress_callback: parallel.ProgressCallback,
) -> dict[int, _Match]:
    """Compare each candidate in `numbers` with the rows since an earlier total, or since the start of the table."""
    matches: dict[int, _Match] = {}
    unmatched_sums, unmatched_count = np.zeros_like(scan.sums), 0
    starts, group_starts = [(np.zeros_like(scan.sums), 0)], list[tuple[FloatArray, int]]()
    for candidate in reversed(candidates) if is_above_rows else candidates:
        progress_callback()
        sums = unmatched_sums + (scan.sums - candidate.sums_before if is_above_rows else candidate.sums_before)
        row_count = unmatched_count + (
            scan.row_count - candidate.rows_before if is_above_rows else candidate.rows_before
        )
        # Only a total that directly follows another can be of a higher level.
        follows_total = bool(group_starts) and group_starts[-1][1] == row_count
        depths = range(len(group_starts) - 1, -1, -1)
        options = [(depth + 1, group_starts[depth]) for depth in depths[: _MAX_GROUP_COUNT if follows_total else 1]]
        for depth, (start_sums, start_count) in options + [(0, start) for start in starts]:
            if (
                candidate.number in numbers
                and (bits := _measure_sum_evidence(candidate.values, sums - start_sums)) is not None
            ):
                is_grand_total = row_count - start_count >= max(2, scan.row_count)
                matches[candidate.number] = _Match(bits, is_grand_total)
                group_starts[depth:] = [(sums, row_count)]
                break
        else:
            summands = compute_summands(candidate.values)
            if row_count == unmatched_count < 2:  # it may be the grand total, at the other end from the subtotals
                starts.append((sums + summands, row_count + 1))
            unmatched_sums, unmatched_count = unmatched_sums + summands, unmatched_count + 1
    return matches


def _has_enough_evidence(scan: Scan, group: Sequence[Candidate], matches: Mapping[int, _Match]) -> bool:
    """Whether most of `group`, which has one form, match their sums with enough evidence between them."""
    label, group_matches = group[0].label, [matches[row.number] for row in group if row.number in matches]
    is_grand_total = len(group) == 1 and group_matches[0].is_grand_total
    if is_grand_total and label is Label.TOTAL:
        return True
    lacks_key = scan.row_count >= 4 and all((row.is_empty & (scan.empty_counts == 0)).any() for row in group)
    bits = sum(match.bits for match in group_matches) + _EMPTY_KEY_BITS * lacks_key
    is_marked = is_grand_total or lacks_key or label is not Label.NONE
    return is_marked and len(group_matches) > len(group) / 2 and bits >= label.value


def _measure_sum_evidence(values: FloatArray, sums: FloatArray) -> float | None:
    """Return the evidence in bits that `values` are the totals in `sums`, or None if they are not.

    A match counts for more the more significant digits it has, and the further it exceeds a typical value.
    """
    match_count, mismatch_count, bits = 0, 0, 0.0
    for column_values, column_sums in zip(values.tolist(), sums.tolist(), strict=True):
        pairs = [pair for pair in zip(column_values, column_sums, strict=True) if not math.isnan(pair[0])]
        column_bits = [_measure_value_evidence(value, *aggregates) for value, aggregates in pairs if value]
        if matched_bits := [value_bits for value_bits in column_bits if value_bits is not None]:
            match_count, bits = match_count + 1, bits + max(matched_bits)
        elif pairs and not any(_is_mean(value, total, count) for value, (total, _, count) in pairs):
            mismatch_count += 1  # such as a ratio, a row count or a year
    is_match = match_count and (match_count >= mismatch_count or bits >= Label.POSSIBLE_TOTAL.value)
    return max(0, bits - 2 * mismatch_count) if is_match else None


def _measure_value_evidence(value: float, total: float, squares: float, count: float) -> float | None:
    if not (error := abs(total - value)) <= abs(value) / 500 < math.inf:
        return None
    step = _get_last_digit_unit(value)
    # Rounded values add up to the rounded total only approximately.
    rounding_error = min(step, 1) * math.sqrt(max(0, count))
    if not (error <= max(rounding_error, 1e-9 * abs(value)) and 0 < squares < math.inf):
        return None
    # This is 1 if one value dominates the sum, and then `value` may just repeat it.
    effective_count = max(1, total * total / squares)
    digit_bits = math.log2(abs(value) / max(step, 2 * error))
    return digit_bits * min(1, (effective_count - 1) / 1.5) + 2 * math.log2(effective_count)


def _get_last_digit_unit(value: float) -> float:
    """Return the unit of the last significant digit: 0.01 for 5.25, and 100 for 300."""
    return float(Decimal(1).scaleb(int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent)))


def _is_mean(value: float, total: float, count: float) -> bool:
    return count > 0 and (error := abs(total / count - value)) <= 0.51 and error <= 0.51 * _get_last_digit_unit(value)


@np.errstate(all="ignore")
def is_mean_row(scan: Scan, number: int, non_data_numbers: Collection[int]) -> bool:
    """Whether each number in the candidate row `number` is the mean of its column, with six digits between them."""
    row = next(candidate for candidate in scan.candidates if candidate.number == number)
    sums = scan.sums + sum(compute_summands(c.values) for c in scan.candidates if c.number not in non_data_numbers)
    digit_count = 0.0
    for column_values, column_sums in zip(row.values.tolist(), sums.tolist(), strict=True):
        pairs = zip(column_values, column_sums, strict=True)
        if means := [value for value, (total, _, count) in pairs if _is_mean(value, total, count)]:
            digit_count += math.log10(max(1, abs(means[0]) / _get_last_digit_unit(means[0]))) + 1
        elif not all(map(math.isnan, column_values)):
            return False
    return digit_count >= 6

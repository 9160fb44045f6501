"""Synthetic bank customers in five ground-truth segments, for examples, tests and benchmarks."""

from typing import NamedTuple

import numpy as np

from flowtool import data
from flowtool.data.block import ColumnValues
from flowtool.data.column import Column, ColumnType, Role
from flowtool.data.table import Table
from flowtool.datasets.generators import GROUP_COLUMN
from flowtool.utils.parallel import ProgressCallback, ignore_progress, map_parallel

_REGIONS = ("INNER_CITY", "TOWN", "RURAL", "SUBURBAN")
_BINARY_COLUMNS = ("married", "car", "save_act", "current_act", "mortgage", "pep")


class _SegmentParameters(NamedTuple):
    proportion: float
    age: tuple[float, float]
    """Mean and standard deviation."""
    median_income: float
    mean_children: float
    region_probabilities: tuple[float, ...]
    yes_probabilities: tuple[float, ...]
    """The probability of YES in each of `_BINARY_COLUMNS`."""


_SEGMENTS = {  # not translated
    "young singles in the city": _SegmentParameters(
        0.24, (25, 3.5), 15_000, 0.15, (0.88, 0.08, 0.01, 0.03), (0.05, 0.06, 0.1, 0.93, 0.03, 0.06)
    ),
    "families with a mortgage": _SegmentParameters(
        0.26, (38, 5), 31_000, 2.0, (0.04, 0.1, 0.02, 0.84), (0.96, 0.94, 0.12, 0.95, 0.95, 0.08)
    ),
    "well-off professionals": _SegmentParameters(
        0.16, (46, 5), 54_000, 0.6, (0.85, 0.04, 0.01, 0.1), (0.1, 0.93, 0.96, 0.96, 0.1, 0.94)
    ),
    "retired savers in towns": _SegmentParameters(
        0.2, (64, 4.5), 36_000, 0.3, (0.03, 0.88, 0.06, 0.03), (0.94, 0.08, 0.97, 0.9, 0.03, 0.92)
    ),
    "modest rural households": _SegmentParameters(
        0.14, (50, 6), 18_000, 2.2, (0.01, 0.07, 0.9, 0.02), (0.94, 0.9, 0.9, 0.08, 0.05, 0.05)
    ),
}


def generate_bank_customers(
    row_count: int,
    seed: int = 1,
    missing_fraction: float = 0.0,
    with_group: bool = False,
    progress_callback: ProgressCallback = ignore_progress,
) -> Table:
    """Generate a table of bank customers.

    `missing_fraction` of the incomes and regions are missing. `with_group` adds the ground-truth segment as the
    class column.
    """
    rng = np.random.default_rng(seed)
    proportions, age, income, children, region_probabilities, yes_probabilities = map(
        np.array, zip(*_SEGMENTS.values(), strict=True)
    )
    segment_codes = rng.choice(len(proportions), row_count, p=proportions)

    def expand_to_rows(values: ColumnValues) -> ColumnValues:
        progress_callback()
        return values.take(segment_codes)

    incomes = (expand_to_rows(income) * rng.lognormal(0, 0.17, row_count)).round(1)
    region_draws = rng.random(row_count)
    region = sum(
        (region_draws > expand_to_rows(threshold)).view(np.int8)
        for threshold in region_probabilities.cumsum(axis=1).T[:-1]
    )
    binary_values = {
        name: rng.random(row_count) < expand_to_rows(yes_probabilities[:, j]) for j, name in enumerate(_BINARY_COLUMNS)
    }

    id_chunks = np.array_split(np.arange(1, row_count + 1), row_count // 100_000 + 1)
    ids = map_parallel(lambda chunk: data.arrow.format_prefixed_padded_ids("C", chunk, 4), id_chunks, progress_callback)

    def make_numeric(name: str, values: ColumnValues) -> tuple[Column, ColumnValues]:
        return Column(name, ColumnType.NUMERIC), values.astype(np.float64, copy=False)

    def make_nominal(
        name: str, codes: ColumnValues, labels: tuple[str, ...] = ("NO", "YES")
    ) -> tuple[Column, ColumnValues]:
        return Column(name, ColumnType.NOMINAL, labels), codes.astype(np.int32)

    columns = [
        (Column("id", ColumnType.STRING, role=Role.ID), data.arrow.concatenate_arrays(ids)),
        make_numeric("age", np.round(rng.normal(expand_to_rows(age[:, 0]), expand_to_rows(age[:, 1]))).clip(18, 80)),
        make_nominal("sex", rng.integers(2, size=row_count), ("FEMALE", "MALE")),
        make_nominal("region", np.where(rng.random(row_count) < missing_fraction, -1, region), _REGIONS),
        make_numeric("income", np.where(rng.random(row_count) < missing_fraction, np.nan, incomes)),
        make_nominal("married", binary_values.pop("married")),
        make_numeric("children", rng.binomial(3, expand_to_rows(children / 3))),
        *(make_nominal(name, codes) for name, codes in binary_values.items()),
    ]
    if with_group:
        columns.append(
            (Column(GROUP_COLUMN, ColumnType.NOMINAL, tuple(_SEGMENTS), Role.CLASS), segment_codes.astype(np.int32))
        )
    return Table.from_columns(
        [column for column, _ in columns], [values for _, values in columns], name="synthetic-bank-customers"
    )

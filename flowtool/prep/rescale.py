"""Linear rescaling of numeric columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from flowtool.data import Column, ColumnValues, Table, compute_standard_deviations, compute_stats_requiring_finite
from flowtool.prep.columnwise import ColumnwiseStep
from flowtool.utils import parallel


class Scaling(NamedTuple):
    """The linear map (x − offset) / divisor · factor + shift."""

    offset: Annotated[float, Field(alias="offset")] = 0.0
    divisor: Annotated[float, Field(alias="divisor")] = 1.0
    factor: Annotated[float, Field(alias="factor")] = 1.0
    shift: Annotated[float, Field(alias="shift")] = 0.0


@dataclass(frozen=True)
class RescaleStep(ColumnwiseStep):
    scalings: Annotated[dict[str, Scaling], Field(alias="scalings")]

    @classmethod
    def fit_min_max(
        cls,
        table: Table,
        columns: Sequence[Column],
        scale: float,
        translation: float,
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> RescaleStep:
        """Fit min-max normalization. As in Weka, a constant column becomes 0 regardless of `translation`."""
        return cls(
            {
                name: Scaling(stats.minimum, stats.maximum - stats.minimum, scale, translation)
                if stats.minimum < stats.maximum
                else Scaling(factor=0.0)
                for name, stats in compute_stats_requiring_finite(table, columns, progress_callback).items()
            }
        )

    @classmethod
    def fit_z_score(
        cls,
        table: Table,
        columns: Sequence[Column],
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    ) -> RescaleStep:
        stats = compute_stats_requiring_finite(table, columns, progress_callback)
        std_by_name = compute_standard_deviations(table, stats, progress_callback)
        return cls({name: Scaling(column_stats.mean, std_by_name[name] or 1.0) for name, column_stats in stats.items()})

    @property
    def column_names(self) -> Collection[str]:
        return self.scalings

    @property
    def scaled_output_columns(self) -> Collection[str]:
        return self.scalings

    # the next consumer of the column rejects infinite values
    @np.errstate(over="ignore", invalid="ignore")
    def transform_column(self, column: Column) -> Column:
        return replace(column, is_duration=False)

    def transform_values(self, column: Column, values: ColumnValues) -> ColumnValues:
        offset, divisor, factor, shift = self.scalings[column.name]
        result = values - offset
        result /= divisor
        if (factor, shift) != (1, 0):
            result *= factor
            result += shift
        return result

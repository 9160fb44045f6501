"""The class that all models of an evaluation predict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, Role, Table, compute_stats_requiring_finite
from flowtool.errors import FlowtoolError
from flowtool.evaluation.supervised.prediction_source import PredictionSource
from flowtool.evaluation.supervised.scores import ModelScores
from flowtool.language import tr
from flowtool.model.supervised.class_column import factorize_classes
from flowtool.model.supervised.encoding import encode_targets
from flowtool.model.supervised.model import SupervisedModel
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.typing import FloatArray, IndexArray


class Targets(NamedTuple):
    column: Column
    values: FloatArray
    weights: FloatArray

    @classmethod
    def from_table(cls, table: Table, class_column: Column) -> Targets:
        """Read the class of each row. Raise FlowtoolError if no row can be scored."""
        if table.schema[class_column.name].type == ColumnType.NUMERIC:
            compute_stats_requiring_finite(table, [table.schema[class_column.name]])
        values, weights = encode_targets(table, class_column), table.weights
        weights = np.ones(len(table)) if weights is None else weights
        if not weights[~np.isnan(values)].any():
            message = tr(
                "No row with a weight above 0 has a value in the class column {column}.",
                column=quote_value(class_column.name),
            )
            raise FlowtoolError(message)
        return cls(class_column, values, weights)

    def build_scores(
        self,
        name: str,
        key: str,
        predictions: FloatArray,
        test_rows: Sequence[IndexArray],
        source: PredictionSource | None = None,
    ) -> ModelScores:
        return ModelScores(
            class_count=len(self.column.labels),
            targets=self.values,
            weights=self.weights,
            predictions=predictions,
            name=name,
            key=key,
            test_rows=tuple(test_rows),
            source=source,
        )


def require_common_class(models: Sequence[SupervisedModel]) -> Column:
    """Return the first model's class column. Raise FlowtoolError if another model predicts something else."""
    names = list(dict.fromkeys(model.class_column.name for model in models))
    if len(names) > 1:
        message = tr(
            "The models predict different columns: {columns}. Give them the same class column.",
            columns=format_name_list(names),
        )
        raise FlowtoolError(message)
    if len({model.class_column.type for model in models}) > 1:
        message = tr(
            "Some models predict {column} as classes and others as numbers. Evaluate them separately.",
            column=quote_value(names[0]),
        )
        raise FlowtoolError(message)
    return models[0].class_column


def read_class_column(table: Table, name: str, is_classification: bool) -> Column:
    """Return the column `name` as a class column, with the labels that it has in `table`."""
    if not is_classification:
        return Column(table.schema[name].name, ColumnType.NUMERIC, role=Role.CLASS)
    column = table.schema[name]
    return Column(column.name, ColumnType.NOMINAL, factorize_classes(table, column)[1], Role.CLASS)

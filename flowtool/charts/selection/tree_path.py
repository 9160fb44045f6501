"""The predicate for the rows that reach a node of a decision tree."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field
lazy import numpy as np

from flowtool.data import Column, Table
from flowtool.engine import StructuredParameter
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import Mask
lazy from flowtool.charts.selection.predicates import _MatchContext
lazy from flowtool.learn.trees.tree import BranchCondition
lazy from flowtool.model import prepare_model_input
lazy from flowtool.model.supervised.encoding import encode_features
lazy from flowtool.model.supervised.model import PREDICTION_COLUMN, PredictionColumn


class PathCondition(StructuredParameter):
    """A `BranchCondition` that names its column and labels."""

    column: Annotated[str, Field(alias="column")]
    operator: Annotated[Literal["≤", ">", "=", "≠", "missing"], Field(alias="operator")]
    threshold: Annotated[float, Field(alias="threshold")] = 0
    labels: Annotated[tuple[str, ...], Field(alias="labels")] = ()
    includes_missing: Annotated[bool, Field(alias="includes_missing")] = False


class TreePathPredicate(StructuredParameter):
    """A predicate for the rows that meet all conditions in `path`.

    They apply to the features of the model that the prediction column carries. A row therefore matches exactly if it
    reaches the node, whatever scaling or imputation precedes the tree.
    """

    path: Annotated[tuple[PathCondition, ...], Field(alias="path")]

    def match_rows(self, table: Table, context: _MatchContext) -> Mask:
        prediction_column = table.schema[PREDICTION_COLUMN]
        if not isinstance(prediction_column, PredictionColumn):
            raise FlowtoolError(tr("These rows were not labeled by a tree."))
        model, mask = prediction_column.model, np.ones(len(table), bool)
        prepared = prepare_model_input(model, table, context.progress_callback)[0]
        columns = {column.name: column for column in model.feature_columns}
        for condition in self.path:
            context.progress_callback()
            column = columns.get(condition.column)
            if column is None or (condition.operator != "missing" and bool(column.labels) != bool(condition.labels)):
                raise FlowtoolError(tr("The model no longer tests {column}.", column=quote_value(condition.column)))
            codes = tuple(code for code, label in enumerate(column.labels) if label in condition.labels)
            test = BranchCondition(0, condition.operator, condition.threshold, codes, condition.includes_missing)
            mask &= test.evaluate(encode_features(prepared, [column]).values[0])
        return mask


def describe_condition(condition: BranchCondition, columns: Sequence[Column]) -> PathCondition:
    column = columns[condition.feature]
    return PathCondition(
        column=column.name,
        operator=condition.operator,
        threshold=condition.threshold,
        labels=tuple(column.labels[code] for code in condition.label_codes),
        includes_missing=condition.includes_missing,
    )

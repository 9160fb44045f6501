"""Tell the user about training data that gives a useless or misleading model."""

from collections.abc import Sequence

import numpy as np

from flowtool.data import Column
from flowtool.engine import Context
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr, tr_plural
from flowtool.learn.leakage import find_leaking_columns
from flowtool.learn.training_set import TrainingSet
from flowtool.utils.formatting import format_name_list, quote_value

_MAX_RARE_CLASS_ROW_COUNT = 2


def check_training_set(
    ctx: Context, training_set: TrainingSet, feature_columns: Sequence[Column], class_column: Column, row_count: int
) -> None:
    """Raise FlowtoolError for a single class, and warn of rare classes and leakage. `row_count` is the table's."""
    if unlabeled_count := row_count - len(training_set.targets):
        ctx.note(
            tr_plural(
                "{count} row has no class, so it is predicted but not learned from.",
                "{count} rows have no class, so they are predicted but not learned from.",
                unlabeled_count,
            )
        )
    if class_column.labels:
        counts = np.bincount(training_set.targets[training_set.weights > 0].astype(np.intp))
        if np.count_nonzero(counts) == 1:
            message = tr(
                "Every row has the class {label} in {column}. Learning needs at least two classes.",
                label=quote_value(class_column.labels[int(counts.argmax())]),
                column=quote_value(class_column.name),
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose the class column"), focus="class_column")])
        if rare_labels := [class_column.labels[i] for i, n in enumerate(counts) if 0 < n <= _MAX_RARE_CLASS_ROW_COUNT]:
            message = tr(
                "These classes have only one or two rows, too few to learn or to test: {labels}. Merge them with "
                "another class, or add rows.",
                labels=format_name_list(rare_labels),
            )
            ctx.warn(message)
    if leaking_indices := find_leaking_columns(training_set, ctx.tick):
        message = tr(
            "Each of these columns alone predicts {column} almost perfectly: {columns}. Leave out any that is known "
            "only after the outcome, or the model will fail on new rows.",
            column=quote_value(class_column.name),
            columns=format_name_list([feature_columns[index].name for index in leaking_indices]),
        )
        ctx.warn(message)

"""A fitted model as a function of a table's unprocessed rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from flowtool.data import Table
from flowtool.evaluation.supervised.metrics import align_probabilities
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray
lazy from flowtool.model import get_required_inputs, prepare_model_input
lazy from flowtool.model.input_alignment import strip_table_provenance
lazy from flowtool.model.supervised.model import SupervisedModel


class RowPredictor(NamedTuple):
    """A model with its preprocessing."""

    predict: Callable[[Table, ProgressCallback], FloatArray]
    input_names: tuple[str, ...]
    """The columns that its predictions depend on."""


class PredictionSource(NamedTuple):
    """The means to repeat a model's predictions with some input values changed."""

    rows: Table
    """The unprocessed rows, in one block."""
    get_predictor: Callable[[int, ProgressCallback], RowPredictor]
    """Returns the predictor for the test rows of a fold, by its index."""


def make_prediction_source(model: SupervisedModel, table: Table, labels: Sequence[str]) -> PredictionSource | None:
    """Return None if `table` lacks an input of `model`. `labels` is the order of the probabilities."""
    rows, names = table.get_untransformed_rows(), [column.name for column in get_required_inputs(model)]
    rows = replace(rows, blocks=(rows.whole(),))
    for name in names:
        if not rows.schema.has_column(name):  # a column that no step creates, such as a cluster
            if not table.schema.has_column(name):
                return None
            rows = rows.with_column(table.schema[name], [table.cells(name)])

    def predict(changed_rows: Table, progress_callback: ProgressCallback) -> FloatArray:
        prepared = prepare_model_input(model, changed_rows, progress_callback)[0]
        predictions = model.compute_predictions(prepared, progress_callback)
        return align_probabilities(predictions, model.class_column.labels, labels)

    predictor = RowPredictor(predict, tuple(rows.schema[name].name for name in names))
    return PredictionSource(strip_table_provenance(rows), lambda *_: predictor)
